"""Put the ids of the current run and step on your own log lines."""

import json
import logging
from collections.abc import MutableMapping
from datetime import UTC, datetime
from typing import Any

from backtrail.runtime.context import current

_BUILT_IN = {*vars(logging.makeLogRecord({})), "message", "asctime"}


def ids() -> dict[str, str | None]:
    """`run_id`, `trace_id`, `span_id`, `parent_id` and `agent`, or nothing when no recording is on."""
    place = current()
    if place is None:
        return {}
    parent = next((each.step for each in place.outward() if each.step != place.step), None)
    return {
        "run_id": place.session.run_id,
        "trace_id": place.session.trace.id,
        "span_id": f"{place.step:016x}",
        "parent_id": None if parent is None else f"{parent:016x}",
        "agent": place.agent,
    }


class JsonFormatter(logging.Formatter):
    """One JSON object a line. With a QueueHandler, set it on that handler, which runs where the record is written."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(),
            "level": record.levelname,
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        extras = {name: value for name, value in vars(record).items() if name not in _BUILT_IN}
        return json.dumps(line | ids() | extras, default=str)


def add_ids(_logger: object, _method: str, event: MutableMapping[str, Any]) -> MutableMapping[str, Any]:
    """A structlog processor."""
    event.update(ids() | dict(event))
    return event
