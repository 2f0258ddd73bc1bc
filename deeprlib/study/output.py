"""Write files without losing earlier ones, or anyone else's."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from uuid import uuid4

import polars as pl
import polars.selectors as cs

from deeprlib.errors import UserError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Write to the yielded path. It takes the place of `path` only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid4().hex}-{path.name}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_csv(table: pl.DataFrame, path: Path) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    text = cs.string()
    formula = text.str.contains(r"^[=+\-@\t\r]") & ~text.str.contains(r"^-[\d.]+$")
    safe = table.with_columns(pl.when(formula).then(text.str.replace("^", "'")).otherwise(text))
    with replacing(path) as partial:
        safe.write_csv(partial, datetime_format="%Y-%m-%dT%H:%M:%S", float_precision=6)


def private_folder(parent: Path) -> Path:
    """`parent/private`, hidden from git and from the machine's other users."""
    folder = parent / "private"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not (folder / ".gitignore").exists():
        (folder / ".gitignore").write_text("*\n")
    return folder


def refuse_inside(out: Path, *inputs: Path | None) -> None:
    for path in filter(None, inputs):
        if out.resolve().is_relative_to(path.expanduser().resolve()):
            raise UserError(
                f"{out} is inside the input {path}, which is never written to. Change --out."
            )


def refuse_replacing(out: Path, *inputs: Path | None) -> None:
    """A run replaces these folders whole, and would take an input in them along."""
    for path, name in product(filter(None, inputs), ("html", "results", "private/previous")):
        if path.expanduser().resolve().is_relative_to((out / name).resolve()):
            raise UserError(f"{path} is inside {out / name}, which each run replaces. Move it.")


def claim(out: Path, names: list[str], marker: str = ".made-by-deepr") -> None:
    """Make sure that whatever `out` holds under `names` was written by `marker`'s command."""
    taken = [name for name in names if (out / name).exists()]
    if taken and not (out / marker).exists():
        raise UserError(f"{out / taken[0]} was not made by this command. Choose another --out.")
    out.mkdir(parents=True, exist_ok=True)
    (out / marker).touch()


def publish(moves: dict[Path, Path], previous: Path, outdated: Iterable[Path] = ()) -> None:
    """Move finished work into place, and what it replaces or makes `outdated` into `previous`."""
    previous.mkdir(exist_ok=True)
    for old in filter(Path.exists, [*moves.values(), *outdated]):
        shutil.rmtree(previous / old.name, ignore_errors=True)
        old.replace(previous / old.name)
    for source, target in moves.items():
        target.parent.mkdir(exist_ok=True)
        source.rename(target)
