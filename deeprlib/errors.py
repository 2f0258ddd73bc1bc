"""Problems that the user can mend. They are shown as a message, with no traceback."""


class UserError(ValueError):
    """Bad input or a bad setting. The message names the cause and the remedy."""

    def _render_traceback_(self) -> list[str]:
        """IPython's hook for showing an exception."""
        return [str(self)]


class Unsupported(UserError):
    """Sound data that cannot support a study. The message is safe to print in the book."""
