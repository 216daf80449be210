"""Invite a child process into the run."""

from msgspec.structs import replace

from backtrail.runtime.context import Place
from backtrail.runtime.invitation import Invitation
from backtrail.runtime.lanes import lane_key


def invite(place: Place, subject: str, *, shares_stdout: bool = True) -> Invitation | None:
    """None if the run has no folder to join. A replay never lets such a child start."""
    session = place.session
    if session.invitation is None:
        if session.past and not session.passes_on:
            session.past.reach_outside("subprocess", subject)
        return session.passes_on
    return replace(
        session.invitation,
        lane=lane_key(place.lane, "child", place.count("child")),
        step=place.step,
        covered=place.covered,
        trace=session.trace.id,
        shares_stdout=shares_stdout and "stdout" in session.streams,
    )
