"""Patch a library when it is imported. A patch that no longer fits gives a warning, never an error."""

import sys
from collections.abc import Callable, Sequence
from functools import update_wrapper
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, ParamSpec, TypeAlias, TypeVar

from backtrail.journal.writer import warn
from backtrail.runtime.appcode import app_modules
from backtrail.runtime.context import current

Hook: TypeAlias = Callable[[Any], None]
P = ParamSpec("P")
T = TypeVar("T")

_reported: set[str] = set()
_replaced: dict[int, tuple[Any, Any]] = {}


def replace(owner: Any, name: str, stand_in: Any) -> None:
    if isinstance(owner, ModuleType):
        original = getattr(owner, name)
        _replaced[id(original)] = original, stand_in
    setattr(owner, name, stand_in)


def patch(owner: Any, name: str) -> Callable[[Callable[..., Any]], None]:
    """Replace a function or method with the decorated one, which is given the original as its first argument."""

    def apply(wrapper: Callable[..., Any]) -> None:
        original = getattr(owner, name)

        def patched(*args: Any, **kwargs: Any) -> Any:
            return wrapper(original, *args, **kwargs)

        async def patched_async(*args: Any, **kwargs: Any) -> Any:
            return await wrapper(original, *args, **kwargs)

        is_async = wrapper.__code__.co_flags & 0x80  # CO_COROUTINE
        replace(owner, name, update_wrapper(patched_async if is_async else patched, original))

    return apply


def forgiving(hook: Callable[P, T]) -> Callable[P, T | None]:
    """For a hook that reads a library's objects as the program runs. If they have changed shape, it gives None."""

    def guarded(*args: P.args, **kwargs: P.kwargs) -> T | None:
        try:
            return hook(*args, **kwargs)
        except Exception as error:
            _report(hook.__module__.rpartition(".")[2], error)
            return None

    return guarded


def rebind_app_imports() -> None:
    """Reach the names that the application took with `from time import time` before recording began."""
    for module in app_modules():
        for name, value in list(vars(module).items()):
            if id(value) in _replaced:
                setattr(module, name, _replaced[id(value)][1])


def when_imported(name: str, hook: Hook) -> None:
    if name in sys.modules:
        _apply(hook, sys.modules[name])
        return
    _finder.hooks.setdefault(name, []).append(hook)
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)


def _apply(hook: Hook, module: ModuleType) -> None:
    try:
        hook(module)
    except Exception as error:
        _report(module.__name__, error)


def _report(library: str, error: Exception) -> None:
    if library not in _reported:
        _reported.add(library)
        warn(
            f"this version of {library} is not one that backtrail can record in full ({error!r}). The program runs on."
        )
    if place := current():
        place.session.note(place, "hook", library)


# wrapt has such a finder, but importing wrapt imports asyncio, which would add 70 ms to every recorded process.
class _Finder:
    def __init__(self) -> None:
        self.hooks: dict[str, list[Hook]] = {}
        self._searching: set[str] = set()

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in self.hooks or name in self._searching:
            return None
        self._searching.add(name)  # another tool's finder may ask all the others in turn, as this does
        try:
            finders = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
            spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        finally:
            self._searching.discard(name)
        if spec and spec.loader:
            spec.loader = _Loader(spec.loader)  # type: ignore[assignment]
        return spec


class _Loader:
    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        for hook in _finder.hooks.pop(module.__name__, ()):
            _apply(hook, module)


_finder = _Finder()
