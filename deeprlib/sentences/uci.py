"""Sentences for UCI's Diabetes 130 data, which has an order of stays but no dates."""

from pathlib import Path

import numpy as np
import polars as pl

from deeprlib.sentences.care import NIGHTS, band_word
from deeprlib.sentences.corpus import Sentences
from deeprlib.sentences.timelines import Timelines

DEATH_OR_HOSPICE = ["11", "13", "14", "19", "20", "21"]
FEW, MANY = (0, 1, 2, 3, 4, 5, 7, 10), (0, 5, 10, 15, 20, 30, 45, 60, 80)
AMOUNTS = {
    "time_in_hospital": ("nights", NIGHTS),
    "number_inpatient": ("past-stays", FEW),
    "number_emergency": ("past-emergencies", FEW),
    "number_outpatient": ("past-visits", FEW),
    "number_diagnoses": ("diagnoses", FEW),
    "num_procedures": ("procedures", FEW),
    "num_medications": ("medications", MANY),
    "num_lab_procedures": ("tests", MANY),
}
CHOICES = [
    "gender",
    "admission_type_id",
    "admission_source_id",
    "discharge_disposition_id",
    "payer_code",
    "medical_specialty",
    "max_glu_serum",
    "A1Cresult",
    "change",
    "diabetesMed",
    "insulin",
    "metformin",
    "glipizide",
    "glyburide",
    "glimepiride",
    "pioglitazone",
    "rosiglitazone",
    "repaglinide",
]
DAYS_PER_STAY = 60  # with no dates, the fading channel halves at each earlier stay


def read_stays(path: Path) -> pl.DataFrame:
    """In order within each patient, with the publisher's 30-day `label`."""
    stays = pl.read_csv(path, infer_schema=False, null_values="?")
    return stays.with_columns(
        patient_id="patient_nbr",
        label=(pl.col("readmitted") == "<30").cast(pl.Int8),
        eligible=~pl.col("discharge_disposition_id").is_in(DEATH_OR_HOSPICE),
    ).sort("patient_id", pl.col("encounter_id").cast(pl.Int64))


def code_words() -> list[pl.Expr]:
    """The three diagnoses' categories, with the leading zeros that the file has lost."""
    categories = (pl.col(f"diag_{rank}").str.extract(r"^([^.]+)") for rank in (1, 2, 3))
    return ["dx9:" + category.str.zfill(3) for category in categories]


def care_words() -> list[pl.Expr]:
    amounts = [band_word(name, pl.col(c).cast(pl.Int32), at) for c, (name, at) in AMOUNTS.items()]
    choices = [f"{name}:=" + pl.col(name).str.replace_all(" ", "") for name in CHOICES]
    age = "age:" + pl.col("age").str.extract(r"(\d+)")
    return [*choices, age, *amounts, *code_words()]


def histories(stays: pl.DataFrame, words: list[pl.Expr]) -> Timelines:
    """For each stay, a phrase of `words` for it and for each of the patient's earlier ones."""
    phrases = Sentences.of(
        stays.select(pl.concat_list(words).list.drop_nulls()).to_series().to_list()
    )
    number = stays.select(pl.row_index().over("patient_id")).to_series().to_numpy().astype(np.int32)
    starts, now = phrases.starts[np.arange(stays.height) - number], number * DAYS_PER_STAY
    days, facts = np.repeat(now, phrases.lengths), np.empty((stays.height, 0), np.int32)
    return Timelines(phrases.lexicon, phrases.tokens, starts, phrases.stops, days, now, facts)
