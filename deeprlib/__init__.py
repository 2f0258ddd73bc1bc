"""Convolutional networks over medical records: the library behind the Deepr book."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from deeprlib.models.classifier import DeeprClassifier

__all__ = ["DeeprClassifier"]


def _stand_in(variable: str, usual: str) -> TemporaryDirectory[str] | None:
    """Point `variable` at a temporary folder, if the one that it stands for is read-only."""
    # Unlike Path's, this `expanduser` allows a user who has no home.
    folder = Path(os.path.expanduser(os.environ.get(variable) or usual))  # noqa: PTH111
    if os.access(next(filter(os.path.exists, (folder, *folder.parents))), os.W_OK):
        return None
    temporary = TemporaryDirectory()
    os.environ[variable] = temporary.name
    return temporary


# With nowhere to write, Numba cannot compile, and matplotlib and IPython warn at every start.
_STAND_INS = (
    _stand_in("XDG_CACHE_HOME", "~/.cache"),
    _stand_in("MPLCONFIGDIR", "~/.config/matplotlib"),
    _stand_in("IPYTHONDIR", "~/.ipython"),
)


def __getattr__(name: str) -> Any:
    # Imported on first use, so that commands which train nothing start at once.
    if name == "DeeprClassifier":
        from deeprlib.models.classifier import DeeprClassifier

        return DeeprClassifier
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
