name ${self.name}
listen ${self.address}:${self.ports.client}
peers ${length(self.relations.peers)}
%{ if var.list_peers ~}
%{ for peer in self.relations.peers ~}
peer ${peer.address}:${peer.ports.client}
%{ endfor ~}
%{ endif ~}
%{ if self.relations.parent != null ~}
parent ${self.relations.parent.address}:${self.relations.parent.ports.client}
%{ endif ~}
