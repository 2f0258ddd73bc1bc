"""Exports as hospitals really make them give the cohort of a clean file, or the reason why not."""

import gzip
from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from deeprlib.cohorts.readmission import readmission_cohort
from deeprlib.errors import UserError
from deeprlib.paths import BOOK, DATA
from deeprlib.records.options import ReadOptions
from deeprlib.records.readers import read_records
from deeprlib.records.spelling import codes_in
from deeprlib.sentences.readmission import readmission_sentences
from deeprlib.study.settings import load_settings

MAP = {"patient_id": "pid", "admitted": "adm", "discharged": "dis", "diagnoses": "dx*"}
CHILE = BOOK.parent / "shared" / "data" / "chile-grd"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "stays.csv"

    def read(table, columns=None, **options):
        text = table.write_csv() if isinstance(table, pl.DataFrame) else table
        path.write_text("\n".join(line.strip() for line in text.splitlines()) + "\n")
        options = {"data_end": "2021-12-31", "columns": MAP | (columns or {})} | options
        return read_records(path, ReadOptions(**options))

    return read


def cohort(records):
    rows = readmission_cohort(records).rows
    words = readmission_sentences(records, rows, "coded").joined()
    return rows.select("patient_id", pl.col("index_time").dt.date(), "label", words).rows()


def labels(records):
    return [(patient, f"{day:%m-%d}", label) for patient, day, label, _ in cohort(records)]


def clean_export(seed):
    random, rows = np.random.default_rng(seed), []
    for patient in range(6):
        now = date(2020, 1, 1) + timedelta(int(random.integers(60)))
        for _ in range(random.integers(1, 4)):
            end = now + timedelta(int(random.integers(4, 12)))
            codes = random.choice(["I50.9", "E11.9", "I10", "J18.9", "N17.9"], 2, replace=False)
            rows.append((f"P{patient}", f"s{len(rows)}", now, end, None, "01", *codes.tolist()))
            now = end + timedelta(int(random.choice([2, 30, 180, 181])))
    names = ["pid", "stay", "adm", "dis", "dod", "status", "dx1", "dx2"]
    return pl.DataFrame(rows, names, orient="row").cast({"dod": pl.Date})


ADM, DIS, DATES = pl.col("adm"), pl.col("dis"), pl.col("adm", "dis")
DAY = timedelta(days=1)


def interim(table, **later):
    first = table.with_columns(dis=ADM + DAY, status=pl.lit("30"))
    return pl.concat([first, table.with_columns(**later)])


def placeholder(text):
    return lambda table: table.with_columns(dod=pl.lit(text))


def listed(separator):
    joined = pl.concat_str("dx1", "dx2", separator=separator)
    return lambda table: table.with_columns(dx1=joined).drop("dx2")


def long_format(table):
    return table.unpivot(["dx1", "dx2"], index=table.columns[:-2], value_name="dx9")


def with_clocks(table):
    """Unknown times of discharge are written as midnight."""
    return table.with_columns(ADM.dt.strftime("%F 15:20"), DIS.dt.strftime("%F 00:00"))


DISGUISES = {
    **{
        f"alive as {text}": (placeholder(text), {})
        for text in ("1900-01-01", "0000-00-00", "0001-01-01", "1970-01-01", "9999-12-31", "0")
    },
    **{f"codes joined by {by!r}": (listed(by), {}) for by in (";", ", ", " ", " ||", "+")},
    "suffixes": (lambda t: t.with_columns(pl.col("dx1") + "†", pl.col("dx2") + " - text"), {}),
    "repeated bills": (lambda t: pl.concat([t, t.with_columns(stay="x" + pl.col("stay"))]), {}),
    "interim bills with one start": (lambda t: interim(t, stay="x" + pl.col("stay")), {}),
    "interim bills with one id": (lambda t: interim(t, adm=ADM + 2 * DAY), {}),
    "a first row with no discharge": (
        lambda t: pl.concat([t.with_columns(dis=pl.lit(None, pl.Date)), t]),
        {},
    ),
    "one row a diagnosis": (long_format, {}),
    "unknown clock times": (with_clocks, {}),
    "Excel's days": (lambda t: t.with_columns(DATES.to_physical() + 25_569), {}),
    "SAS's days": (lambda t: t.with_columns(DATES.to_physical() + 3653), {"date_origin": "sas"}),
    "R's days": (lambda t: t.with_columns(DATES.to_physical()), {"date_origin": "unix"}),
    "the wrong system": (lambda t: t, {"code_system": "icd9"}),
}


@pytest.mark.parametrize(("change", "options"), DISGUISES.values(), ids=DISGUISES)
@settings(max_examples=4)
@given(st.integers(0, 1000))
def test_a_disguise_does_not_change_the_cohort(read, change, options, seed):
    table, columns = clean_export(seed), {"admission_id": "stay", "death": "dod"}
    assert cohort(read(change(table), columns, **options)) == cohort(read(table, columns))


@pytest.mark.parametrize("spelling", ["30", "030", "30.0", "3*"])
def test_bills_that_follow_one_another_are_linked_by_their_status(read, spelling):
    table = clean_export(0)
    marks = {"transfer_out": "status", "transfer_out_values": [spelling]}
    assert labels(read(interim(table, adm=ADM + 2 * DAY), marks)) == labels(read(table))


def test_many_unmarked_returns_on_the_next_day_are_refused(read):
    table = pl.concat(clean_export(n).with_columns(pl.col("pid") + f"-{n}") for n in range(4))
    with pytest.raises(UserError, match="transfer_out"):
        read(interim(table, adm=ADM + 2 * DAY))


def test_a_lost_discharge_is_an_outcome_and_swallows_nothing(read):
    records = read("""pid,adm,dis,dx1
        a,2019-01-03,2019-01-07,I10
        a,2019-02-03,1900-01-01,I50
        a,2020-06-03,2020-06-07,J18
        a,2020-07-01,2099-12-31,J18""")
    assert labels(records) == [("a", "01-07", 1), ("a", "06-07", 1)]


def test_a_midnight_that_stands_for_the_day_links_by_days(read):
    records = read("""pid,adm,dis,dx1
        a,2020-01-03 09:00,2020-01-07 14:00,I50
        a,2020-02-03 08:00,2020-02-03 00:00,R07
        b,2020-02-03 08:00,2020-02-06 00:00,I21
        b,2020-02-06 15:00,2020-02-10 11:00,I25""")
    assert labels(records) == [("a", "01-07", 1), ("a", "02-03", 0), ("b", "02-10", 0)]


@pytest.mark.parametrize(
    ("late", "early"), [("22:00", "01:00"), ("10:00 PM", "1:00 am"), ("2200", "100"), (0.92, 0.04)]
)
def test_clock_times_in_columns_of_their_own(read, late, early):
    text = f"""pid,adm,in,dis,out,dx1
        a,2020-01-03,{late},2020-01-07,{late},I21
        a,2020-01-08,{early},2020-01-12,{late},I25"""
    clocks = {"admitted_time": "in", "discharged_time": "out"}
    assert labels(read(text, clocks)) == [("a", "01-12", 0)]


def test_clock_columns_named_after_their_dates_are_found(read):
    text = """pid,adm,adm_time,dis,dis_time,dx1
        a,2020-01-03,09:00,2020-01-07,22:00,I21
        a,2020-01-08,01:00,2020-01-12,10:00,I25"""
    assert labels(read(text)) == [("a", "01-12", 0)]


def test_ages_sexes_and_births_as_numbers(read):
    text = "pid,adm,dis,dob,age,sex,dx1\na,40911,40915,8831,,H,I50\nb,40911,40915,,90+,M,I50"
    columns = {"birth": "dob", "age": "age", "sex": "sex"}
    with pytest.raises(UserError, match=r"'H'.*female_values"):
        read(text, columns)
    patients = read(text, columns | {"female_values": "M", "male_values": "H"}).patients
    assert patients.select("birth", "sex").rows() == [
        (datetime(1924, 3, 5), "M"),
        (datetime(1921, 7, 4), "F"),
    ]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a,21917,21921,,,I50", "date_origin"),
        ("a,1971-05-03,2020-01-07,,,I50", "over five years"),
        ("a,2020-01-03,2020-01-07,1950-01-01,1940-02-02,I50", "death before birth"),
        ("a,2020-01-03,2020-01-07,,1990-01-01,I50", "death years before"),
        ("a,2020-01-03,2020-01-07,2050-01-01,,I50", "birth after"),
        ("a,2020-01-07,2020-01-03,,,I50", "most stays cannot be used.*ends before"),
        ("a,2020-01-03,2020-01-07,,,", "no codes"),
        ("a,2020-01-03,,,,I50\nb,2020-01-03,,,,I50", "no discharge date"),
        ("a,2012-01-03,2012-01-07,,,4280.0;4019.0;389.0;486.0", "'389'.*leading zero"),
    ],
)
def test_what_cannot_be_true_is_refused_with_its_cause(read, row, message):
    with pytest.raises(UserError, match=f"stays.csv.*{message}"):
        read(f"pid,adm,dis,dob,dod,dx1\n{row}", {"birth": "dob", "death": "dod"})


def test_a_rare_slip_is_counted_and_most_stays_without_codes_are_refused(read):
    rows = [f"{n},2020-01-03,2020-01-07,I50" for n in range(1000)]
    records = read("\n".join(["pid,adm,dis,dx1", *rows, "1,1972-01-03,2020-03-07,I50"]))
    assert records.ledger.dropped["stay of over five years"] == 1
    records = read("\n".join(["pid,adm,dis,dx1", *rows, "UNKNOWN,2020-01-03,2020-01-07,I50"]))
    assert records.patients.height == 1000
    with pytest.raises(UserError, match="only 100 of 1,000 stays"):
        read("\n".join(["pid,adm,dis,dx1", *rows[:100], *(row[:-3] for row in rows[100:])]))


@pytest.mark.parametrize(
    ("cell", "codes"),
    [
        ("||J181 ,I500 ||J181", ["J181", "I500", "J181"]),
        ("['I10', 'E11.9']", ["I10", "E11.9"]),
        ("E11.2+ N08.3*", ["E11.2", "N08.3"]),
        ("E11.9 Type 2 diabetes, 10 years", ["E11.9"]),
        ("428,0", ["428.0"]),
        ("250,401", ["250", "401"]),
        ("M8140/3", ["M8140/3"]),
        ("Heart failure, acute", ["HEART FAILURE, ACUTE"]),
    ],
)
def test_the_codes_in_a_cell(cell, codes):
    assert codes_in(cell) == codes


@pytest.mark.parametrize(
    ("diagnoses", "procedures", "options", "words"),
    [
        ("41401 4280.0 486.0", "", {}, "dx9:414 dx9:428 dx9:486"),
        ("I10X 84114007 4280", "", {"code_system": "icd10"}, "dx10:I10 dx-snomed:84114007 dx9:428"),
        ("M8140/3 M81403 M81.9", "", {}, "dx-icdo:8140/3 dx-icdo:8140/3 dx10:M81"),
        ("I10", "32030-00 3203000", {}, "dx10:I10 px-local:32030-00 px-local:32030-00"),
        ("I10", "9929 8954 9926 966 309", {}, "dx10:I10 px9:99 px9:89 px9:99 px9:96 px9:03"),
    ],
)
def test_a_code_gets_a_system_whose_shape_it_has(read, diagnoses, procedures, options, words):
    text = f"pid,adm,dis,dx1,px\na,2012-01-03,2012-01-07,{diagnoses},{procedures}"
    assert cohort(read(text, {"procedures": "px"}, **options))[0][-1] == words


def test_codes_that_fit_both_versions_follow_their_stay(read):
    text = (
        "pid,adm,dis,dx1,dx2\na,2015-09-03,2015-09-07,8208,E8889\nb,2015-11-03,2015-11-07,I10,E8889"
    )
    assert [row[-1] for row in cohort(read(text))] == ["dx9:820 dx9:E888", "dx10:I10 dx10:E88"]


def test_each_kind_of_code_may_name_its_system_or_a_column_that_does(read):
    text = "pid,adm,dis,v,dx1,px\na,2015-11-03,2015-11-07,0,V45,1910"
    columns = {"procedures": "px", "diagnosis_system": "v", "procedure_system": "block"}
    assert cohort(read(text, columns))[0][-1] == "dx10:V45 px-block:1910"


def test_a_stata_file(tmp_path):
    days = pd.to_datetime(["2020-01-03", "2020-01-07"])
    table = pd.DataFrame({"pid": [1, 2], "adm": days[0], "dis": [days[1], None], "dx1": "I509"})
    table.to_stata(tmp_path / "x.dta", convert_dates={"adm": "td", "dis": "td"})
    records = read_records(tmp_path / "x.dta", ReadOptions(columns=MAP, data_end="2021-01-01"))
    assert cohort(records) == [("1", date(2020, 1, 7), 0, "dx10:I50")]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[: text.index("P3") + 12], "middle of its last row"),
        (lambda text: text[:200] + "\0" * 500, "middle of its last row"),
        (lambda text: text[:-4] + "\0" * 500 + text[-4:], "zero bytes"),
        (lambda text: text.replace(",01,", ',",', 2), "row 1 below the header"),
        (lambda text: text.replace(",01,", ',5" tall,', 2), "line 2 has a lone quot"),
    ],
)
def test_a_damaged_file_is_refused_at_its_place(tmp_path, damage, message):
    (tmp_path / "x.csv").write_text(damage(clean_export(0).write_csv()))
    with pytest.raises(UserError, match=message):
        read_records(tmp_path, ReadOptions(columns=MAP))


def test_a_gzip_that_was_cut_short_is_refused(tmp_path):
    (tmp_path / "x.csv.gz").write_bytes(gzip.compress(clean_export(0).write_csv().encode())[:-40])
    with pytest.raises(UserError, match="cannot be read"):
        read_records(tmp_path, ReadOptions(columns=MAP))


def test_fhir_is_named_with_the_way_to_convert_it(tmp_path):
    (tmp_path / "Encounter.ndjson").write_text('{"resourceType": "Encounter"}\n')
    with pytest.raises(UserError, match=r"FHIR export.*tidy tables"):
        read_records(tmp_path)


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        (
            "NUMER,PŁEĆ,URODZONY,PRZYJĘCIE,WYPIS,ROZP1,ROZP2,ZABIEG1",
            ("NUMER", "PRZYJĘCIE", "WYPIS", ["ROZP*"], ["ZABIEG*"]),
        ),
        (
            "BENE_ID,GNDR_CD,DOB_DT,CLM_ADMSN_DT,NCH_BENE_DSCHRG_DT,PRNCPAL_DGNS_CD,ICD_DGNS_CD1,"
            "ICD_PRCDR_CD1",
            (
                "BENE_ID",
                "CLM_ADMSN_DT",
                "NCH_BENE_DSCHRG_DT",
                ["PRNCPAL_DGNS_CD", "ICD_DGNS_CD*"],
                ["ICD_PRCDR_CD*"],
            ),
        ),
    ],
)
def test_the_guess_finds_columns_in_any_language(tmp_path, header, expected):
    rows = [f"77{n},K,02.03.1950,1{n}.05.2020,2{n}.05.2020,I50.{n},I10,88.41" for n in range(5)]
    (tmp_path / "x.csv").write_text("\n".join([header, *rows]) + "\n", "utf-8")
    with pytest.raises(UserError) as error:
        read_records(tmp_path)
    guess = yaml.safe_load(str(error.value).rpartition("\n\n")[2])["columns"]
    assert tuple(guess[key] for key in (*MAP, "procedures")) == expected


@pytest.mark.skipif(not CHILE.is_dir(), reason="the Chilean file is not beside the checkout")
def test_chile_runs_from_its_column_map():
    records = read_records(CHILE, load_settings(DATA / "column_maps" / "chile_grd.yml"))
    rows = readmission_cohort(records)
    assert (len(rows), rows.labels.sum()) == pytest.approx((1710, 150), abs=20)
    procedures = records.events.filter(kind="procedure")
    assert set(procedures["system"]) == {"icd9"}
    assert "0309" in procedures["code"] and "309" not in procedures["code"]
    assert set(records.patients["sex"]) == {"F", "M"}
