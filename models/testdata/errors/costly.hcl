locals {
  thousand = range(3000)
  loops    = [for a in local.thousand : length([for b in local.thousand : length(local.thousand) > 0 ? local.thousand : []])] # want: Expression too costly
  long     = range(1e9)                                                                                                       # want: at most 1000000 elements
  product  = setproduct(range(2000), range(2000))                                                                             # want: at most 1000000 elements
  wide     = format("%999999999s", "")                                                                                        # want: at most 6 digits
  a        = format("%999999s", "")
  b        = "${local.a}${local.a}${local.a}${local.a}${local.a}${local.a}${local.a}${local.a}${local.a}"
  c        = "${local.b}${local.b}${local.b}${local.b}${local.b}${local.b}${local.b}${local.b}" # want: Expression too costly
}

component "a" { count = 1 / 0 } # want: a whole number
