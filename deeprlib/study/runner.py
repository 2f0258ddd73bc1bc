"""Execute the chapters once each, then build and publish the book."""

import os
import shutil
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import joblib
import nbformat
import papermill
import polars as pl
import yaml
from traitlets.config import Config

from deeprlib.errors import Unsupported, UserError, no_such
from deeprlib.paths import BOOK, DATA
from deeprlib.records.labels import read_labels
from deeprlib.records.readers import read_records
from deeprlib.study import site
from deeprlib.study.cache import code_digest, content_digest
from deeprlib.study.output import claim, private_folder, publish, refuse_inside, write_csv
from deeprlib.study.settings import Settings

RESULT_COLUMNS = {
    "metrics": "task design model variant metric value low high n_test n_positive",
    "motifs": "task filter words outcome patients strength",
}


def chapters() -> dict[str, Path]:
    """Each chapter's notebook by its name, which follows its number."""
    return {_plain(path.name): path for path in sorted((BOOK / "chapters").glob("*.ipynb"))}


def _plain(name: str) -> str:
    return Path(name).stem.lstrip("0123456789_")


def run_book(settings: Settings, out: Path, only: Sequence[str] = ()) -> Path:
    """Build `out/html`, `out/results` and `out/private`, and return the book's first page.

    A chapter already executed with the same data, settings and code is not executed again.
    """
    wanted = ["introduction", *map(_chapter_named, only)] if only else list(chapters())
    out = out.resolve()
    refuse_inside(out, settings.data)
    absolute = {key: path.expanduser().resolve() for key, path in settings.inputs.items()}
    settings = settings.model_copy(update=absolute)
    if settings.data:
        _say("Reading the records")
        read_records(settings.data, settings)  # to fail before any work
    if settings.labels:
        read_labels(settings.labels, settings)
    claim(out, ["html", "results", "private"])
    private = private_folder(out)
    config = private / "settings.yml"
    config.write_text(yaml.safe_dump(settings.model_dump(mode="json")))
    run_key = (
        settings.model_dump_json(),
        content_digest([DATA, *absolute.values()]),
        code_digest(),
    )

    finished = {}
    for name, notebook in chapters().items():
        folder = private / "chapters" / name
        stamp, key = folder / "key", joblib.hash((run_key, notebook.read_bytes()))
        if stamp.exists() and stamp.read_text() == key:
            _say(f"Chapter {name}: unchanged")
        elif name in wanted:
            _say(f"Chapter {name}: running")
            started = time.perf_counter()
            outcome = _execute(notebook, folder, config, out)
            stamp.write_text(key)
            _say(f"Chapter {name}: {outcome} ({time.perf_counter() - started:.0f} s)")
        else:
            continue
        finished[notebook] = folder

    _say("Building the pages")
    staging = private / "staging"
    shutil.rmtree(staging, ignore_errors=True)
    pages = {source: finished.get(source) for source in chapters().values()}
    html = site.build(pages, staging / "book")
    _gather_results(list(finished.values()), staging / "results")
    moves = {html: out / "html", staging / "results": out / "results"}
    # A later chapter's model for a task takes the place of an earlier one's.
    models = {path.name: path for folder in finished.values() for path in folder.glob("models/*")}
    for task, model in models.items():
        moves[shutil.copytree(model, staging / "models" / task)] = private / "models" / task
    publish(moves, private / "previous")
    shutil.rmtree(staging)
    return out / "html" / "index.html"


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def _chapter_named(name: str) -> str:
    plain = _plain(name)
    if plain not in chapters():
        raise UserError(no_such("chapter", name, chapters()))
    return plain


def _execute(notebook: Path, folder: Path, config: Path, out: Path) -> str:
    """Run one chapter into `folder`, which the chapter itself empties as it starts."""
    executed = folder.with_suffix(".ipynb")
    shutil.rmtree(folder, ignore_errors=True)
    folder.parent.mkdir(exist_ok=True)
    outcome = "done"
    sockets = TemporaryDirectory()
    # Unlike a TCP port, a socket in a folder of our own is closed to the machine's other users.
    transport = {"transport": "ipc", "ip": f"{sockets.name}/kernel"} if os.name == "posix" else {}
    try:
        papermill.execute_notebook(
            notebook,
            executed,
            {"config": str(config)},
            cwd=out,
            config=Config(KernelManager=Config(transport)),
            progress_bar=sys.stderr.isatty() and {"leave": False},
            request_save_on_cell_execute=False,
        )
    except papermill.PapermillExecutionError as error:
        if error.ename == UserError.__name__:
            raise UserError(error.evalue) from None
        if error.ename != Unsupported.__name__:
            raise RuntimeError(f"{notebook.name} failed; see {executed}.\n{error}") from None
        partial = nbformat.read(executed, as_version=4)
        nbformat.write(site.stopped_early(partial, error.evalue), executed)
        outcome = f"stopped early. {error.evalue}"
    finally:
        sockets.cleanup()
    folder.mkdir(exist_ok=True)
    executed.replace(folder / notebook.name)
    return outcome


def _gather_results(folders: list[Path], results: Path) -> None:
    for name, columns in RESULT_COLUMNS.items():
        paths = [folder / "results" / f"{name}.csv" for folder in folders]
        tables = [pl.read_csv(path, infer_schema=False) for path in paths if path.exists()]
        empty = pl.DataFrame(schema=dict.fromkeys(columns.split(), pl.String))
        write_csv(pl.concat([empty, *tables]).unique(maintain_order=True), results / f"{name}.csv")
