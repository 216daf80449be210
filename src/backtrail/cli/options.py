"""Arguments that several commands share, and their completion."""

from contextlib import suppress

import click

from backtrail.model.errors import BacktrailError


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


run_argument = click.argument("run", default="last", shell_complete=complete_run)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document, and nothing else.")
