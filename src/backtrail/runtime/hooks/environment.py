"""The environment variables that configure the program, so that a replay from another shell can supply them."""

import os
import re
import sys
from typing import Any

from backtrail.model.credentials import is_credential_variable
from backtrail.model.secrets import secrets, variable_mask
from backtrail.runtime.appcode import app_caller
from backtrail.runtime.context import exposed
from backtrail.runtime.patching import patch

# Variables that libraries read on the program's behalf.
_SETTINGS = re.compile(r"_(?:URL|API_BASE|ENDPOINT|API_VERSION|REGION|DEPLOYMENT)$|^(?:TZ|OLLAMA_HOST)$")
_LOOKS_RANDOM = re.compile(r"(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z\d]{12}")

_inherited = dict(os.environ)


def settings() -> dict[str, str | None]:
    """The program may never use these, so one with anything like a key in its path is left out."""
    wanted = {name: value for name, value in _inherited.items() if _SETTINGS.search(name)}
    return {name: value for name, value in wanted.items() if not _LOOKS_RANDOM.search("/".join(value.split("/")[3:]))}


def install() -> None:
    listing_at = None

    @patch(type(os.environ), "__iter__")
    def iterate(original: Any, environ: Any) -> Any:
        nonlocal listing_at
        if caller := app_caller(sys._getframe(1).f_back):
            listing_at = caller.f_code, caller.f_lasti
        return original(environ)

    @patch(type(os.environ), "__getitem__")
    def read(original: Any, environ: Any, name: Any) -> Any:
        caller = app_caller(sys._getframe(1).f_back)
        # A copy of the whole environment is no sign that the program cares about each variable.
        if caller and type(name) is str and listing_at != (caller.f_code, caller.f_lasti) and (place := exposed()):
            place.session.variables[name] = _storable(name, _inherited.get(name))
        return original(environ, name)

    @patch(type(os.environ), "__setitem__")
    def write(original: Any, environ: Any, name: Any, value: Any) -> None:
        original(environ, name, value)
        if type(name) is str:  # as when a .env file is loaded
            secrets.learn_environment({name: value})


def _storable(name: str, value: str | None) -> str | None:
    if value is None:
        return None
    is_opaque = _LOOKS_RANDOM.search(value) and not re.search(r"^[/~.]|://|\s", value)
    return variable_mask(name) if is_opaque or is_credential_variable(name, value) else value
