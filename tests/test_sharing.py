"""The whole book, on records in which everything private is marked."""

import os
import re
from datetime import timedelta

import polars as pl
import pytest
from commands import deepr

from deeprlib.book.runner import chapters
from deeprlib.records.simulator import simulate

MARKS = {
    "id": "ZQX",
    "path": "secret-ward",
    "name": "Hollowell",
    "one patient's code": "A96",
    "date": r"198[0-5]-\d\d-\d\d|\d\d/\d\d/198[0-5]",
}
pytestmark = pytest.mark.skipif(
    not os.environ.get("DEEPR_BOOK"), reason="like the browser tests, it takes a whole book"
)
MARKUP = "<img src=x onerror=alert(1)> *Heart* failure"


@pytest.fixture(scope="module")
def book(tmp_path_factory):
    root = tmp_path_factory.mktemp(MARKS["path"])
    folder = root / "records"
    folder.mkdir()
    simulation = simulate("hospital", 2000, 3, "realistic")
    shift = timedelta(days=365 * (simulation.admissions["admitted"].dt.year().min() - 1980))
    tables = {
        name: getattr(simulation, name).with_columns(
            pl.col("^(patient|admission)_id$").str.replace("^", MARKS["id"]),
            pl.col(pl.Datetime, pl.Date) - shift,
        )
        for name in ("events", "admissions", "patients")
    }
    tables["patients"] = tables["patients"].with_columns(
        name=pl.format(f"{MARKS['name']} {{}}", pl.row_index())
    )
    events = tables["events"].filter(~pl.col("code").str.starts_with("A96"))
    busiest = events.filter(patient_id=events["patient_id"].mode().min(), kind="diagnosis")
    tables["events"] = pl.concat([events, *[busiest.with_columns(code=pl.lit("A96"))] * 3])
    for name, table in tables.items():
        table.write_csv(folder / f"{name}.csv")
    pl.DataFrame({"code": ["I50", "I10"], "name": MARKUP}).write_csv(root / "names.csv")
    settings = ["size=small", "min_events=5", "subgroups=name", f"code_names={root / 'names.csv'}"]
    deepr("run", "--data", folder, "--out", root / "out", *(f"--set={one}" for one in settings))
    return root


def shared_text(book):
    paths = [path for name in ("html", "results") for path in (book / "out" / name).rglob("*")]
    return {
        path: path.read_text("utf-8")
        for path in paths
        if path.is_file() and path.suffix != ".png" and "_static" not in path.parts
        if path.suffix != ".inv"
    }


@pytest.mark.parametrize("mark", MARKS.values(), ids=MARKS)
def test_nothing_marked_is_shared(book, mark):
    pages = shared_text(book)
    assert len(pages) > len(chapters())
    # Encoded data and libraries hold every short string by chance.
    pattern = re.compile(rf"(?<![\w+/])(?:{mark})", re.IGNORECASE if mark == "ZQX" else 0)
    assert [path.name for path, text in pages.items() if pattern.search(text)] == []


def test_the_marks_did_reach_the_private_folder(book):
    predictions = next((book / "out" / "private").glob("chapters/readmission/predictions/*"))
    assert MARKS["id"] in predictions.read_text()
    assert (book / "out" / "private" / "models" / "readmission" / "model.json").exists()


def test_markup_in_a_name_stays_text(book):
    pages = [text for path, text in shared_text(book).items() if path.suffix == ".html"]
    assert any("&lt;img src=x" in page for page in pages)
    assert not any("<img src=x" in page or "<em>Heart</em>" in page for page in pages)


def test_a_failed_run_leaves_the_book_and_the_models(book):
    def contents():
        folders = [book / "out" / name for name in ("html", "results", "private/models")]
        return {p: p.read_bytes() for folder in folders for p in folder.rglob("*") if p.is_file()}

    before = contents()
    # A file in the way of the staging folder stops the run after its chapters have finished.
    (book / "out" / "private" / "staging").touch()
    deepr("run", "--out", book / "out", "--only", "records", "--set", "size=small", fails=True)
    assert contents() == before
