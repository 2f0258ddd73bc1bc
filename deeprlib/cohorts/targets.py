"""The diseases whose onset is predicted, and the day on which each patient's began."""

import re

import polars as pl
from pydantic import BaseModel, ConfigDict, ValidationInfo, field_validator

from deeprlib.cohorts.episodes import link_stays
from deeprlib.errors import Unsupported
from deeprlib.records.codes import ICD
from deeprlib.records.options import split_list
from deeprlib.records.tables import FROM_UNKNOWN_DATE, KEYS, Records, code_counts, look_up

SHAPES = {"icd9": r"(\d{3}|V\d\d|E\d{3})\d{0,2}", "icd10": r"[A-Z]\d[0-9A-Z]{1,5}"}
MANY_CODES = 20
NOT_YET = "family history|suspected|at .*risk|screening|exclu"


class Target(BaseModel):
    """ICD diagnoses match by their first characters, and those of `other` systems whole.

    A diagnosis also matches if the records say that it is a kind of one that does. Where they say
    nothing of the sort, one that is not ICD matches by its name.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    icd9: tuple[str, ...] = ()
    icd10: tuple[str, ...] = ()
    other: tuple[str, ...] = ()
    named: str | None = None  # a regular expression
    not_named: str | None = None
    medications: bool = True  # whether the input has them, beside diagnoses

    _lists = field_validator("icd9", "icd10", "other", mode="before")(split_list)

    @field_validator("icd9", "icd10")
    @classmethod
    def _undotted(cls, codes: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        """`N18.x` and `N18*` mean the category N18."""
        plain = [re.sub(r"(\.[X-]+|(?<=^...)X+|[*%])$|\.", "", code.upper()) for code in codes]
        for code, undotted in zip(codes, plain, strict=True):
            if not re.fullmatch(SHAPES[str(info.field_name)], undotted):
                raise ValueError(
                    f"{code} is not one code or category of that system, as 428 or I50 is"
                )
        return tuple(plain)

    @field_validator("named", "not_named")
    @classmethod
    def _a_pattern(cls, pattern: str | None) -> str | None:
        try:
            pl.Series([""]).str.contains(pattern or "")
        except pl.exceptions.PolarsError:
            raise ValueError("this is not a regular expression, as `kidney|renal` is") from None
        return pattern or None

    def lists(self, system: pl.Expr, code: pl.Expr) -> pl.Expr:
        found = ~system.is_in(ICD) & code.is_in([c.upper() for c in self.other])
        for name, prefixes in (("icd9", self.icd9), ("icd10", self.icd10)):
            if prefixes:
                found |= (system == name) & code.str.contains(f"^(?:{'|'.join(prefixes)})")
        return found

    def judged(self, records: Records) -> pl.DataFrame:
        """Each distinct diagnosis, with whether it `matches`: null where nothing can tell."""
        system, code, name = pl.col("system"), pl.col("code"), pl.col("name")
        listed = self.lists(pl.col("of_system"), pl.col("of_code"))
        kinds = records.kinds_of.group_by("system", "code").agg(
            under=listed.any(), placed=(pl.col("of_system") == "snomed").any()
        )
        codes = code_counts(records.events).filter(kind="diagnosis")
        codes = codes.join(kinds, on=["system", "code"], how="left")
        codes = codes.join(records.names.unique(KEYS), on=KEYS, how="left")
        by_name, other_disease = (
            name.str.contains(f"(?i){pattern}") if pattern else pl.lit(None, pl.Boolean)
            for pattern in (self.named, self.not_named)
        )
        matches = pl.coalesce(
            pl.when(self.lists(system, code)).then(True),
            pl.when(system.is_in(ICD) | other_disease).then(False),
            pl.when(pl.col("under") | pl.col("placed")).then("under"),
            by_name,
            "under",
        )
        return codes.select(*KEYS, "len", matches=matches)

    @property
    def kinds(self) -> list[str]:
        return ["diagnosis", "medication"] if self.medications else ["diagnosis"]


TARGETS = {
    # The Charlson index's definition (Quan et al. 2005). The other codes are SNOMED's, then OMOP's
    # ids for them. They are only the top of the disease's tree.
    "heart_failure": Target.model_validate(
        {
            "icd9": "398.91, 402.01, 402.11, 402.91, 404.01, 404.03, 404.11, 404.13, 404.91, "
            "404.93, 425.4, 425.5, 425.6, 425.7, 425.8, 425.9, 428",
            "icd10": "I09.9, I11.0, I13.0, I13.2, I25.5, I42.0, I42.5, I42.6, I42.7, I42.8, "
            "I42.9, I43, I50, P29.0",
            "other": "84114007, 42343007, 88805009, 316139, 319835",
            "named": "(heart|cardiac|ventricular) failure",
            "not_named": "without .*failure|" + NOT_YET,
        }
    ),
    "diabetes": Target(
        icd9=("250",),
        icd10=("E10", "E11", "E12", "E13", "E14"),
        other=(
            "73211009",
            "44054006",
            "46635009",
            "74627003",
            "201820",
            "201826",
            "201254",
            "442793",
        ),
        named="diabet",
        not_named="pre-?diab|non-?diab|insipidus|gestation|pregnan|" + NOT_YET,
        medications=False,  # some would give it away
    ),
}


def require_recognisable(records: Records, target: Target, task: str) -> None:
    """Stop where many patients with the disease would pass for patients without it."""
    codes, usual = target.judged(records), TARGETS.get(task)
    if not codes["matches"].any() and target != usual:
        raise Unsupported(f"No diagnosis matches. List this data's codes in `targets.{task}`.")
    unknown = codes.filter(pl.col("matches").is_null())
    own_list = target.other and target.other != (usual and usual.other)
    if (
        unknown.height >= MANY_CODES
        and unknown["len"].sum() > codes["len"].sum() / 10
        and not own_list
    ):
        raise Unsupported(
            "Many diagnoses are not ICD, and nothing says which of them are "
            f"{task.replace('_', ' ')}. Add OMOP's `concept` and `concept_ancestor`, give their "
            f"names in `code_names`, or list every code of the disease in `targets.{task}.other`."
        )


def onsets(records: Records, target: Target) -> pl.DataFrame:
    """`patient_id, onset, prevalent` for each patient who ever has the target.

    A code from a stay counts from the first day of its episode, or the rest of that episode
    would give the diagnosis away.
    """
    began = link_stays(records.admissions).select(
        "stay", began=pl.col("admitted").first().over("episode")
    )
    codes = target.judged(records).filter("matches")
    candidates = records.events.filter(pl.col("code").is_in(codes["code"].implode()))
    return (
        candidates.filter(look_up(candidates, codes, KEYS).is_not_null())
        .join(began, on="stay", how="left")
        .group_by("patient_id")
        .agg(FROM_UNKNOWN_DATE.any(), onset=pl.coalesce("began", "time").min().dt.date())
    )
