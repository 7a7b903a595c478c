"""The one error that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(Exception):
    """Bad input or config. The message names the place, the cause and the remedy.

    Commands print it without a traceback and exit with status 2.
    """

    def about(self, place: str, known_as: str = "") -> "InputError":
        """This error with `place` in front, unless it already starts with that or `known_as`."""
        return self if str(self).startswith(known_as or place) else InputError(f"{place}: {self}")


def unknown_name(kind: str, name: str, known: Iterable[str]) -> str:
    """Say that `name` is no `kind`, and point to the nearest right one."""
    choices = sorted(known)
    nearest = get_close_matches(name, choices, n=1, cutoff=0.5)
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"choose from: {', '.join(choices)}"
    return f"unknown {kind} {name!r}; {hint}"
