"""NumPy's arrays and scalars as values, and the seeds of its random generators."""

import os
import sys
from typing import Any

from backtrail.model.codecs import register_codec
from backtrail.runtime.appcode import app_caller
from backtrail.runtime.context import exposed
from backtrail.runtime.lanes import root_place
from backtrail.runtime.patching import patch

GLOBAL_LANE = 0  # whichever thread imports numpy.random, there is one global generator


def keep_arrays(numpy: Any) -> None:
    def encode(array: Any) -> Any:
        return {"dtype": array.dtype.str, "values": array.tolist()}

    register_codec(numpy.ndarray, encode, lambda state: numpy.array(state["values"], state["dtype"]))
    for scalar in {numpy.dtype(code).type for code in "?bhilqBHILQefd"}:
        register_codec(scalar, scalar.item, scalar)


def record_seeds(random: Any) -> None:
    @patch(random.bit_generator, "randbits")
    def randbits(original: Any, size: int) -> Any:
        live, place = original(size), exposed()
        return place.session.reading(place, "numpy.seed", live) if place and app_caller(sys._getframe(2)) else live

    # The global generator seeded itself during the import. If the program has been running, it may have seeded it.
    if place := exposed():
        everywhere = root_place(place.session, GLOBAL_LANE)
        if getattr(random.__spec__, "_initializing", False):
            random.seed(place.session.reading(everywhere, "numpy.random.seed", int.from_bytes(os.urandom(4))))
        else:
            random.set_state(place.session.reading(everywhere, "numpy.random.state", random.get_state()))
