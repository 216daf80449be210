"""LangChain's tools. The hook is at `_run`, beneath validation, callbacks and the tool's own error handling."""

from typing import Any

from backtrail.runtime.boundary import Call
from backtrail.runtime.context import current
from backtrail.runtime.patching import patch
from backtrail.runtime.tracing import DECLARED_TOOLS, definition_line, is_within, positional_names, wrap

_PLUMBING = ("config", "run_manager", "callbacks")


def install(module: Any) -> None:
    controlled: set[type] = set()

    @patch(module.BaseTool, "__init__")
    def init(original: Any, tool: Any, /, **kwargs: Any) -> None:
        original(tool, **kwargs)
        DECLARED_TOOLS.add(tool.name)

    def run(original: Any, tool: Any, *args: Any, **kwargs: Any) -> Any:
        for cls in type(tool).__mro__:
            if cls not in controlled and cls is not module.BaseTool:
                controlled.add(cls)
                for name in vars(cls).keys() & {"_run", "_arun"}:
                    setattr(cls, name, _as_step(vars(cls)[name]))
        return original(tool, *args, **kwargs)

    async def arun(original: Any, tool: Any, *args: Any, **kwargs: Any) -> Any:
        return await run(original, tool, *args, **kwargs)

    patch(module.BaseTool, "run")(run)
    patch(module.BaseTool, "arun")(arun)

    import gc

    if module.BaseTool.__subclasses__():  # recording began after the program made its tools
        DECLARED_TOOLS.update(each.name for each in gc.get_objects() if module.BaseTool in type(each).__mro__)


def _as_step(method: Any) -> Any:
    def open_call(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call | None:
        place, tool = current(), args[0]
        if place is None or is_within(place, "tool", tool.name):
            return None
        function = getattr(tool, "func", None) or getattr(tool, "coroutine", None) or method
        names = [name for name in positional_names(function) if name != "self"] if args[1:] else []
        given = dict(zip([*names, "input"], args[1:], strict=False), **kwargs)
        given = {name: value for name, value in tool._filter_injected_args(given).items() if name not in _PLUMBING}
        return Call(place, "tool", tool.name, place.session.inputs.take(given), definition_line(function))

    return wrap(method, open_call) if callable(method) and not isinstance(method, staticmethod) else method
