"""The wall clock. Monotonic clocks are never touched, as event loops and timeouts run on them."""

import ctypes
import datetime
import gc
import time
from typing import Any

from backtrail.runtime.hooks.readings import Recorded
from backtrail.runtime.patching import replace

_READS_THE_CLOCK_UP_TO = {"time": 0, "time_ns": 0, "localtime": 0, "gmtime": 0, "ctime": 0, "asctime": 0, "strftime": 1}


def install() -> None:
    for name, arguments in _READS_THE_CLOCK_UP_TO.items():
        replace(time, name, Recorded(getattr(time, name), f"time.{name}", arguments))
    _record_method(datetime.datetime, "now")
    _record_method(datetime.datetime, "utcnow")
    _record_method(datetime.date, "today")


def _record_method(cls: type, name: str) -> None:
    """Edit the built-in class in place. Swapping in a subclass would break pydantic, pickle and `type(x) is`."""
    original = vars(cls)[name]

    def method(owner: type, *args: Any, **kwargs: Any) -> Any:
        return original(owner, *args, **kwargs)

    method.__name__, method.__qualname__, method.__doc__ = name, original.__qualname__, original.__doc__
    [members] = gc.get_referents(vars(cls))
    members[name] = classmethod(Recorded(method, f"datetime.{cls.__name__}.{name}"))
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(cls))
