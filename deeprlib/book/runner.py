"""Execute the chapters once each, then build and publish the book."""

import shutil
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import joblib
import polars as pl
import yaml

from deeprlib.book import site
from deeprlib.book.execution import execute
from deeprlib.cohorts.labelled import OWN_OUTCOME
from deeprlib.errors import UserError, no_such
from deeprlib.paths import BOOK, DATA
from deeprlib.records.labels import read_labels
from deeprlib.records.readers import read_records
from deeprlib.study.cache import code_digest, content_digest, records_digest
from deeprlib.study.output import (
    claim,
    private_folder,
    publish,
    refuse_inside,
    refuse_replacing,
    restrict,
    share,
    sole_use,
    write_csv,
)
from deeprlib.study.saved import refusal_file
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
    refuse_replacing(out, *settings.inputs.values())
    with sole_use(out):
        settings, run_key = _checked(settings)
        claim(out, ["html", "results", "private"])
        private = private_folder(out)
        try:
            _publish_book(
                _run_chapters(wanted, settings, run_key, private), private, bool(settings.data)
            )
        finally:
            # papermill and Sphinx write with ordinary modes, and the replaced book has them too.
            restrict(*private.rglob("*"))
    return out / "html" / "index.html"


def _checked(settings: Settings) -> tuple[Settings, str]:
    """Read every input. Return the settings with whole paths, and a digest of all that counts."""
    absolute = {key: path.expanduser().resolve() for key, path in settings.inputs.items()}
    settings = settings.model_copy(update=absolute)
    data_key = None
    if settings.data:
        _say("Reading the records")
        data_key = records_digest(read_records(settings.data, settings))
    if settings.labels:
        read_labels(settings.labels, settings)
    run_key = (
        settings.model_dump_json(),
        data_key,
        content_digest([DATA, *(path for key, path in absolute.items() if key != "data")]),
        code_digest(),
    )
    return settings, joblib.hash(run_key)


def _run_chapters(
    wanted: Sequence[str], settings: Settings, run_key: str, private: Path
) -> dict[Path, Path]:
    """The output folder of each notebook that is up to date."""
    config = private / "settings.yml"
    config.write_text(yaml.safe_dump(settings.model_dump(mode="json")))
    finished = {}
    for name, notebook in chapters().items():
        folder = private / "chapters" / name
        stamp, key = folder / ".key", joblib.hash((run_key, notebook.read_bytes()))
        if stamp.exists() and stamp.read_bytes() == _stamp(key, folder):
            _say(f"Chapter {name}: unchanged")
        elif name in wanted:
            _say(f"Chapter {name}: running")
            started = time.perf_counter()
            outcome = execute(notebook, folder, config, private.parent)
            stamp.write_bytes(_stamp(key, folder))
            _say(f"Chapter {name}: {outcome} ({time.perf_counter() - started:.0f} s)")
        else:
            continue
        finished[notebook] = folder
    return finished


def _stamp(key: str, folder: Path) -> bytes:
    """It covers what the chapter wrote, so that a damaged or missing file is made again."""
    return (key + content_digest([folder])).encode()


def _publish_book(finished: dict[Path, Path], private: Path, own_data: bool) -> None:
    _say("Building the pages")
    out, staging = private.parent, private / "staging"
    shutil.rmtree(staging, ignore_errors=True)
    pages = {source: finished.get(source) for source in chapters().values()}
    # A later chapter's model for a task, and its summary, take the place of an earlier one's.
    written = {
        p.stem: p for folder in finished.values() for p in sorted(folder.glob("summaries/*"))
    }
    order = sorted(written, key=lambda task: task != OWN_OUTCOME)
    summaries = [written[task].read_text("utf-8") for task in order]
    html = site.build(pages, staging / "book", summaries, own_data)
    _gather_results(list(finished.values()), staging / "results")
    moves = {html: out / "html", staging / "results": out / "results"}
    kept = (path for folder in finished.values() for path in folder.glob("models/*"))
    models = {path.name.partition(".")[0]: path for path in kept}
    outdated = []
    for task, path in models.items():
        folder, copy = private / "models" / task, staging / path.name
        (shutil.copytree if path.is_dir() else shutil.copy)(path, copy)
        moves[copy] = folder.with_name(path.name)
        outdated += [folder, refusal_file(folder)]
        if path.is_file():
            _say(path.read_text("utf-8").strip())
    publish(moves, private / "previous", outdated)
    shutil.rmtree(staging)


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def _chapter_named(name: str) -> str:
    plain = _plain(name)
    if plain not in chapters():
        raise UserError(no_such("chapter", name, chapters()))
    return plain


def _gather_results(folders: list[Path], results: Path) -> None:
    for name, columns in RESULT_COLUMNS.items():
        paths = [folder / "results" / f"{name}.csv" for folder in folders]
        tables = [pl.read_csv(path, infer_schema=False) for path in paths if path.exists()]
        empty = pl.DataFrame(schema=dict.fromkeys(columns.split(), pl.String))
        write_csv(pl.concat([empty, *tables]).unique(maintain_order=True), results / f"{name}.csv")
    share(results, *results.iterdir())
