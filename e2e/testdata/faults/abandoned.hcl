# A partition that holds until someone else undoes it.
include = ["redis.hcl"]

testbed "pair" {
  lease = "3s"
  host "node" {
    count = 2
    ssh   = "h${self.index + 1}"
  }
}

component "db" {
  type  = "redis"
  count = 2
}

step "hold" {
  wait = "10m"
  event "isolate" {
    action = "partition"
    on     = component.db[0]
  }
}
