"""The diseases whose onset is predicted, and the day on which each patient's began."""

import re

import polars as pl
from pydantic import BaseModel, ConfigDict, field_validator

from deeprlib.cohorts.episodes import link_stays
from deeprlib.records.options import split_list
from deeprlib.records.tables import Records


class Target(BaseModel):
    """ICD diagnoses match by their first characters, and those of `other` systems whole."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    icd9: tuple[str, ...] = ()
    icd10: tuple[str, ...] = ()
    other: tuple[str, ...] = ()
    medications: bool = True  # whether the input has them, beside diagnoses

    _lists = field_validator("icd9", "icd10", "other", mode="before")(split_list)

    @field_validator("icd9", "icd10")
    @classmethod
    def _undotted(cls, codes: tuple[str, ...]) -> tuple[str, ...]:
        for code in codes:
            if not re.fullmatch(r"\w{3,4}\.?\w*", code):
                raise ValueError(f"{code} is not one code or category, such as I50")
        return tuple(code.replace(".", "").upper() for code in codes)

    def matches(self) -> pl.Expr:
        system, code = pl.col("system"), pl.col("code")
        found = ~system.is_in(["icd9", "icd10"]) & code.is_in([c.upper() for c in self.other])
        for name, prefixes in (("icd9", self.icd9), ("icd10", self.icd10)):
            if prefixes:
                found |= (system == name) & code.str.contains(f"^(?:{'|'.join(prefixes)})")
        return found & (pl.col("kind") == "diagnosis")

    @property
    def kinds(self) -> list[str]:
        return ["diagnosis", "medication"] if self.medications else ["diagnosis"]


TARGETS = {
    # The Charlson index's definition (Quan et al. 2005). The other codes are SNOMED's.
    "heart_failure": Target.model_validate(
        {
            "icd9": "398.91, 402.01, 402.11, 402.91, 404.01, 404.03, 404.11, 404.13, 404.91, "
            "404.93, 425.4, 425.5, 425.6, 425.7, 425.8, 425.9, 428",
            "icd10": "I09.9, I11.0, I13.0, I13.2, I25.5, I42.0, I42.5, I42.6, I42.7, I42.8, "
            "I42.9, I43, I50, P29.0",
            "other": "84114007, 42343007, 88805009",
        }
    ),
    "diabetes": Target(
        icd9=("250",),
        icd10=("E10", "E11", "E12", "E13", "E14"),
        other=("73211009", "44054006", "46635009"),
        medications=False,  # some would give it away
    ),
}


def onsets(records: Records, target: Target) -> pl.DataFrame:
    """`patient_id, onset, prevalent` for each patient who ever has the target.

    A code from a stay counts from the first day of its episode, or the rest of that episode
    would give the diagnosis away.
    """
    began = link_stays(records.admissions).select(
        "stay", began=pl.col("admitted").first().over("episode")
    )
    return (
        records.events.filter(target.matches())
        .join(began, on="stay", how="left")
        .group_by("patient_id")
        .agg(pl.col("prevalent").any(), onset=pl.coalesce("began", "time").min().dt.date())
    )
