port ${self.ports.client}
%{ if self.relations.parent != null ~}
follow ${self.relations.parent.address} ${self.relations.parent.ports.client}
%{ endif ~}
