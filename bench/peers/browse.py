"""The browsers of browse.star in SimPy: 1,000 of them, 1,000 calls each, to stdout."""
import random
import sys

import simpy


def browse(env, index, write):
    for _ in range(1000):
        yield env.timeout(random.expovariate(1.0))
        write(f"{env.now:.9f} {index} get /page/{random.randrange(10000)}\n")


with open(sys.stdout.fileno(), "w") as out:
    env = simpy.Environment()
    for index in range(1000):
        env.process(browse(env, index, out.write))
    env.run()
