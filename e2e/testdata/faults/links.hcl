# Each action on links. Every client has a link, and a fault, of its own.
include = ["redis.hcl"]

component "db" { type = "redis" }

locals {
  faults = [
    { action = "delay", delay = "100ms" },
    { action = "throttle", bandwidth = 10000 },
    { action = "cut" },
    { action = "drop", match = "\\+OK\\r\\n" },
    { action = "modify", match = "apple", replace = "lemon" },
  ]
}

actor "client" {
  count   = 6
  target  = component.db
  adapter = "redis"
  options = { timeout = self.index == 3 ? "300ms" : "10s" }
}

trace "apple" {
  on    = component.db
  from  = actor.client[4]
  match = "ap+le"
}

step "break" {
  event "fault" {
    count     = 5
    on        = component.db
    from      = actor.client[self.index]
    action    = local.faults[self.index].action
    delay     = try(local.faults[self.index].delay, null)
    bandwidth = try(local.faults[self.index].bandwidth, null)
    match     = try(local.faults[self.index].match, null)
    replace   = try(local.faults[self.index].replace, null)
  }
}

step "use" {
  load "put" {
    count    = 6
    actors   = actor.client[self.index]
    action   = "put"
    args     = { key = "k${self.index}", value = self.index == 1 ? join("", [for i in range(1000) : "four"]) : "apple" }
    times    = 1
    tolerate = 1
  }
  exec "witness" {
    when    = task.put
    on      = component.db
    command = "test \"$($CLI mget k0 k2 k3 k4 k5 | tr '\\n' ,)\" = apple,,apple,lemon,apple,"
  }
}
