"""Join the run that the launcher has prepared. Any Python 3 may import this, with or without backtrail installed."""

import json
import os
import sys
from typing import Any


def _start() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != here]
    ours = sys.modules.pop("sitecustomize")
    try:
        if "BACKTRAIL_RUN" in os.environ:
            _join(here, json.loads(os.environ["BACKTRAIL_RUN"]))
        import sitecustomize  # type: ignore[import-not-found]  # noqa: F401 (the user's own, which this one hides)
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)


def _join(here: str, invitation: Any) -> None:
    try:
        from backtrail.recording.program import join
    except Exception as error:
        _stay_outside(invitation["folder"], error)
        return
    # The program sees the environment that it was given. Its children get invitations of their own.
    for name in ("BACKTRAIL_RUN", "BACKTRAIL_OUTSIDERS"):
        os.environ.pop(name, None)
    path = [entry for entry in os.environ.pop("PYTHONPATH", "").split(os.pathsep) if entry != here]
    if path:
        os.environ["PYTHONPATH"] = os.pathsep.join(path)
    join(invitation)


def _stay_outside(folder: str, error: Exception) -> None:
    """A Python without backtrail may be a wrapper, such as poetry, that starts the real one. If not, it must stop."""
    allowed = os.environ.get("BACKTRAIL_OUTSIDERS", "").split(os.pathsep)
    try:
        with open(os.path.join(folder, "outsiders"), "a") as file:
            file.write(f"{sys.executable}\t{error}\n")
    finally:
        if "*" not in allowed and sys.executable not in allowed:
            os._exit(2)


if __name__ == "sitecustomize":
    _start()
