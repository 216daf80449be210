"""Time whole processes, and make text to give them."""

import os
import subprocess
import sys
import time
from pydoc_data.topics import topics
from typing import NamedTuple

PROSE = "\n".join(topics[key] for key in sorted(topics)).encode("ascii", "ignore").decode()


class Cost(NamedTuple):
    cpu: float  # seconds, children included
    wall: float
    megabytes: float
    stdout: str


def text(chance, size):
    """Prose with quotes and newlines, different each time."""
    start = chance.randrange(len(PROSE) - size)
    return f"{chance.getrandbits(32):08x} {PROSE[start : start + size - 9]}"


def python(project, *arguments, keep_output=True):
    began = time.perf_counter()
    environment = project.environment | project.recording_environment
    stdout = subprocess.PIPE if keep_output else subprocess.DEVNULL
    options = {"cwd": project.directory, "env": environment, "stdout": stdout, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, *arguments], text=True, **options) as process:
        printed = process.stdout.read() if keep_output else ""
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{arguments} failed: {printed}")
    return Cost(usage.ru_utime + usage.ru_stime, time.perf_counter() - began, usage.ru_maxrss / 1024, printed)
