"""Convolutional networks over medical records: the library behind the Deepr book."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from deeprlib.models.classifier import DeeprClassifier

__all__ = ["DeeprClassifier"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that commands which train nothing start at once.
    if name == "DeeprClassifier":
        from deeprlib.models.classifier import DeeprClassifier

        return DeeprClassifier
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
