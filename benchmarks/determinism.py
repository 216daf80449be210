"""Replay the hardest case 200 times while every core is busy."""

import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from support import fan_out
from support.project import APPS, Project
from support.provider import Provider

RECORDINGS, REPLAYS = 10, 20


def main():
    verdicts = Counter()
    with tempfile.TemporaryDirectory() as directory, fan_out.busy_machine(), ThreadPoolExecutor(4) as pool:
        for seed in range(RECORDINGS):
            provider, shape = Provider(fan_out.script(seed)), ("tasks", "threads")[seed % 2]
            project = Project(directory, provider.environment)
            run = project.record(APPS / "fan_out.py", arguments=[shape])
            provider.stop()
            for replay in pool.map(project.replay, [run.id] * REPLAYS):
                verdicts[replay["verdict"] + (" with other output" if replay["stdout_diff"] else "")] += 1
                if replay["verdict"] != "exact":
                    print(shape, replay["address"], replay["reason"], replay["divergence"])
            print(dict(verdicts), flush=True)
    sys.exit(verdicts["exact"] != RECORDINGS * REPLAYS)


if __name__ == "__main__":
    main()
