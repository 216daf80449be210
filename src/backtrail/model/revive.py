"""Build a live value from its stored form. A name in a journal is only ever looked up, never imported."""

import os
import sys
from typing import Any

from backtrail.model.codecs import CODECS
from backtrail.model.secrets import unmask
from backtrail.model.snapshot import BASES, FACTORIES
from backtrail.model.values import Typed, Value, short_name, type_name


class Unrevivable(Exception):
    """The argument names the type that could not be built."""


def revive(value: Value, *, lenient: bool = False) -> Any:
    """With `lenient`, a part that cannot be built becomes None."""
    cls = type(value)
    if cls is str:
        return unmask(value, os.environ) if "[secret:" in value else value
    if cls is dict:
        return {key: revive(item, lenient=lenient) for key, item in value.items()}
    if cls is list:
        return [revive(item, lenient=lenient) for item in value]
    if cls is not Typed:
        return value
    state = revive(value.state, lenient=lenient)
    try:
        return _build(value, state)
    except Exception as error:
        if lenient:
            return None
        raise Unrevivable(short_name(value.type)) from error


def loaded_class(name: str) -> type | None:
    module, _, qualname = name.partition(":")
    found: Any = sys.modules.get(module)
    for part in qualname.split("."):
        found = getattr(found, "__dict__", {}).get(part)
    if isinstance(found, type):
        return found
    # A class that was defined inside a function, or made from a generic, has no path from its module.
    seen, pending = set(), [object]
    while pending:
        for cls in reversed(type.__subclasses__(pending.pop())):
            if id(cls) not in seen:
                if cls.__qualname__ == qualname and type_name(cls) == name:
                    return cls
                seen.add(id(cls))
                pending.append(cls)
    return None


def _build(value: Typed, state: Any) -> Any:
    if value.form == "codec":
        return CODECS[value.type].decode(state)
    name, _, factory = value.type.partition(" of ")
    cls: Any = value.form != "opaque" and loaded_class(name)
    if not cls:
        raise LookupError(name)
    if value.form == "enum":
        return cls(state)
    if value.form == "base":
        return _extend_builtin(cls, state, factory)
    if issubclass(cls, tuple):
        return tuple.__new__(cls, state.values())
    if hasattr(cls, "__struct_fields__"):
        return cls(**state)
    # No constructor runs: it might validate, or act, a second time.
    instance = cls.__new__(cls) if cls.__module__ == "types" or issubclass(cls, BaseException) else object.__new__(cls)
    for attribute, item in state.items():
        object.__setattr__(instance, attribute, item)
    return instance


def _extend_builtin(cls: Any, state: Any, factory: str) -> Any:
    base: Any = next(base for base in BASES if issubclass(cls, base))
    instance = base.__new__(cls, state)
    if factory:
        instance.default_factory = FACTORIES[factory]
    if base is list:
        instance.extend(state)
    elif base in (dict, set):
        instance.update(state)
    return instance
