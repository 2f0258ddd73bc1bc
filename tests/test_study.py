import os
import shutil
import subprocess
import sys

import polars as pl
import pytest

from deeprlib.errors import UserError
from deeprlib.models.word2vec import word_vectors
from deeprlib.paths import BOOK, DATA
from deeprlib.records.readers import read_records
from deeprlib.sentences.corpus import Sentences
from deeprlib.study import cache
from deeprlib.study.output import claim, write_csv
from deeprlib.study.settings import Settings, load_settings


def test_an_unknown_setting_suggests_the_nearest():
    with pytest.raises(UserError, match="Did you mean 'seed'"):
        load_settings(overrides={"sede": 1})


def test_text_becomes_the_intended_value():
    found = load_settings(
        overrides={"shifted_dates": "false", "subgroups": "[a, 042]", "seed": "7"}
    )
    assert (found.shifted_dates, found.subgroups, found.seed) == (False, ("a", "042"), 7)


@pytest.mark.parametrize("overrides", [{"data": 42}, {"data": ""}, {"size": "huge"}, {"seed": -1}])
def test_a_bad_value_is_an_error(overrides):
    with pytest.raises(UserError, match=f"Setting {next(iter(overrides))}"):
        load_settings(overrides=overrides)


def test_overrides_beat_the_file_whose_paths_are_relative_to_it(tmp_path):
    (tmp_path / "s.yml").write_text("seed: 1\nsize: small\ndata: records\ndata_end: 2020-01-31\n")
    found = load_settings(tmp_path / "s.yml", {"seed": 2, "size": None})
    assert (found.seed, found.size, found.data) == (2, "small", tmp_path / "records")


def test_every_setting_is_documented():
    manual = "".join(page.read_text() for page in (BOOK / "chapters").glob("*.md"))
    assert [name for name in Settings.model_fields if f"| `{name}` |" not in manual] == []


def test_the_cache_follows_content_and_code(tmp_path, monkeypatch):
    def entries_after(words):
        cache.Cache(tmp_path).call(word_vectors, Sentences.of([words] * 9), 4)
        return {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()}

    first = entries_after(["a", "b"])
    assert entries_after(["a", "b"]) == first
    assert len(entries_after(["a", "c"])) == 2
    monkeypatch.setattr(cache, "code_digest", lambda layer: "edited")
    assert len(entries_after(["a", "b"])) == 3


def test_digests_follow_links_and_what_was_read(tmp_path):
    real, linked = shutil.copytree(DATA / "example", tmp_path / "real"), tmp_path / "linked"
    linked.mkdir()
    (linked / "hosp").symlink_to(real)
    (linked / "loop").symlink_to(linked)

    def digests():
        return cache.content_digest([linked]), cache.records_digest(read_records(linked / "hosp"))

    files, records = digests()
    header, *rows = (real / "events.csv").read_text().splitlines()
    (real / "events.csv").write_text("\n".join([header, *reversed(rows)]))
    assert digests()[0] != files
    assert digests()[1] == records
    (real / "events.csv").write_text("\n".join([header, *rows[1:]]))
    assert digests()[1] != records


def test_a_folder_of_someone_else_s_is_not_claimed(tmp_path):
    (tmp_path / "results").mkdir()
    with pytest.raises(UserError, match="not made by"):
        claim(tmp_path, ["html", "results"])


def test_text_cannot_become_a_formula(tmp_path):
    write_csv(pl.DataFrame({"text": ["=1+1", "@x", "-12", "a=b"]}), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text().split() == ["text", "'=1+1", "'@x", "-12", "a=b"]


SCRIPT = """
from deeprlib.study.session import Study
from deeprlib.study.tasks import Task
from deeprlib.study.settings import Settings
study = Study("test", Settings(size="small", patients=1500))
task = Task(study, "readmission")
study.report(task.compare(task.papers_models()))
"""


def test_one_seed_gives_the_same_metrics_in_two_processes(tmp_path):
    found = []
    for number in "12":
        (tmp_path / number).mkdir()
        varied = os.environ | {"PYTHONHASHSEED": number, "LOKY_MAX_CPU_COUNT": number}
        subprocess.run(
            [sys.executable, "-c", SCRIPT], cwd=tmp_path / number, env=varied, check=True
        )
        found.append(pl.read_csv(tmp_path / number / "private/chapters/test/results/metrics.csv"))
    assert found[0].equals(found[1])
    assert found[0]["value"].is_finite().all()
