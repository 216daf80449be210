"""The one error that is meant for the user's eyes."""

from collections.abc import Iterable


class BacktrailError(Exception):
    """Bad usage or input. The message names the cause and the remedy."""


def near_matches(wanted: str, known: Iterable[str], limit: int = 5) -> list[str]:
    """The known names most like `wanted`, best first."""
    from difflib import get_close_matches

    by_folded = {name.casefold(): name for name in known}
    containing = [name for name in by_folded if wanted.casefold() in name]
    alike = get_close_matches(wanted.casefold(), by_folded, n=limit, cutoff=0.5)
    return [by_folded[name] for name in dict.fromkeys(containing + alike)][:limit]
