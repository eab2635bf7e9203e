def main(self):
    for _ in range(self.params["calls"]):
        sleep(rand.exponential(1.0))
        call("get", key = "/page/%d" % rand.int(0, 9999))
