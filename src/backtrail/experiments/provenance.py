"""What is known of a run before it starts."""

import os
import subprocess
from collections.abc import Sequence
from functools import cache

from backtrail.journal.records import Begin
from backtrail.model.secrets import secrets
from backtrail.runtime.clock import now
from backtrail.runtime.context import at


def describe(command: Sequence[str], executable: str, name: str | None, expect: str | None) -> Begin:
    secrets.learn_environment(os.environ)
    cwd = os.getcwd()
    name, expect = (text and secrets.mask_text(text) for text in (name, expect))
    return Begin(now(), name, secrets.mask_command(command), executable, cwd, _git_commit(cwd), expect)


@cache
def _git_commit(directory: str) -> str | None:
    try:
        with at(None):  # no part of any run
            asked = subprocess.run(
                ["git", "rev-parse", "HEAD"], cwd=directory, stdin=subprocess.DEVNULL, capture_output=True, timeout=5
            )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return asked.stdout.decode().strip() if asked.returncode == 0 else None
