"""The column map, and the user's own tables of names and groups."""

import shutil
from datetime import datetime

import polars as pl
import pytest
import yaml
from polars.testing import assert_frame_equal

from deeprlib.errors import UserError
from deeprlib.paths import BOOK, DATA
from deeprlib.records.column_map import code_columns
from deeprlib.records.options import ReadOptions
from deeprlib.records.readers import read_records
from deeprlib.study.settings import load_settings

EXPORT = DATA / "example_export"
SHORT = {"patient_id": "id", "admitted": "in", "discharged": "out", "diagnoses": "dx*"}


def settings(**columns):
    return load_settings(EXPORT / "settings.yml", {f"columns.{k}": v for k, v in columns.items()})


def read_text(tmp_path, text, columns=None, **options):
    (tmp_path / "x.csv").write_text(text)
    return read_records(tmp_path / "x.csv", ReadOptions(columns=SHORT | (columns or {}), **options))


def test_the_wide_example_has_the_tidy_examples_stays_and_diagnoses():
    wide, tidy = read_records(EXPORT, settings()), read_records(DATA / "example")
    assert_frame_equal(wide.admissions, tidy.admissions)
    diagnoses = [r.events.filter(kind="diagnosis", setting="inpatient") for r in (wide, tidy)]
    assert_frame_equal(*diagnoses, check_row_order=False)
    assert wide.patients["death"].to_list() == [None, None, datetime(2019, 9, 19, 5), None]


def test_the_map_survives_being_saved_and_loaded(tmp_path):
    (tmp_path / "s.yml").write_text(yaml.safe_dump(settings().model_dump(mode="json")))
    assert load_settings(tmp_path / "s.yml").columns == settings().columns


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("dx*", ["dx1", "dx2", "dx10"]),
        ("DX1..DX2", ["dx1", "dx2"]),
        ("dx2…10", ["dx2", "dx10"]),
        ("dx*_poa", ["dx1_poa"]),
        ("icd9_01..icd9_02", ["icd9_01"]),
    ],
)
def test_patterns_stand_for_numbers_only(pattern, names):
    assert code_columns([pattern], ["dx10", "dx1_poa", "dx2", "dx1", "dx_n", "icd9_01"]) == names


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"unplanned_values": "Emergency"}, "admission_type: 'Urgent'.*columns.unplanned_values"),
        ({"planned_values": "Elective,urgent"}, "both planned and unplanned"),
        ({"procedures": "op*"}, r"no column like op\*"),
        ({"diagnoses": "dx1..dx4"}, "no column named dx4"),
        ({"file": "other.csv"}, "holds stays.csv"),
        ({"transfer": ""}, "columns.transfer"),
        ({"patientid": "MRN"}, "columns.patientid"),
    ],
)
def test_a_wrong_map_is_refused(change, message):
    with pytest.raises(UserError, match=message):
        read_records(EXPORT, settings(**change))


def test_a_value_that_marks_no_stay_is_remarked_on():
    assert "died_values" in read_records(EXPORT, settings(died_values="Dead")).remarks[0]


def test_without_admission_ids_rows_with_the_same_dates_are_one_stay(tmp_path):
    rows = ["p,2020-01-01,2020-01-02,I10"] * 2 + ["p,2020-01-01,2020-01-02,I50", "(3 rows),,,"]
    records = read_text(tmp_path, "\n".join(["id,in,out,dx1", *rows, "p,2020-03-01,,J18"]))
    assert sorted(records.events.select("stay", "code").rows()) == [
        (0, "I10"),
        (0, "I50"),
        (1, "J18"),
    ]
    assert records.patients.height == 1
    assert records.outcome == "all-cause readmission"


def test_a_version_column_keeps_the_systems_apart_and_a_birth_may_be_a_year(tmp_path):
    text = "id,in,out,v,born,dx1\np,20150101,20150102,9,1950,V45\np,20160101,20160102,10,1950,V45"
    records = read_text(tmp_path, text, {"system": "v", "birth": "born"})
    assert records.events.sort("stay")["system"].to_list() == ["icd9", "icd10"]
    assert records.patients["birth"][0] == datetime(1950, 7, 1)


def test_a_row_with_a_stray_separator_is_refused(tmp_path):
    text = "id,in,out,name,dx1,ward\np,2020-01-01,2020-01-02,Ann,I10,1\n"
    with pytest.raises(UserError, match="quotes"):
        read_text(tmp_path, text + "q,2020-01-01,2020-01-02,Lee, Bo,I10,1\n")


def test_the_guessed_map_works_and_shows_no_value(tmp_path):
    with pytest.raises(UserError) as error:
        read_records(EXPORT)
    guess = str(error.value).rpartition("\n\n")[2]
    assert not any(value in guess for value in ("a1", "1948", "Emergency", "E11"))
    (tmp_path / "s.yml").write_text(guess)
    listed = ("unplanned_values", "planned_values", "transfer_values", "died_values")
    values = {f"columns.{key}": getattr(settings().columns, key) for key in listed}
    guessed = read_records(EXPORT, load_settings(tmp_path / "s.yml", values))
    assert_frame_equal(guessed.events, read_records(EXPORT, settings()).events)


def test_a_file_with_no_header_is_not_echoed(tmp_path):
    (tmp_path / "x.csv").write_text("Smith,7731,2020-01-01,I10\n")
    with pytest.raises(UserError, match="name the column") as error:
        read_records(tmp_path)
    assert not any(value in str(error.value) for value in ("Smith", "7731", "I10"))


@pytest.fixture
def with_table(tmp_path):
    def read(setting, text):
        (tmp_path / "t.csv").write_text(text)
        stays = "id,in,out,dx1,dx2,dx3,px1\np,2020-01-01,2020-01-02,428.0,428.22,401.9,42.81"
        return read_text(tmp_path, stays, {"procedures": "px1"}, **{setting: tmp_path / "t.csv"})

    return read


def test_groups_take_the_longest_prefix(with_table):
    text = "Code,Group\n428.x,heart failure\n428.2,systolic\n42.8,oesophagus\n999,unused"
    assert with_table("code_groups", text).groups.rows() == [
        ("diagnosis", "icd9", "4280", "heart_failure"),
        ("diagnosis", "icd9", "42822", "systolic"),
        ("procedure", "icd9", "4281", "oesophagus"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("code,group\n428,a", "Add kind and system"),
        ("code,group\n401,a\n401,b", "more than one group"),
        ("code,group\nI50,a", "No code in t.csv"),
        ("code,group,kind\n38.9,a,diagnosis", "leading zeros"),
    ],
)
def test_doubtful_groups_are_refused(with_table, text, message):
    with pytest.raises(UserError, match=message):
        with_table("code_groups", text)


def test_names_may_be_of_codes_or_categories(with_table):
    names = with_table("code_names", "code,name,kind\n428,HF,diagnosis\n401.9,HTN,").names
    assert names.select("code", "name").rows() == [("428", "HF"), ("4019", "HTN")]


def test_an_export_may_be_several_files(tmp_path):
    stays = pl.read_csv(EXPORT / "stays.csv", infer_schema=False)
    stays.head(4).write_csv(tmp_path / "stays_1.csv")
    stays.tail(5).write_parquet(tmp_path / "stays_2.parquet")
    shutil.copy(DATA / "example" / "events.csv", tmp_path / "other.csv")
    with pytest.raises(UserError, match=r"columns\.file"):
        read_records(tmp_path, settings())
    assert read_records(tmp_path, settings(file="stays_*")).admissions.height == 9


def test_the_book_shows_the_examples_settings():
    page = (BOOK / "chapters" / "own_data.md").read_text("utf-8")
    assert (EXPORT / "settings.yml").read_text() in page
