"""Run slow work in parallel, once. Results are keyed on their inputs' content and on the code."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

import joblib

from deeprlib.paths import PACKAGE
from deeprlib.study.output import replacing

Result = TypeVar("Result")
LAYERS = ("records", "cohorts", "sentences", "models", "evaluation", "explain", "plots", "study")
NUMERIC_LIBRARIES = ("numpy", "scipy", "numba", "scikit-learn", "gensim", "polars")


def content_digest(paths: Iterable[Path]) -> str:
    """A digest of the names and bytes of files, and of all that folders hold."""
    digest = hashlib.sha256()
    for root in paths:
        for path in sorted(root.rglob("*")) if root.is_dir() else [root]:
            parts = path.relative_to(root.parent).parts
            if path.is_file() and not any(
                part.startswith((".", "__pycache__")) for part in parts[1:]
            ):
                with path.open("rb") as file:
                    digest.update(
                        str(parts).encode() + hashlib.file_digest(file, "sha256").digest()
                    )
    return digest.hexdigest()


@cache
def code_digest(layer: str = LAYERS[-1]) -> str:
    """A digest of all the code that `layer` can import."""
    folders = [PACKAGE / name for name in LAYERS[: LAYERS.index(layer) + 1]]
    return joblib.hash((content_digest(folders), [version(name) for name in NUMERIC_LIBRARIES]))


@dataclass(frozen=True)
class Cache:
    folder: Path

    def call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        return self.map(function, [arguments])[0]

    def map(
        self, function: Callable[..., Result], calls: Sequence[tuple[Any, ...]]
    ) -> list[Result]:
        """`function(*arguments)` for each of `calls`. Each result is stored as it arrives."""
        code = code_digest(function.__module__.split(".")[1])
        paths = [self.folder / joblib.hash((code, function.__name__, call)) for call in calls]
        missing = {path: call for path, call in zip(paths, calls, strict=True) if not path.exists()}
        # joblib divides the cores among its workers, so that their threads do not fight.
        workers = max(min(len(missing), joblib.cpu_count()), 1)
        parallel = joblib.Parallel(workers, return_as="generator_unordered", max_nbytes=None)
        jobs = (joblib.delayed(_tagged)(path, function, call) for path, call in missing.items())
        for path, result in parallel(jobs):
            with replacing(path) as partial:
                joblib.dump(result, partial)
        return [joblib.load(path) for path in paths]


def _tagged(
    tag: Path, function: Callable[..., Any], arguments: tuple[Any, ...]
) -> tuple[Path, Any]:
    return tag, function(*arguments)
