variable "rate" { default = 100 }

component "db" {
  ports = ["http"]
  start = "exec \"$WEEVIL\" store --listen ${self.address}:${self.ports.http}"
  ready { port = self.ports.http }
}

actor "user" {
  count   = 2
  target  = component.db
  adapter = "http"
}

population "items" { size = 10 }

step "work" {
  load "mix" {
    actors     = actor.user
    mix        = { get = 1, put = 1 }
    population = population.items
    order      = "uniform"
    rate       = var.rate
    duration   = "2s"
    warmup     = "200ms"
    history    = true
    tolerate   = 0.1
  }
  event "nap" {
    action   = "pause"
    on       = component.db
    at       = "1s"
    duration = "300ms"
  }
  test "serves" {
    every     = "1s"
    condition = window.mix.ok > 0
  }
}

step "ask" {
  exec "greet" {
    on      = actor.user
    command = "echo hello; echo answer=42 >> \"$WEEVIL_EXPORT\""
  }
}

metric "puts" { sql = "SELECT count(*) FROM calls WHERE action = 'put'" }

check "sound" { condition = linearizable(task.mix) && shared.answer == 42 && metric.puts > 0 }
