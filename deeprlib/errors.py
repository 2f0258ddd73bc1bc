"""Problems that the user can mend. They are shown as a message, with no traceback."""

from collections.abc import Callable, Iterable
from difflib import get_close_matches
from typing import Any


class UserError(ValueError):
    """Bad input or a bad setting. The message names the cause and the remedy."""

    def _render_traceback_(self) -> list[str]:
        """IPython's hook for showing an exception."""
        return [str(self)]


class Unsupported(UserError):
    """Sound data that cannot support a study. The message is safe to print in the book."""


def if_supported[Result](
    part: Callable[..., Result], *arguments: Any, **options: Any
) -> tuple[Result | None, list[str]]:
    """The part's result or, if the data cannot support it, None and the reason."""
    try:
        return part(*arguments, **options), []
    except Unsupported as reason:
        return None, [str(reason)]


def no_such(noun: str, name: str, known: Iterable[str]) -> str:
    nearest = get_close_matches(name.lower(), list(known), 1, 0)[0]
    return f"There is no {noun} named {name!r}. Did you mean {nearest!r}?"
