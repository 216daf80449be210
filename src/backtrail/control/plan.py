"""What a rerun is asked to do. It travels to the program's process as JSON."""

from msgspec import Struct, field

PLAN_FILE = "plan.json"  # in the rerun's folder, while it runs


class Plan(Struct, frozen=True):
    recording: str  # the run's folder
    speed: float | None = None  # None skips recorded latency
    live_steps: frozenset[int] = frozenset()  # recorded steps that may execute if they have changed
    live_selectors: tuple[str, ...] = ()  # the same, for calls that the recording does not have
    # Model calls whose reply would start a tool that cannot be intercepted, and that tool's address.
    unsafe_replies: dict[int, str] = field(default_factory=dict)
    # If the recording is of a `record()` block, the folders of the blocks that come before it.
    earlier_blocks: tuple[str, ...] | None = None
    request: int | None = None  # the step of the one request that is to be replayed, and its first lane
    request_lane: int = 0
