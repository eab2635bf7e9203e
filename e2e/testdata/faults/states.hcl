# Verdicts by state: those that a watch sees, and the run's own.
component "system" {
  setup = "echo calm >state"
  start = "exec sleep 600"
}

component "spare" {
  autostart = false
  start     = "sleep 1; echo $$ >pid; echo up; exec sleep 600"
  stop      = "sleep 1; kill $(cat pid)"
  ready { log = "up" }
}

actor "client" { adapter = "null" }

watch "mood" {
  on      = component.system
  every   = "50ms"
  command = "cat state"
}

step "work" {
  load "steady" {
    actors     = actor.client
    action     = "get"
    rate       = 100
    background = true
  }
  event "visit" {
    action   = "start"
    on       = component.spare
    at       = "1s"
    duration = "1500ms"
  }
  exec "upset" {
    at      = "1500ms"
    on      = component.system
    command = "echo angry >next; mv next state; sleep 1.5"
  }
  test "is_calm" {
    watch   = watch.mood
    states  = ["calm", "angry", "asleep"]
    every   = "200ms"
    on      = component.system
    command = "grep -q calm state"
  }
  test "answers" {
    every     = "200ms"
    condition = window.steady.errors == 0
  }
}
