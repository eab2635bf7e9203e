# Weevil, wrk and Vegeta in turn, with 64 connections each, against nginx on CPU 1.

variable "vegeta" {}

component "nginx" {
  ports = ["http"]
  start = "PATH=$PATH:/usr/sbin taskset -c 1 nginx -p . -e stderr -c nginx.conf"
  files = { "nginx.conf" = <<-EOT
    daemon off; master_process off; pid pid; events {}
    http {
      access_log off; keepalive_requests 1000000000;
      client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
      server { listen 127.0.0.1:${self.ports.http}; return 200 hello; }
    }
  EOT
  }
  ready { port = self.ports.http }
}

actor "client" {
  target  = component.nginx
  adapter = "http"
  threads = 64
}

step "weevil" {
  load "weevil" {
    actors   = actor.client
    action   = "get"
    duration = "3s"
  }
}

step "peers" {
  exec "peers" {
    on      = component.nginx
    command = <<-EOT
      set -e
      url=http://127.0.0.1:${self.ports.http}/
      wrk -t1 -c64 -d3s $url | sed -n 's/^Requests.sec: */wrk /p'
      echo GET $url | '${var.vegeta}' attack -rate 0 -max-workers 64 -duration 3s >vegeta.bin
      '${var.vegeta}' report -type json vegeta.bin | sed 's/.*"throughput":\([0-9.]*\).*/vegeta \1/'
    EOT
  }
}
