def main(self):
    while True:
        call("put", key = "/%d" % rand.int(0, 100), value = "notice")
        sleep(rand.exponential(2.0))
