"""multiprocessing's workers, and the jobs of process pools. A forked worker needs nothing from here."""

import sys
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any

from msgspec.structs import asdict

from backtrail.integrations.processes.children import invite
from backtrail.runtime.context import at, current
from backtrail.runtime.lanes import Lane, lane_key, root_place
from backtrail.runtime.patching import patch


def follow_spawning(spawn: Any) -> None:
    # The first thing that a `spawn` or `forkserver` worker unpickles, before it imports the program.
    @patch(spawn, "get_preparation_data")
    def preparation(original: Any, name: str) -> Any:
        data, place = original(name), current()
        is_for_the_forkserver = name == "ignore"
        if place and not is_for_the_forkserver and (invitation := invite(place, "a multiprocessing worker")):
            data["backtrail"] = _OnArrival(asdict(invitation))
            if place.session.past and (server := sys.modules.get("multiprocessing.forkserver")):
                server.set_forkserver_preload([])  # the server is in no run, so what it imported would be live
        return data


class _OnArrival:
    def __init__(self, invitation: dict[str, Any]) -> None:
        self._invitation = invitation

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrive, (self._invitation,)


def _arrive(invitation: dict[str, Any]) -> None:
    import_module("backtrail.recording.program").join(invitation)  # a process's entry point, as `boot` is


class _Job:
    """Any worker may get a job, so the job has a lane of its own, and sits under the step that submitted it."""

    def __init__(self, work: Callable[..., Any], lane: Lane) -> None:
        self._work, self._lane = work, lane

    def __call__(self, *args: Any, **kwargs: Any) -> Any:  # in a pool of threads
        return self._lane.run(self._work, *args, **kwargs)

    def __reduce__(self) -> tuple[Any, ...]:
        lane = self._lane
        return _in_a_worker, (self._work, lane.session.run_id, lane.key, lane.step, lane.covered)


def _in_a_worker(work: Callable[..., Any], run_id: str, lane: int, step: int, covered: bool) -> Callable[..., Any]:
    def run(*args: Any, **kwargs: Any) -> Any:
        place = current()
        if place is None or place.session.run_id != run_id:
            return work(*args, **kwargs)
        place.session.become(lane)
        try:
            with at(root_place(place.session, lane, step, covered=covered)):
                return work(*args, **kwargs)
        finally:
            place.session.flush()  # a pool may end its workers with no warning

    return run


def follow_executors(module: Any) -> None:
    @patch(module.ProcessPoolExecutor, "submit")
    def submit(original: Any, pool: Any, work: Any, /, *args: Any, **kwargs: Any) -> Any:
        place = current()
        if place is None:
            return original(pool, work, *args, **kwargs)
        lane = Lane.spawn(place, work)
        future = original(pool, _Job(work, lane), *args, **kwargs)
        future.backtrail_lane = lane
        return future


def follow_pools(module: Any) -> None:
    @patch(module.Pool, "apply_async")
    def apply_async(original: Any, pool: Any, func: Any, *args: Any, **kwargs: Any) -> Any:
        place = current()
        return original(pool, _Job(func, Lane.spawn(place, func)) if place else func, *args, **kwargs)

    @patch(module.Pool, "_guarded_task_generation")
    def tasks(original: Any, *args: Any) -> Iterator[Any]:
        place, found = current(), original(*args)
        if place is None:
            return found  # type: ignore[no-any-return]
        batch = place.count("pool")
        return (
            (result, index, _Job(work, Lane(place, lane_key(place.lane, "pool", batch, index), ordered=False)), *rest)
            for result, index, work, *rest in found
        )
