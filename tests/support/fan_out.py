"""The provider's side of apps/fan_out.py, and a busy machine to replay it on."""

import os
import random
import subprocess
import sys
from contextlib import contextmanager

from support.provider import Reply


def script(seed):
    chance, limited = random.Random(seed), set()

    def reply(request):
        timing = {"delay": chance.uniform(0, 0.06), "pace": chance.uniform(0, 0.004)}
        if "slow" in request.system:
            return Reply("too late", delay=3)
        if "limited" in request.system and not limited:
            limited.add(request.user)
            return Reply("Rate limit reached", status=429, headers={"retry-after-ms": 40})
        if request.tools and not request.results:
            return Reply(calls=[("look_up", {"topic": topic}) for topic in ("tides", "winds")], **timing)
        return Reply(f"Noted {chance.random():.6f} about {' '.join(request.results) or request.user[:40]}", **timing)

    return reply


@contextmanager
def busy_machine():
    spinners = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(os.cpu_count())]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()
