"""Write files without losing earlier ones, or anyone else's."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path
from uuid import uuid4

import polars as pl
import polars.selectors as cs
from filelock import FileLock, Timeout

from deeprlib.errors import UserError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Write to the yielded path. It takes the place of `path` only once it is whole.

    The file, and any folder made for it, is the owner's alone until it is passed to `share`.
    """
    if path.exists() and not path.is_file():
        raise UserError(f"{path.resolve()} is not a file. Name one, such as --out table.csv.")
    for folder in reversed(_absent(path.parent)):
        folder.mkdir(mode=0o700, exist_ok=True)
    partial = path.with_name(f".{uuid4().hex}-{path.name}")
    try:
        partial.touch(mode=0o600)
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _absent(folder: Path) -> list[Path]:
    return [one for one in (folder, *folder.parents) if not one.exists()]


def share(*paths: Path) -> None:
    """Give ordinary modes to files and folders that hold no patient data."""
    umask = os.umask(0o077)  # the only way to read it is to set it
    os.umask(umask)
    for path in paths:
        _set_mode(path, (0o777 if path.is_dir() else 0o666) & ~umask)


def restrict(*paths: Path) -> None:
    """Close files and folders to all but their owner."""
    for path in paths:
        if not path.is_symlink():
            _set_mode(path, path.stat().st_mode & 0o700)


def _set_mode(path: Path, mode: int) -> None:
    with suppress(PermissionError):  # memory sticks and some network drives have no modes
        path.chmod(mode)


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
    restrict(folder)
    if not (folder / ".gitignore").exists():
        with replacing(folder / ".gitignore") as partial:
            partial.write_text("*\n")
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


@contextmanager
def sole_use(out: Path, mode: int = 0o777) -> Iterator[None]:
    """Keep other runs out of `out`. The system lifts the lock however this process ends."""
    made, path = _absent(out), out / ".deepr-lock"
    out.mkdir(mode, parents=True, exist_ok=True)
    try:
        lock = FileLock(path).acquire(blocking=False)
    except Timeout:
        raise UserError(
            f"Another run is writing to {out}. Wait for it to end, or choose another --out."
        ) from None
    with lock:
        try:
            yield
        finally:
            # A run that wrote nothing leaves nothing.
            with suppress(OSError):
                path.unlink()
                for folder in made:
                    folder.rmdir()


def claim(out: Path, names: list[str], marker: str = ".made-by-deepr", mark: bool = True) -> None:
    """Make sure that whatever `out` holds under `names` was written by `marker`'s command."""
    taken = [name for name in names if (out / name).exists()]
    if taken and not (out / marker).exists():
        raise UserError(f"{out / taken[0]} was not made by this command. Choose another --out.")
    if mark:
        out.mkdir(parents=True, exist_ok=True)
        (out / marker).touch()


def publish(moves: dict[Path, Path], previous: Path, outdated: Iterable[Path] = ()) -> None:
    """Move finished work into place, and what it replaces or makes `outdated` into `previous`."""
    for old in filter(Path.exists, [*moves.values(), *outdated]):
        previous.mkdir(0o700, exist_ok=True)
        shutil.rmtree(previous / old.name, ignore_errors=True)
        old.replace(previous / old.name)
    for source, target in moves.items():
        target.parent.mkdir(exist_ok=True)
        source.rename(target)
