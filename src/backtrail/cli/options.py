"""Arguments that several commands share, and their completion."""

from contextlib import suppress
from typing import TYPE_CHECKING

import click

from backtrail.model.errors import BacktrailError
from backtrail.model.selector import Selector

if TYPE_CHECKING:
    from backtrail.model.run import Run
    from backtrail.store.local import Store


def complete_run(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
    from backtrail.store.local import Store

    labels = ["last"]
    with suppress(BacktrailError):
        labels += [run.name or run.id[:8] for run in Store().summaries(limit=200)]
    return [label for label in dict.fromkeys(labels) if label.startswith(typed) and label.isprintable()]


def complete_step(context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
    from backtrail.store.local import Store

    with suppress(BacktrailError):
        steps = Store().load(context.params.get("run") or "last").steps
        return [step.address for step in steps if step.address.startswith(typed)][:500]
    return []


def run_and_selector(store: "Store", reference: str, selector: str | None) -> "tuple[Run, str | None]":
    """A selector alone means one in the last run."""
    try:
        return store.load(reference), selector
    except BacktrailError as unknown:
        if selector:
            raise
        try:
            if not set(reference) & set(":#/"):
                Selector.parse(reference)
        except BacktrailError:
            raise unknown from None
    return store.load(), reference


run_argument = click.argument("run", default="last", shell_complete=complete_run)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document, and nothing else.")
