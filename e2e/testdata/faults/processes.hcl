# Each action on components, with the server itself as the witness.
include = ["redis.hcl"]

component "db" { type = "redis" }

component "spare" {
  type      = "redis"
  autostart = false
}

locals {
  # Redis keeps nothing here, so a mark that is gone shows a new process.
  renewed = "test \"$($CLI setnx mark 1)\" = 1"
  kept    = "test \"$($CLI setnx mark 1)\" = 0"
  silent  = "! timeout 0.3 $CLI ping"
  sequence = [
    { action = "pause", then = local.silent },
    { action = "resume", then = local.kept },
    { action = "restart", then = local.renewed },
    { action = "stop", then = local.silent },
    { action = "start", then = local.renewed },
    { action = "kill", then = local.silent },
    { action = "start", then = local.renewed },
    { action = "kill", duration = "100ms", then = local.renewed },
    { action = "stop", duration = "100ms", then = local.renewed },
    { action = "pause", duration = "100ms", then = local.kept },
  ]
}

step "mark" {
  exec "mark" {
    on      = component.db
    command = local.renewed
  }
}

step "act" {
  count = length(local.sequence)
  event "act" {
    action   = local.sequence[self.index].action
    on       = component.db
    duration = try(local.sequence[self.index].duration, null)
  }
  exec "witness" {
    when    = task.act
    on      = component.db
    command = local.sequence[count.index].then
  }
}

step "visit" {
  event "visit" {
    action   = "start"
    on       = component.spare
    duration = "100ms"
  }
  exec "gone" {
    when    = task.visit
    on      = component.spare
    command = local.silent
  }
}

# The run must be able to stop a component that is left frozen.
step "freeze" {
  event "freeze" {
    action = "pause"
    on     = component.db
  }
}
