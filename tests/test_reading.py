"""Files as people save them read as clean ones do, or fail with the cause."""

import gzip
import shutil
from datetime import datetime

import polars as pl
import pytest
from builders import day, event, records_of, stay
from polars.testing import assert_frame_equal

from deeprlib.errors import UserError
from deeprlib.paths import DATA
from deeprlib.records.dates import DateReader
from deeprlib.records.options import ReadOptions
from deeprlib.records.readers import read_records
from deeprlib.sentences.words import with_words


@pytest.fixture
def export(tmp_path):
    return shutil.copytree(DATA / "example", tmp_path / "export")


def rewrite(folder, change, name="*"):
    for path in folder.glob(f"{name}.csv"):
        changed = change(path.read_text())
        path.write_bytes(changed if isinstance(changed, bytes) else changed.encode())


def assert_as_clean(folder, **options):
    found, clean = read_records(folder, ReadOptions(**options)), read_records(DATA / "example")
    for table in ("events", "admissions", "patients"):
        assert_frame_equal(getattr(found, table), getattr(clean, table), check_row_order=False)


def shouted_header(text):
    header, rest = text.split("\n", 1)
    return header.upper().replace("_", " ").replace(",", " , ") + "\n" + rest


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace(",", ";"),
        lambda text: text.replace(",", "\t"),
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\ufeff" + text,
        lambda text: "Stays, as of March\n\n" + text,
        lambda text: text.replace("\nB", "\n\n,,,,,\nB"),
        lambda text: text.replace("yes", "TRUE").replace(",no", ", N"),
        lambda text: text.replace("I50.9", "i509  ").replace("icd10", "ICD-10-CM"),
        shouted_header,
    ],
)
def test_ordinary_mess_changes_nothing(export, change):
    rewrite(export, change)
    assert_as_clean(export)


def test_gzip_and_parquet(export):
    events, admissions = export / "events.csv", export / "admissions.csv"
    (export / "Events.CSV.gz").write_bytes(gzip.compress(events.read_bytes()))
    pl.read_csv(admissions, try_parse_dates=True).write_parquet(export / "admissions.parquet")
    events.unlink()
    admissions.unlink()
    assert_as_clean(export)


def test_another_encoding_is_refused_until_named(export):
    rewrite(export, lambda text: text.encode("utf-16"))
    with pytest.raises(UserError, match=r"admissions\.csv.*encoding"):
        read_records(export)
    assert_as_clean(export, encoding="utf-16")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("admitted", "start", "no column named admitted"),
        ("2019-01-07", "2019-13-07", "column admitted: '2019-13-07 09:00' is not a date"),
        ("yes", "maybe", "column unplanned: 'maybe'"),
        ("A,a2", "A,a1", "column admission_id: 'a1' is on several rows"),
        ("14:00,yes", "14:00,", "column unplanned: empty"),
    ],
)
def test_bad_input_names_file_and_column(export, old, new, message):
    rewrite(export, lambda text: text.replace(old, new), "admissions")
    with pytest.raises(UserError, match=rf"admissions\.csv.*{message}"):
        read_records(export)


def test_without_unplanned_the_outcome_is_all_cause(export):
    pl.read_csv(export / "admissions.csv").drop("unplanned").write_csv(export / "admissions.csv")
    assert read_records(export).outcome == "all-cause readmission"


@pytest.mark.parametrize(
    "spelling",
    ["2020-03-31", "2020/3/31", "20200331", "31/03/2020", "3/31/20", "31.03.2020", "31-Mar-2020",
     "31 March 2020", "Mar 31, 2020", "31MAR2020", "43921", "2020-03-31T00:00:00+02:00"],
)  # fmt: skip
def test_date_spellings(spelling):
    assert DateReader().read(pl.Series("time", [spelling, None]), "f").to_list() == [
        datetime(2020, 3, 31),
        None,
    ]


def test_clock_times_and_zones():
    times = [
        "2020-03-31 2:05 PM",
        "2020-03-31T14:05:00Z",
        "2020-03-31T14:05Z",
        "2020-03-31 16:05+02:00",
    ]
    assert set(DateReader().read(pl.Series("time", times), "f")) == {datetime(2020, 3, 31, 14, 5)}


def test_day_and_month_order_is_never_guessed():
    ambiguous = pl.Series("time", ["03/04/2020"])
    with pytest.raises(UserError, match="date_order"):
        DateReader().read(ambiguous, "f")
    assert DateReader("dmy").read(ambiguous, "f")[0] == datetime(2020, 4, 3)


def words(events, cut=False, **options):
    found = records_of(events=[one | {"time": day(0)} for one in events], **options)
    return sorted(with_words(found.events, found.groups if cut else None)["word"])


def test_one_code_has_one_spelling():
    assert set(words([event(code, system="icd9") for code in ("428.0", "4280", "4280  ")])) == {
        "dx9:4280"
    }
    assert words([event("i50.9", system=None)]) == ["dx10:I509"]


def test_leading_zeros_are_kept():
    procedures = [event(code, system="icd9", kind="procedure") for code in ("0117", "117")]
    assert words([*procedures, event("01882", system="icd9")]) == [
        "dx9:01882",
        "px9:0117",
        "px9:117",
    ]


def test_lost_zeros_are_refused_until_restored():
    with pytest.raises(UserError, match="restore_zeros"):
        words([event("38.9", system="icd9")])
    assert words([event("38.9", system="icd9")], restore_zeros=True) == ["dx9:0389"]


def test_icd9_and_icd10_stay_distinct_and_other_systems_are_not_cut():
    events = [
        event("E880", system="icd9"),
        event("V45", system="icd9"),
        event("E88.0"),
        event("V45"),
    ]
    events.append(event("84114007", system="SNOMED"))
    assert words(events, cut=True) == [
        "dx-snomed:84114007",
        "dx10:E88",
        "dx10:V45",
        "dx9:E880",
        "dx9:V45",
    ]


def test_an_ambiguous_system_is_refused():
    with pytest.raises(UserError, match="code_system"):
        words([event(code, system=None) for code in ("4280", "I50", "E880")])


def test_inpatient_events_join_their_stay_by_time_and_are_known_at_discharge():
    events = [event("A00", time=day(1)), event("B00", time=day(9))]
    found = records_of([stay("a", day(0), day(3))], events).events.sort("code")
    assert found.select("stay", "time").rows() == [(0, day(3)), (None, day(9))]


@pytest.mark.parametrize(
    ("time", "expected"),
    [
        (day(0), 0),
        (day(0, 8), None),
        (day(4, 12), 0),
        (day(14), 0),
        (day(19, 23), 0),
        (day(20), None),
    ],
)
def test_an_event_finds_its_stay_among_nested_ones_and_mixed_clocks(time, expected):
    stays = [stay("outer", day(0, 9), day(19, 9)), stay("inner", day(4, 9), day(5, 9))]
    events = [event("I50", time=time, setting="inpatient"), event("I10", time=day(1, 10))]
    records = records_of(stays, events)
    assert records.events.filter(code="I50")["stay"].item() == expected
    astray = "inpatient event outside every stay, kept by its time"
    assert records.ledger.repaired[astray] == (expected is None)


def test_a_birth_300_years_back_does_not_overflow():
    patients = [{"patient_id": "p", "birth": datetime(1720, 1, 1)}]
    found = records_of([stay("a", day(0), day(1))], [], patients).patients
    assert (found["observed_from"] - found["birth"]).dt.total_days()[0] // 365 == 300


def test_meps_worked_by_hand(tmp_path):
    (tmp_path / "h94d.csv").write_text(
        "DUPERSID,PANEL,IPBEGYR,IPBEGMM,IPBEGDD,IPENDYR,IPENDMM,IPENDDD,NUMNIGHX,EMERROOM,IPICD1X,IPPRO1X\n"
        "1,10,2005,1,2,2005,1,4,2,2,038,-1\n"
        "1,10,2005,3,-8,2005,3,-8,3,1,428,36\n"
        "1,9,2005,-9,-9,2005,-9,-9,3,1,428,-1\n"
    )
    (tmp_path / "h94g.csv").write_text(
        "DUPERSID,PANEL,OBDATEYR,OBDATEMM,OBDATEDD,OBICD1X\n1,10,2005,2,-8,-1\n"
    )
    (tmp_path / "h96.csv").write_text(
        "DUPERSID,PANEL,CONDRN,ICD9CODX\n1,10,2,250\n1,10,2,428\n1,10,1,038\n"
    )
    records = read_records(tmp_path)
    assert records.admissions.select(
        "patient_id", "admitted", "discharged", "unplanned"
    ).rows() == [
        ("10-1", datetime(2005, 1, 2), datetime(2005, 1, 4), False),
        ("10-1", datetime(2005, 3, 15), datetime(2005, 3, 18), True),
    ]
    assert sorted(records.events.filter("prevalent")["code"]) == ["038", "250"]
    assert records.events.filter(setting="office").select("code", "time").rows() == [
        (None, datetime(2005, 2, 28))
    ]
    assert set(records.patients["observed_to"]) == {datetime(2005, 12, 31)}
    assert records.ledger.dropped == {"stay has no start": 1, "event of a dropped stay": 1}
