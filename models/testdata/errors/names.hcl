variable "replicas" { default = 2 }
variable "needed" {} # want: Variable without a value

locals {
  a = local.b
  b = local.a # want: local.a depends on itself
}

component_type "store" { ports = ["client"] }

component "db" {
  count = var.replica # want: Did you mean "replicas"
}

component "web" {
  ports      = ["http"]
  strat      = "serve"                        # want: Did you mean "start"
  setup      = "cd ${HOME}"                   # want: write $${HOME}
  cleanup    = "rm ${file}"                   # want: write $${file}
  stop       = "halt ${self.ports.htp}"       # want: Did you mean "http"
  collect    = uper("x")                      # want: Did you mean "upper"
  depends_on = componnt.db                    # want: Did you mean "component"
  env        = { N = replicas }               # want: Did you mean var.replicas
  files      = { a = templatefile("absent") } # want: absent: no such file
}

component "web" {} # want: Duplicate name
actor "db" {}      # want: The component at
component "a.b" {} # want: Invalid name
compnent "x" {}    # want: Did you mean "component"

component "pair" { count = 2 }
component "typed" {
  type  = "stor" # want: Did you mean "store"
  start = "serve ${self.ports.client}"
}

component "early" {
  count = component.web.ports.http # want: Evaluation goes in phases
}

component "late" {
  relations  = { other = "web" }                # want: Did you mean component.web, without quotes
  start      = "ping ${component.pair.address}" # want: This is a list
  properties = { n = length(component.web) }    # want: is one instance
  depends_on = component.pair[2]                # want: Invalid index
}

component "never" {
  count = 0
  start = local.nothing # want: Unknown local
}
