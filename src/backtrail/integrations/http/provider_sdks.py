"""The openai and anthropic SDKs are recorded over HTTP. A replay only has to spare their pauses between retries."""

from typing import Any

from backtrail.runtime.context import exposed
from backtrail.runtime.patching import patch

AN_INSTANT = 1e-6  # not zero, for which asyncio sets no timer, and the recorded one would be waited for


def install(module: Any) -> None:
    @patch(module.BaseClient, "_calculate_retry_timeout")
    def retry_timeout(original: Any, *args: Any, **kwargs: Any) -> Any:
        seconds, place = original(*args, **kwargs), exposed()
        return (
            max(place.session.past.pause(seconds), AN_INSTANT) if place and place.session.past and seconds else seconds
        )
