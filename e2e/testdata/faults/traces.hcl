# A chain of triggers: each link is set off by a trace of the one before.
component "talker" {
  count = 3
  start = "touch say; exec tail -f say"
}

monitor "listener" {
  on      = hosts
  command = "until test -e ${component.talker[0].dir}/rung; do sleep 0.02; done; echo ring; exec sleep 600"
}

trace "spoke" {
  on    = component.talker
  match = "hello \\w+"
}

trace "logged" {
  on    = component.talker
  file  = "app.log"
  match = "after rotation"
}

trace "rang" {
  monitor = monitor.listener
  match   = "ring"
}

step "chain" {
  timeout = "1m"
  exec "speak" {
    on      = component.talker[1]
    command = "echo well, hello world >>say; echo before >app.log"
  }
  exec "rotate" {
    when    = trace.spoke
    on      = component.talker[1]
    command = "mv app.log app.log.1; echo after rotation >app.log"
  }
  exec "ring" {
    when    = trace.logged
    on      = component.talker[0]
    command = "touch rung"
  }
  event "cull" {
    when   = trace.rang
    at     = "50ms"
    action = "kill"
    on     = component.talker
    where  = "test -e app.log"
  }
}
