variable "browsers" { default = 1000 }
variable "calls" { default = 1000 }
variable "behavior" { default = "browse.star" }

actor "browser" {
  count    = var.browsers
  adapter  = "null"
  behavior = var.behavior
  params   = { calls = var.calls }
}

step "browse" {
  replay "pages" {
    actors   = actor.browser
    duration = "1h"
  }
}
