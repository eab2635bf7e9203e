def init(self):
    self.state["susceptible"] = rand.random() < self.params["susceptible"]
    if self.index == 0:
        infect(self, None)

def infect(self, source):
    call("infect", key = self.name, source = source)
    self.state.update(susceptible = False, probes = self.params["probes"])
    schedule_probe(self)

def schedule_probe(self):
    if self.state["probes"] > 0:
        self.state["probes"] -= 1
        set_timeout(rand.exponential(self.params["interval"]))

def on_timeout(self):
    send(rand.choice(actors("machine")), "probe", after = rand.uniform(0.01, 0.2))
    schedule_probe(self)

def on_message(self, message, sender):
    if self.state["susceptible"]:
        infect(self, sender)
