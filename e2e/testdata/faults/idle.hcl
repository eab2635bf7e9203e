# Nothing passes for lack of evidence.
include = ["redis.hcl"]

variable "case" {}

component "db" {
  type  = "redis"
  count = 2
}

actor "client" {
  target  = component.db[0]
  adapter = "redis"
}

trace "never" {
  on    = component.db
  match = "no such line"
}

step "idle" {
  timeout = "2s"
  load "work" {
    actors = actor.client
    action = "put"
    args   = { key = "k", value = "v" }
    times  = 1
  }
  event "no_match" {
    count   = var.case == "no_match" ? 1 : 0
    action  = "modify"
    on      = component.db[0]
    match   = "no such data"
    replace = ""
  }
  event "no_data" {
    count    = var.case == "no_data" ? 1 : 0
    action   = "delay"
    on       = component.db[1]
    from     = actor.client
    delay    = "1ms"
    duration = "100ms"
  }
  event "no_packet" {
    count    = var.case == "no_packet" ? 1 : 0
    action   = "partition"
    on       = component.db[1]
    duration = "100ms"
  }
  event "no_one" {
    count  = var.case == "no_one" ? 1 : 0
    action = "kill"
    on     = component.db
    where  = "false"
  }
  event "no_trigger" {
    count  = var.case == "no_trigger" ? 1 : 0
    action = "kill"
    on     = component.db
    when   = trace.never
  }
}
