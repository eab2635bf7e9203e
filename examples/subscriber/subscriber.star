def main(self):
    for _ in range(self.params["rounds"]):
        sleep(rand.exponential(self.params["mean_gap"]))
        topic = "%s/region%d" % (rand.choice(self.params["subjects"]), rand.zipf(50, 1.0))
        call("subscribe", key = topic)
        sleep(rand.exponential(self.params["mean_stay"]))
        call("unsubscribe", key = topic)
