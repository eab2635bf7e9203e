# A tree of servers, each with its clients, as in section 5.2 of the Weevil
# paper. The benchmark edits this text as an engineer would.
testbed "lab" {
  host "node" {
    count = 20 # hosts
    ssh   = "h${self.index + 1}"
  }
}

component "server" {
  count = 20 # components
  ports = ["http"]
  properties = {
    service_time = "1ms"
  }
  relations = { parent = self.index == 0 ? null : component.server[floor((self.index - 1) / 2)] }
  start     = <<-SH
    exec "$WEEVIL" store --listen ${self.address}:${self.ports.http} \
      ${self.relations.parent == null ? "" : "--replica ${self.relations.parent.address}:${self.relations.parent.ports.http}"} \
      --service-time ${self.properties.service_time}
  SH
  ready { port = self.ports.http }
}

actor "client" {
  count    = 20 # actors
  target   = component.server
  adapter  = "http"
  behavior = "publisher.star"
}

step "publish" {
  replay "notices" {
    actors   = actor.client
    duration = "10s"
    speed    = 50
  }
}
