"""Run slow work in parallel, once. Results are keyed on their inputs' content and on the code."""

import hashlib
import os
import pickle
import sys
import warnings
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from types import FunctionType
from typing import Any

import joblib
import polars as pl
import polars.selectors as cs
from joblib.hashing import NumpyHasher

from deeprlib.errors import UserError
from deeprlib.paths import PACKAGE
from deeprlib.records.tables import Records
from deeprlib.study.lifetime import start_worker
from deeprlib.study.output import replacing
from deeprlib.study.progress import counted

LAYERS = (
    "records",
    "cohorts",
    "sentences",
    "models",
    "evaluation",
    "explain",
    "plots",
    "study",
    "experiments",
    "book",
)
NUMERIC_LIBRARIES = ("numpy", "scipy", "numba", "scikit-learn", "gensim", "lightgbm", "polars")


def content_digest(paths: Iterable[Path]) -> str:
    """A digest of the names and bytes of files, and of all that folders hold."""
    digest = hashlib.sha256()
    for root in paths:
        for path in _files(root):
            with path.open("rb") as file:
                name = str(path.relative_to(root.parent).parts).encode()
                digest.update(name + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _files(path: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Unlike `rglob`, this follows links to folders, as the readers do."""
    if path.is_file():
        yield path
    elif path.is_dir() and path.resolve() not in above:
        for child in sorted(path.iterdir()):
            if not child.name.startswith((".", "__pycache__")):
                yield from _files(child, (*above, path.resolve()))


def records_digest(records: Records) -> str:
    """A digest of what was read, from whichever files, and in whatever order of rows."""
    rows = pl.struct(cs.categorical().cast(pl.String), ~cs.categorical()).hash().sum()
    return joblib.hash(
        [
            (part.columns, part.lazy().select(rows).collect(engine="streaming").item())
            if isinstance(part, pl.DataFrame)
            else part
            for part in vars(records).values()
        ]
    )


@cache
def code_digest(layer: str = LAYERS[-1]) -> str:
    """A digest of all the code that `layer` can import."""
    folders = [PACKAGE / name for name in LAYERS[: LAYERS.index(layer) + 1]]
    return joblib.hash(
        (content_digest(folders), [version(name) for name in (*NUMERIC_LIBRARIES, "keras")])
    )


class _Fingerprint(NumpyHasher):
    """Hashes a call, and notices functions and classes whose version is not in the key."""

    own_code = False

    def of(self, function: Callable[..., Any], call: tuple[Any, ...]) -> str | None:
        package, _, rest = str(getattr(function, "__module__", "")).partition(".")
        layer = rest.partition(".")[0] if package == "deeprlib" else LAYERS[-1]
        key = self.hash((code_digest(layer), function, call))
        return None if self.own_code else key

    def save(self, obj: Any) -> None:
        if isinstance(obj, type | FunctionType) and not _versioned(obj):
            self.own_code, obj = True, None
        elif type(obj) is tuple and len(obj) > 100 and type(obj[0]) is str:
            obj = repr(obj).encode()  # a lexicon, which would take a call here for every word
        super().save(obj)


def _versioned(code: type | FunctionType) -> bool:
    known = {"deeprlib", "sklearn", *NUMERIC_LIBRARIES, *sys.stdlib_module_names}
    return code.__module__.partition(".")[0] in known and "<" not in code.__qualname__


@dataclass(frozen=True)
class Cache:
    folder: Path
    cluster: str | None = None  # the address of a Dask scheduler, in place of this machine

    def call[Result](self, function: Callable[..., Result], *arguments: Any) -> Result:
        return self.map(function, [arguments])[0]

    def map[Result](
        self, function: Callable[..., Result], calls: Sequence[tuple[Any, ...]]
    ) -> list[Result]:
        """`function(*arguments)` for each of `calls`."""
        return self.run([(function, call) for call in calls])

    def run(self, calls: Sequence[tuple[Callable[..., Any], tuple[Any, ...]]]) -> list[Any]:
        """Each function on its arguments. Each result is stored as it arrives.

        A call that involves code of the user's own, which can change unseen, is always run.
        """
        keys = [_Fingerprint().of(*call) for call in calls]
        paths = {self.folder / key: call for key, call in zip(keys, calls, strict=True) if key}
        missing = {path: call for path, call in paths.items() if not _whole(path)}
        if missing:
            # Callers list their heaviest models last, and those should start first. A chapter that
            # runs beside this one may store some results meanwhile.
            jobs = (
                joblib.delayed(_tagged)(p, *call)
                for p, call in reversed(missing.items())
                if not _whole(p)
            )
            with self._workers(len(missing)) as parallel:
                for path, result in counted(parallel(jobs), len(missing), "fits"):
                    _store(path, result)
        return [
            pickle.loads((self.folder / key).read_bytes()) if key else function(*call)
            for key, (function, call) in zip(keys, calls, strict=True)
        ]

    @contextmanager
    def _workers(self, jobs: int) -> Iterator[joblib.Parallel]:
        options = {"return_as": "generator_unordered", "max_nbytes": None}
        with warnings.catch_warnings():
            # joblib replaces a worker that has grown, between jobs, and loses nothing by it.
            warnings.filterwarnings("ignore", "A worker stopped while some jobs")
            if self.cluster:
                with _client(self.cluster), joblib.parallel_config("dask"):
                    yield joblib.Parallel(-1, batch_size=1, **options)
            else:
                # joblib divides the cores among its workers, so that their threads do not fight.
                workers = min(jobs, joblib.cpu_count())
                start = {"initializer": start_worker, "initargs": (os.getpid(),)}
                yield joblib.Parallel(workers, batch_size=1, **options, **start)


def _store(path: Path, result: Any) -> None:
    """The checksum follows the pickle, where `pickle.loads` ignores it."""
    content = pickle.dumps(result)
    with replacing(path) as partial, partial.open("wb") as file:
        file.writelines([content, zlib.crc32(content).to_bytes(4)])


def _whole(path: Path) -> bool:
    content = memoryview(path.read_bytes() if path.exists() else b"")
    return len(content) > 4 and content[-4:] == zlib.crc32(content[:-4]).to_bytes(4)


def _client(address: str) -> Any:
    try:
        from distributed import Client

        return Client(address)
    except ImportError:
        raise UserError('`cluster` needs Dask. In the checkout, pip install ".[dask]".') from None
    except (OSError, ValueError) as error:
        raise UserError(f"No Dask scheduler answers at {address}: {error}") from None


def _tagged(
    tag: Path, function: Callable[..., Any], arguments: tuple[Any, ...]
) -> tuple[Path, Any]:
    return tag, function(*arguments)
