# How the hit rate of cooperating caches grows with the number of clients.
#
#   weevil run examples/webcache/population
include = [".."]

sweep {
  vary   = { groups = [3, 6], clients = [6, 12, 24, 48, 96, 144, 192] }
  repeat = 3
}

plot "hit_rate" {
  x       = "clients"
  y       = "metric.hit_rate"
  by      = "groups"
  x_label = "Clients"
  y_label = "Hit rate"
}
