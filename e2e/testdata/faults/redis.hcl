component_type "redis" {
  ports = ["client"]
  env   = { CLI = "redis-cli -h ${self.address} -p ${self.ports.client}" }
  start = "redis-server --bind ${self.address} --port ${self.ports.client} --protected-mode no --save ''"
  ready { port = self.ports.client }
}
