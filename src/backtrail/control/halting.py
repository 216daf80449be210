"""End a rerun that must not go on."""

import os
from _thread import start_new_thread
from contextlib import suppress
from functools import cache
from time import sleep
from typing import NoReturn

from backtrail.runtime.decisions import Halt

GRACE = 2.0  # seconds for a stopped program to unwind, since it may catch Halt or wait on a thread


def halt() -> NoReturn:
    _exit_soon(os.getpid())
    raise Halt


def outside_reach(topic: str, subject: str) -> str:
    action = f"start the process '{subject}'" if topic == "subprocess" else f"connect to {subject}"
    return f"the program tried to {action}"


@cache
def _exit_soon(_process: int) -> None:
    def wait_and_exit() -> None:
        sleep(GRACE)
        os._exit(1)

    # The verdict says what happened. What libraries go on to report, as Halt passes through them, would mislead.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    with suppress(RuntimeError):  # the interpreter is shutting down already
        start_new_thread(wait_and_exit, ())
