"""Execute the chapters once each, then build and publish the book."""

import os
import pickle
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
from deeprlib.records.tables import Records
from deeprlib.study.cache import code_digest, content_digest, records_digest
from deeprlib.study.lifetime import start_worker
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
from deeprlib.study.session import RECORDS_READ
from deeprlib.study.settings import Settings
from deeprlib.study.sizes import SIZES

MOST_AT_ONCE, MOST_EVENTS, MOST_SIMULATED = 4, 4_000_000, 50_000
# The longest chapters start first, and each before those that reuse its fits.
FIRST = (
    "onset",
    "readmission",
    "successors",
    "motifs",
    "beyond",
    "audit",
    "early_prediction",
    "network",
)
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
        settings, records, run_key = _checked(settings)
        claim(out, ["html", "results", "private"])
        private = private_folder(out)
        config, read = private / "settings.yml", private / "records.pickle"
        try:
            config.write_text(yaml.safe_dump(settings.model_dump(mode="json")))
            read.write_bytes(pickle.dumps(records))
            at_once = _chapters_at_once(settings, records)
            del records
            finished = _run_chapters(wanted, run_key, config, read, at_once)
            _publish_book(finished, private, settings)
        finally:
            read.unlink(missing_ok=True)
            # papermill and Sphinx write with ordinary modes, and the replaced book has them too.
            restrict(*private.rglob("*"))
    return out / "html" / "index.html"


def _checked(settings: Settings) -> tuple[Settings, Records | None, str]:
    """Read every input. Return the settings with whole paths, the records, and a digest."""
    absolute = {key: path.expanduser().resolve() for key, path in settings.inputs.items()}
    settings = settings.model_copy(update=absolute)
    records = None
    if settings.data:
        _say("Reading the records")
        records = read_records(settings.data, settings)
    if settings.labels:
        read_labels(settings.labels, settings)
    run_key = (
        settings.model_dump_json(),
        records and records_digest(records),
        content_digest([DATA, *(path for key, path in absolute.items() if key != "data")]),
        code_digest(),
    )
    return settings, records, joblib.hash(run_key)


def _chapters_at_once(settings: Settings, records: Records | None) -> int:
    """Each chapter holds the records and its fits, so large ones take turns."""
    simulated = settings.patients or max(SIZES[settings.size].simulated_patients.values())
    large = records.events.height > MOST_EVENTS if records else simulated > MOST_SIMULATED
    return 1 if large or settings.cluster else min(joblib.cpu_count(), MOST_AT_ONCE)


def _run_chapters(
    wanted: Sequence[str], run_key: str, config: Path, records: Path, at_once: int
) -> dict[Path, Path]:
    """The output folder of each notebook that is up to date."""
    finished, due = {}, {}
    for name, notebook in chapters().items():
        folder = config.parent / "chapters" / name
        stamp, key = folder / ".key", joblib.hash((run_key, notebook.read_bytes()))
        if stamp.exists() and stamp.read_bytes() == _stamp(key, folder):
            _say(f"Chapter {name}: unchanged")
        elif name in wanted:
            due[name] = notebook, folder, key
        else:
            continue
        finished[notebook] = folder
    at_once = max(min(at_once, len(due)), 1)
    variables = {
        RECORDS_READ: str(records),
        "LOKY_MAX_CPU_COUNT": str(joblib.cpu_count() // at_once),
    }
    order = sorted(due, key=lambda name: [*FIRST, name].index(name))
    jobs = (joblib.delayed(_run_chapter)(*due[name], config, variables) for name in order)
    start = {"initializer": start_worker, "initargs": (os.getpid(),), "pre_dispatch": "all"}
    parallel = joblib.Parallel(at_once, batch_size=1, return_as="generator_unordered", **start)
    for done, outcome in enumerate(parallel(jobs), 1):
        _say(f"{outcome}; {len(due) - done} to go")
    return finished


def _run_chapter(
    notebook: Path, folder: Path, key: str, config: Path, variables: dict[str, str]
) -> str:
    _say(f"Chapter {folder.name}: running")
    started = time.perf_counter()
    outcome = execute(notebook, folder, config, config.parents[1], variables)
    (folder / ".key").write_bytes(_stamp(key, folder))
    return f"Chapter {folder.name}: {outcome} ({time.perf_counter() - started:.0f} s)"


def _stamp(key: str, folder: Path) -> bytes:
    """It covers what the chapter wrote, so that a damaged or missing file is made again."""
    return (key + content_digest([folder])).encode()


def _publish_book(finished: dict[Path, Path], private: Path, settings: Settings) -> None:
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
    html = site.build(pages, staging / "book", summaries, settings)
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
    print(message + "\n", end="", file=sys.stderr, flush=True)  # one write, as chapters run at once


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
