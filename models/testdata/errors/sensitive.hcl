variable "token" {
  sensitive = true
  default   = "hunter2"
}

locals {
  passed   = [join(":", ["me", var.token]), format("%s!", var.token), jsonencode({ t = var.token }), shellquote(var.token), "${var.token}x"]
  upper    = upper(var.token)                  # want: Sensitive value in use
  encoded  = base64encode("me:${var.token}")   # want: Sensitive value in use
  measured = length(var.token)                 # want: Sensitive value in use
  compared = var.token == "hunter2"            # want: Sensitive value in use
  sought   = contains(["a"], var.token)        # want: Sensitive value in use
  cut      = format("%.3s", var.token)         # want: Sensitive value in use
  hidden   = try(upper(var.token), "fallback") # want: Sensitive value in use
}

check "leak" { condition = shared.x == var.token } # want: Sensitive value in use

sweep {
  vary = { token = ["a"] } # want: Sensitive value in use
}
