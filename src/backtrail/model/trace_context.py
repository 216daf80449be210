"""W3C trace context, by which a run crosses from one service to the next."""

import re
from typing import NamedTuple

_TRACEPARENT = re.compile(r"(?!ff)([0-9a-f]{2})-(?!0{32})([0-9a-f]{32})-(?!0{16})([0-9a-f]{16})-([0-9a-f]{2})(-.*)?")
HEADERS = ("traceparent", "tracestate")
SAMPLED, RANDOM = 1, 2


class Trace(NamedTuple):
    id: str
    flags: int = SAMPLED | RANDOM
    state: str | None = None

    @classmethod
    def of_run(cls, run_id: str) -> "Trace":
        return cls(run_id[::-1] + run_id)

    @property
    def run_id(self) -> str:
        """The half that the specification makes random, so that every service names the run alike."""
        return self.id[16:] if int(self.id[16:], 16) else self.id[:16]

    def headers(self, span: int) -> dict[str, str]:
        state = {"tracestate": self.state} if self.state else {}
        return {"traceparent": f"00-{self.id}-{span:016x}-{self.flags:02x}"} | state


def parse(traceparent: str | None, tracestate: str | None = None) -> tuple[Trace, int] | None:
    """The trace and the caller's span, or None for a header that is absent or void."""
    found = _TRACEPARENT.fullmatch((traceparent or "").strip(" \t"))
    if not found or (found[1] == "00" and found[5] is not None):
        return None
    is_whole = tracestate and tracestate.isascii() and tracestate.isprintable() and tracestate.count(",") < 32
    return Trace(found[2], int(found[4], 16) & (SAMPLED | RANDOM), tracestate if is_whole else None), int(found[3], 16)
