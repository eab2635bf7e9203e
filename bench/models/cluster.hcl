# A tree of servers, each with a port, a config file and a script, 40 to a host.
variable "components" { default = 20 }
variable "actors" { default = 20 }
variable "steps" { default = 1 }
variable "all_to_all" { default = false }
variable "list_peers" { default = false }

testbed "lab" {
  host "node" {
    count   = ceil(var.components / 40)
    address = "node${self.index}"
  }
}

component "server" {
  count = var.components
  ports = ["client"]
  relations = {
    parent = self.index == 0 ? null : component.server[floor((self.index - 1) / 2)]
    peers  = var.all_to_all ? component.server : []
  }
  depends_on = self.relations.parent
  files      = { "server.conf" = templatefile("server.conf.tpl") }
  start      = "exec server server.conf"
  ready { port = self.ports.client }
}

actor "client" {
  count   = var.actors
  target  = component.server
  adapter = "http"
}

step "round" {
  count = var.steps

  load "read" {
    actors = actor.client
    action = "get"
    times  = 100
  }
  exec "greet" {
    on      = actor.client
    command = "echo round ${count.index}"
  }
}
