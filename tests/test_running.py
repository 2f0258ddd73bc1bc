"""What a run does when it meets another run, a signal, a damaged file or an odd machine."""

import gzip
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import numpy as np
import polars as pl
import psutil
import pytest
from commands import deepr
from sklearn.pipeline import make_pipeline
from test_execution import run as run_cell

import deeprlib
from deeprlib import DeeprClassifier
from deeprlib.book.page import listed
from deeprlib.errors import UserError
from deeprlib.evaluation.privacy import Privacy
from deeprlib.paths import DATA
from deeprlib.records import limits
from deeprlib.study.cache import Cache
from deeprlib.study.output import sole_use
from deeprlib.study.saved import SavedModel

MODEL = Path(__file__).parent / "saved_models" / "format_1_deepr"
RECORDS = "run", "--only", "records", "--data", DATA / "example", "--out"
BUSY_CHAPTER = """
import pathlib, sys
from test_execution import run
from deeprlib import cli
cli.app = lambda: run(pathlib.Path(sys.argv[1]), '''
import pathlib, time
from deeprlib.study.cache import Cache
wait = "open({!r}, 'w').close(); import time; time.sleep(600)"
calls = [(wait.format(str(pathlib.Path(name).resolve())),) for name in "ab"]
Cache(pathlib.Path("cache")).map(exec, calls)
''')
cli.main()
"""


def modes(folder):
    return {path.stat().st_mode & 0o777 for path in (folder, *folder.rglob("*"))}


def wait_until(condition):
    for _ in range(1200):
        if condition():
            return
        time.sleep(0.1)
    pytest.fail("It never happened.")


@pytest.fixture(scope="module")
def book(tmp_path_factory):
    """Of four patients, built twice, with a damaged chapter in between."""
    out, umask = tmp_path_factory.mktemp("book"), os.umask(0o022)
    deepr(*RECORDS, out)
    (out / "private/chapters/records/01_records.ipynb").write_text("{")
    said = deepr(*RECORDS, out)
    os.umask(umask)
    return out, said


def test_a_damaged_chapter_alone_runs_again(book):
    assert "records: running" in book[1]
    assert "introduction: unchanged" in book[1]


def test_only_the_private_folder_is_closed(book):
    assert modes(book[0] / "private") == {0o600, 0o700}
    assert modes(book[0] / "html") == modes(book[0] / "results") == {0o644, 0o755}


def test_a_few_patients_rows_are_not_counted(book):
    notebook = nbformat.read(book[0] / "private/chapters/records/01_records.ipynb", 4)
    (sizes,) = (cell for cell in notebook.cells if "sizes = " in cell.source)
    shown = re.findall(r'short">([^<]*)</span></td></tr>', sizes.outputs[0].data["text/html"])
    assert shown == ["&lt;11", "&lt;11", "&lt;11", "(withheld)"]


def test_a_second_run_is_refused_before_it_reads_anything(tmp_path):
    with sole_use(tmp_path):
        for _ in range(2):
            said = deepr("run", "--data", "nowhere", "--out", tmp_path, fails=True)
            assert "Another run" in said
    with sole_use(tmp_path):
        pass


def test_a_cohort_and_a_model_are_their_owners_alone(tmp_path):
    deepr("cohort", DATA / "example", "--task", "readmission", "--out", tmp_path / "a/b/c.csv")
    SavedModel.load(str(MODEL)).save(str(tmp_path / "a/model"))
    assert modes(tmp_path / "a") == {0o600, 0o700}
    assert SavedModel.load(tmp_path / "a/model").card == SavedModel.load(MODEL).card


def test_a_folder_is_no_file_to_write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    said = deepr("cohort", DATA / "example", "--task", "readmission", "--out", ".", fails=True)
    assert "is not a file" in said


def test_shared_sizes_are_rounded_unless_simulated():
    exact = pl.DataFrame({"n_test": [412, 409, 60], "n_positive": [103, 101, 12]})
    assert Privacy().metrics(exact).rows() == [(410, 100), (410, 100), (60, None)]
    assert Privacy(simulated=True).metrics(exact).equals(exact)


@pytest.mark.parametrize(
    "damage", [lambda old: b"", lambda old: old[:9], lambda old: old.replace(b"and", b"end")]
)
def test_a_damaged_result_is_computed_again(tmp_path, damage):
    Cache(tmp_path).call(listed, "ab")
    (path,) = tmp_path.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert Cache(tmp_path).call(listed, "ab") == "a and b"
    stored = path.stat().st_ino
    Cache(tmp_path).call(listed, "ab")
    assert path.stat().st_ino == stored


def test_damage_anywhere_in_the_weights_is_harmless_or_named(tmp_path):
    folder = shutil.copytree(MODEL, tmp_path / "model")
    whole, messages = (folder / "weights.npz").read_bytes(), []
    for at in range(0, len(whole), 23):
        (folder / "weights.npz").write_bytes(whole[:at] + b"\xff" * 4 + whole[at + 4 :])
        try:
            SavedModel.load(folder)
        except UserError as error:
            messages.append(str(error))
    assert messages
    assert all("is damaged" in text and "\n" not in text for text in messages)


def test_a_full_disk_in_a_chapter_is_one_line(tmp_path):
    with pytest.raises(OSError, match=r"^\[Errno 28\] No space left$"):
        run_cell(tmp_path, "raise OSError(28, 'No space left')")


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_no_process_outlives_a_run(tmp_path, name):
    def alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    command = [sys.executable, "-c", BUSY_CHAPTER, tmp_path]
    with psutil.Popen(command, cwd=Path(__file__).parent, stderr=subprocess.PIPE) as run:
        wait_until((tmp_path / "a").exists)
        children = run.children(recursive=True)
        run.send_signal(getattr(signal, name))
        wait_until(lambda: not any(map(alive, [run, *children])))
        if name == "SIGINT":
            assert run.stderr.read() == b"Interrupted. Earlier output is kept.\n"


def test_a_chapter_runs_under_a_long_temporary_folder(tmp_path, monkeypatch):
    long = tmp_path / ("t" * 120)
    long.mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(long))
    assert run_cell(tmp_path, "import os; print(os.getcwd())") == str(tmp_path)


def test_a_read_only_folder_gets_a_stand_in(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "new"))
    assert deeprlib._stand_in("IPYTHONDIR", "") is None
    monkeypatch.setattr(os, "access", lambda *_: False)  # modes would not stop root
    with deeprlib._stand_in("IPYTHONDIR", "") as folder:
        assert os.environ["IPYTHONDIR"] == folder


@pytest.fixture(scope="module")
def ordinary_gzip():
    rows = pl.DataFrame(np.random.default_rng(0).integers(10**6, size=(400_000, 3)))
    return gzip.compress(rows.write_csv().encode(), 1)


@pytest.mark.parametrize("starts_well", [False, True])
@pytest.mark.parametrize(("row", "message"), [(b"1,I50,2020\n", "unpacks to"), (b"a", "a line")])
def test_a_gzip_that_swells_is_refused(tmp_path, ordinary_gzip, starts_well, row, message):
    swelling = gzip.compress(row * (20_000_000 // len(row))) * 200
    (tmp_path / "events.csv.gz").write_bytes(ordinary_gzip * starts_well + swelling)
    with pytest.raises(UserError, match=message):
        limits.refuse_oversized(tmp_path / "events.csv.gz")


def test_an_ordinary_gzip_is_not_unpacked_to_its_end(tmp_path, ordinary_gzip):
    (tmp_path / "events.csv.gz").write_bytes(ordinary_gzip[:-100])  # which would raise EOFError
    limits.refuse_oversized(tmp_path / "events.csv.gz")


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_pipeline_can_set_its_output(library):
    X, y = [["a", "b"], ["b", "c"]] * 4, [0, 1] * 4
    model = DeeprClassifier(4, filters=2, widths=(2,), epochs=1)
    pipeline = make_pipeline(model).set_output(transform=library).fit(X, y)
    assert list(pipeline.transform(X).columns) == ["filter0", "filter1"]
    assert pipeline.predict_proba(X).shape == (8, 2)
