# Browsers that send messages, and so must share one simulation.
def main(self):
    friends = actors("browser")
    for _ in range(self.params["calls"]):
        page = receive(timeout = rand.exponential(1.0)) or "/page/%d" % rand.int(0, 9999)
        call("get", key = page)
        if rand.random() < 0.1:
            send(rand.choice(friends), page, after = 0.5)
