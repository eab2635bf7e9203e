# Empty steps: in each, every tester makes one call that does nothing.
variable "hosts" { default = 128 }
variable "testers" { default = 8192 }
variable "steps" { default = 32 }
variable "tree" { default = "default" }
variable "order" { default = 16 }

testbed "fleet" {
  tree  = var.tree == "default" ? null : var.tree
  order = var.tree == "default" ? null : var.order
  host "node" {
    count = var.hosts
    ssh   = "h${self.index + 1}"
  }
}

actor "tester" {
  count   = var.testers
  adapter = "null"
}

step "empty" {
  count = var.steps
  load "nothing" {
    actors = actor.tester
    action = "get"
    times  = var.testers
  }
}
