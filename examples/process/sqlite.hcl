# An adapter in Python: YCSB's workloads on SQLite. Needs python3.
#
#   weevil run examples/process

include = ["weevil:ycsb"]

actor "ycsb" {
  adapter = "process"
  deploy  = "adapter.py"
  options = { command = "python3 adapter.py" }
}

step "audit" {
  load "audit" {
    actors     = actor.ycsb
    action     = "verify"
    population = population.ycsb
  }
}
