"""The journal's clock: nanoseconds since the epoch, which never run backward within a process."""

from time import perf_counter_ns, time_ns

EPOCH = time_ns() - perf_counter_ns()


def now() -> int:
    return EPOCH + perf_counter_ns()
