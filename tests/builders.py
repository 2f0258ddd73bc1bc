"""Small records, written out by hand."""

from datetime import datetime, timedelta

import polars as pl

from deeprlib.records.clean import make_records
from deeprlib.records.options import ReadOptions
from deeprlib.records.tables import SCHEMAS

START = datetime(2020, 1, 1)


def day(days, hours=0):
    return START + timedelta(days=days, hours=hours)


def frame(table, rows):
    return pl.DataFrame(rows, schema=SCHEMAS[table])


def stay(name, admitted, discharged, unplanned=True, transfer=False, patient="p"):
    return {
        "patient_id": patient,
        "admission_id": name,
        "admitted": admitted,
        "discharged": discharged,
        "unplanned": unplanned,
        "transfer": transfer,
    }


def event(code, admission=None, patient="p", system="icd10", **more):
    return {"patient_id": patient, "admission_id": admission, "code": code, "system": system} | more


def records_of(stays=(), events=(), patients=(), **options):
    return make_records(
        frame("events", list(events)),
        frame("admissions", list(stays)),
        frame("patients", list(patients)),
        options=ReadOptions(**{"data_end": "2030-01-01"} | options),
    )
