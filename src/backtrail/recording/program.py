"""Record, or rerun, the whole of a program that `backtrail` started."""

import atexit

from backtrail.journal.folder import RunFolder
from backtrail.journal.writer import warn
from backtrail.recording import process
from backtrail.runtime.context import set_default
from backtrail.runtime.lanes import lane_key


def join(path: str, plan_file: str | None) -> None:
    folder = RunFolder.at(path)
    try:
        number, writer = folder.claim_process()
    except OSError as error:
        if plan_file:
            raise  # a rerun that carried on would be live
        warn(f"nothing is recorded, because {path} cannot be written: {error}. The program carries on.")
        return
    plan = None
    if plan_file:
        from msgspec.json import decode

        from backtrail.control.plan import Plan

        with open(plan_file, "rb") as file:
            plan = decode(file.read(), type=Plan)
    if plan and plan.earlier_blocks is not None:
        from backtrail.recording.block import replay_blocks

        place = replay_blocks(folder, writer, plan)
    else:
        place = process.begin(folder, writer, lane_key("process", number), plan)
    set_default(place)
    atexit.register(place.session.flush)
