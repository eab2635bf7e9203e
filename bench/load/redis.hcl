# Weevil and redis-benchmark in turn, with 64 connections each and no pipelining,
# against Redis on CPU 1.

component "redis" {
  ports = ["client"]
  start = "taskset -c 1 redis-server --bind 127.0.0.1 --port ${self.ports.client} --save ''"
  ready { port = self.ports.client }
}

actor "client" {
  target  = component.redis
  adapter = "redis"
  threads = 64
}

population "keys" {
  size         = 10000
  value_length = 100
}

step "weevil" {
  load "weevil" {
    actors     = actor.client
    action     = "put"
    population = population.keys
    order      = "uniform"
    times      = 300000
  }
}

step "peers" {
  exec "peers" {
    on      = component.redis
    command = <<-EOT
      redis-benchmark -p ${self.ports.client} -c 64 -n 300000 -r 10000 -d 100 -t set --csv |
        sed -n 's/^"SET","\([0-9.]*\)".*/redis-benchmark \1/p'
    EOT
  }
}
