listener ${self.ports.mqtt} ${self.address}
allow_anonymous true
set_tcp_nodelay true
%{ if self.relations.parent != null ~}

connection up${self.index}
address ${self.relations.parent.address}:${self.relations.parent.ports.mqtt}
topic news/# both 1
%{ endif ~}
