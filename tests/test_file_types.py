"""Workbooks, SAS transport files, typed Parquet and size limits."""

import shutil
import struct
import zipfile
from datetime import datetime

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from deeprlib.errors import UserError
from deeprlib.paths import DATA
from deeprlib.records import limits
from deeprlib.records.readers import read_records

OFFICE = "http://schemas.openxmlformats.org"
LINKS = f"{OFFICE}/officeDocument/2006/relationships"


def cell(value):
    if isinstance(value, datetime):
        days = (value - datetime(1899, 12, 30)).total_seconds() / 86_400
        return f'<c s="1"><v>{days}</v></c>'
    if isinstance(value, bool):
        return f'<c t="b"><v>{value:d}</v></c>'
    if isinstance(value, str):
        return f'<c t="inlineStr"><is><t>{value}</t></is></c>'
    return "<c/>" if value is None else f"<c><v>{value}</v></c>"


def write_xlsx(path, *sheets):
    def links(*targets):
        items = (
            f'<Relationship Id="r{n}" Type="{LINKS}/{k}" Target="{t}"/>' for n, k, t in targets
        )
        return f"<Relationships>{''.join(items)}</Relationships>"

    numbers = range(1, len(sheets) + 1)
    tabs = "".join(f'<sheet name="s{n}" sheetId="{n}" r:id="r{n}"/>' for n in numbers)
    parts = {
        "_rels/.rels": links((1, "officeDocument", "xl/workbook.xml")),
        "xl/workbook.xml": f'<workbook xmlns:r="{LINKS}"><sheets>{tabs}</sheets></workbook>',
        "xl/_rels/workbook.xml.rels": links(
            *((n, "worksheet", f"worksheets/{n}.xml") for n in numbers)
        ),
        "xl/styles.xml": '<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="22"/></cellXfs>'
        "</styleSheet>",
    }
    for n, rows in enumerate(sheets, 1):
        body = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
        parts[f"xl/worksheets/{n}.xml"] = f"<worksheet><sheetData>{body}</sheetData></worksheet>"
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in parts.items():
            archive.writestr(name, text)


def write_ssp(path, row):
    """One observation in SAS's version 5 transport format, of short texts and whole numbers."""

    def card(text):
        return text.ljust(80).encode()

    def header(name, numbers="0" * 30):
        return card(f"HEADER RECORD*******{name:8}HEADER RECORD!!!!!!!{numbers}")

    def padded(data):
        return data + b" " * (-len(data) % 80)

    def field(value):
        if isinstance(value, str):
            return value.ljust(8).encode()
        digits = len(f"{abs(value):x}")
        fraction = (abs(value) << 56 - 4 * digits).to_bytes(7)
        return bytes([(value < 0) << 7 | 64 + digits]) + fraction if value else bytes(8)

    stamp = "01JAN20:00:00:00"
    names = b"".join(
        struct.pack(">4h8s68xl52x", 1 + isinstance(value, str), 0, 8, n + 1, field(name), 8 * n)
        for n, (name, value) in enumerate(row.items())
    )
    path.write_bytes(
        header("LIBRARY")
        + card(f"{'SAS     SAS     SASLIB  9.4':64}{stamp}")
        + card(stamp)
        + header("MEMBER", "000000000000000001600000000140")
        + header("DSCRPTR")
        + card(f"{'SAS     H       SASDATA 9.4':64}{stamp}")
        + card(stamp)
        + header("NAMESTR", f"{len(row):010}{0:020}")
        + padded(names)
        + header("OBS")
        + padded(b"".join(map(field, row.values())))
    )


@pytest.fixture
def stays(tmp_path):
    """The example's admissions, typed, taken out of a copy of its folder."""
    shutil.copytree(DATA / "example", tmp_path, dirs_exist_ok=True)
    frame = pl.read_csv(tmp_path / "admissions.csv", try_parse_dates=True)
    (tmp_path / "admissions.csv").unlink()
    return frame.with_columns(pl.col("unplanned", "transfer") == "yes")


def assert_same_stays(folder):
    assert_frame_equal(read_records(folder).admissions, read_records(DATA / "example").admissions)


def test_a_workbook_with_notes_a_title_and_typed_cells(tmp_path, stays):
    table = [
        ["Stays"],
        [],
        [name.title().replace("_", "") for name in stays.columns],
        *stays.rows(),
    ]
    write_xlsx(tmp_path / "admissions.xlsx", [["Notes"]], [], table)
    assert_same_stays(tmp_path)
    write_xlsx(tmp_path / "admissions.xlsx", table, table)
    with pytest.raises(UserError, match="several sheets"):
        read_records(tmp_path)


def test_undotted_codes_saved_as_numbers_are_refused(tmp_path):
    rows = [[1234567890123, code, datetime(2020, 1, 1)] for code in (4280, 4019, 25000, 486, 389)]
    write_xlsx(tmp_path / "events.xlsx", [["patient_id", "code", "time"], *rows])
    with pytest.raises(UserError, match=r"'389'.*leading zero"):
        read_records(tmp_path)
    write_xlsx(tmp_path / "events.xlsx", [["patient_id", "code", "time"], *rows[:-1]])
    assert read_records(tmp_path).events.select("patient_id", "code").row(0) == (
        "1234567890123",
        "4280",
    )


def test_parquet_columns_in_different_zones(tmp_path, stays):
    stays.with_columns(
        pl.col("admitted").dt.replace_time_zone("Asia/Tokyo"),
        pl.col("discharged").dt.replace_time_zone("Asia/Tokyo").dt.convert_time_zone("UTC"),
    ).write_parquet(tmp_path / "admissions.parquet")
    assert_same_stays(tmp_path)


def test_meps_as_sas_transport(tmp_path):
    dates = {"IPBEGYR": 2005, "IPBEGMM": 1, "IPBEGDD": 2, "IPENDYR": 2005, "IPENDMM": 1}
    stay = {"IPENDDD": -8, "NUMNIGHX": 0, "EMERROOM": 1, "IPICD1X": "038", "IPICD2X": "-1"}
    write_ssp(tmp_path / "h94d.ssp", {"DUPERSID": "007", "PANEL": 10} | dates | stay)
    assert read_records(tmp_path).events.select("patient_id", "code", "time").rows() == [
        ("10-007", "038", datetime(2005, 1, 2))
    ]


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "ssp", "zip", "csv.gz"])
def test_a_damaged_file_is_named(tmp_path, suffix):
    (tmp_path / f"events.{suffix}").write_text("patient_id,code\n")
    with pytest.raises(UserError, match=rf"events\.{suffix} cannot be read"):
        read_records(tmp_path)


def test_files_beyond_the_limits_are_refused(tmp_path, stays, monkeypatch):
    stays.write_parquet(tmp_path / "admissions.parquet")
    monkeypatch.setattr(limits, "MAX_PARQUET_ROWS", 9)
    with pytest.raises(UserError, match="has 10 rows, and the limit is 9"):
        read_records(tmp_path)
    monkeypatch.setattr(limits, "MAX_OTHER_BYTES", 100)
    with pytest.raises(UserError, match=r"limit for \.parquet files"):
        read_records(tmp_path)


def test_padding_of_fixed_width_exports_is_removed(tmp_path):
    (tmp_path / "events.csv").write_text("patient_id,code,time,rank\np,I10\0\0,2020-01-01,1E+00\n")
    assert read_records(tmp_path).events.select("code", "rank").rows() == [("I10", 1)]
