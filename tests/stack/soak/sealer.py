"""A process that seals and publishes until it is killed, and prints a line for each thing it does."""

import sys
import time

import leafprobe
from leafprobe.codegen import lint


def main(dsn, config):
    # As in the fixture `unlinted`: each new process would spend its short life on the lint.
    lint.problem = lambda shape: None
    for turn in range(sys.maxsize):
        try:
            for result in leafprobe.seal(dsn, config):
                for leaf in result.leaves:
                    if leaf.outcome == "sealed":
                        print(f"sealed a {leaf.kind}", flush=True)
            if turn % 8 == 1:
                leafprobe.publish(dsn, config, force=True)
                print("published", flush=True)
            print("sealer finished a run", flush=True)
        except leafprobe.LeafprobeError as error:
            print(f"sealer gave up: {type(error).__name__}", flush=True)
            print(error, file=sys.stderr, flush=True)
        time.sleep(0.1)


if __name__ == "__main__":
    main(*sys.argv[1:])
