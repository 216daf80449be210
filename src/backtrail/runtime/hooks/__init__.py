"""Hooks on the standard library, a file for each source of difference between two runs."""

from backtrail.runtime.hooks import (
    chance,
    environment,
    logs,
    outside,
    stdio,
    tasks,
    threads,
    uncaught,
    waits,
    wall_clock,
)


def install() -> None:
    for hooks in (wall_clock, chance, environment, threads, waits, tasks, outside, uncaught, logs):
        hooks.install()
    stdio.install()
