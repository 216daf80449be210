"""A file for each outside library. It loads when that library is imported."""

from functools import partial
from importlib import import_module
from types import ModuleType

from backtrail.runtime.patching import when_imported

# The module that is patched, and the function that patches it.
HOOKS = {
    "httpx": "httpx_client.install",
    "httpx2": "httpx_client.install",
    "aiohttp": "aiohttp_client.install",
    "urllib3": "urllib3_client.install",
    "requests": "responses.keep_requests",
    "openai._base_client": "provider_sdks.install",
    "anthropic._base_client": "provider_sdks.install",
    "langchain_core.tools.base": "langchain.install",
    "langgraph.pregel.main": "langgraph.install",
    "numpy": "numpy_arrays.keep_arrays",
    "numpy.random": "numpy_arrays.record_seeds",
}


def install() -> None:
    for module, hook in HOOKS.items():
        when_imported(module, partial(_apply, hook))


def _apply(hook: str, module: ModuleType) -> None:
    file, _, function = hook.partition(".")
    getattr(import_module(f"{__name__}.{file}"), function)(module)
