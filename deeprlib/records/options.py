"""Settings that say how to read a user's files."""

import codecs
import re
from datetime import date
from pathlib import Path
from typing import Any, Literal, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator


def plain_name(name: str) -> str:
    """`" Patient ID"` and `"patient_id"` name the same column."""
    return re.sub(r"[\W_]+", "_", name).strip("_").lower()


def split_list(value: Any) -> Any:
    """Command lines and papermill give a list as text, such as `a, b` or `[a, b]`."""
    if not isinstance(value, str):
        return value
    items = (item.strip(" '\"") for item in value.strip("[] ").split(","))
    return [item for item in items if item]


class ColumnMap(BaseModel):
    """Which column holds what, in an export with one row an admission.

    Code columns are names, ranges (`dx1..dx30`) or patterns in which `*` is a number (`dx*`).
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    file: str | None = None
    patient_id: str
    admission_id: str | None = None
    admitted: str
    discharged: str
    admitted_time: str | None = None
    discharged_time: str | None = None
    diagnoses: tuple[str, ...] = Field(min_length=1)
    procedures: tuple[str, ...] = ()
    medications: tuple[str, ...] = ()
    rank: str | None = None
    system: str | None = None
    diagnosis_system: str | None = None
    procedure_system: str | None = None
    medication_system: str | None = None
    unplanned: str | None = None
    unplanned_values: tuple[str, ...] = ()
    planned_values: tuple[str, ...] = ()
    transfer: str | None = None
    transfer_values: tuple[str, ...] = ()
    transfer_out: str | None = None
    transfer_out_values: tuple[str, ...] = ()
    died: str | None = None
    died_values: tuple[str, ...] = ()
    birth: str | None = None
    age: str | None = None
    sex: str | None = None
    female_values: tuple[str, ...] = ()
    male_values: tuple[str, ...] = ()
    death: str | None = None

    @field_validator("*", mode="before")
    @classmethod
    def _from_text(cls, value: Any, info: ValidationInfo) -> Any:
        if get_origin(cls.model_fields[str(info.field_name)].annotation) is tuple:
            return split_list(value)
        return None if value in ("", "null") else value

    @field_validator("*")
    @classmethod
    def _of_a_column(cls, values: Any, info: ValidationInfo) -> Any:
        stem, listed, _ = str(info.field_name).partition("_values")
        key = {"planned": "unplanned", "female": "sex", "male": "sex"}.get(stem, stem)
        if listed and values and not info.data.get(key):
            raise ValueError(f"name the column that holds them in columns.{key}")
        return values


class ReadOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    encoding: str = Field("utf-8", description="Text encoding of CSV files, such as cp1252.")
    date_order: Literal["dmy", "mdy"] | None = Field(
        None, description="Order of day and month, where dates such as 03/04/2020 leave it open."
    )
    date_origin: Literal["excel", "sas", "unix"] | None = Field(
        None, description="The program whose day numbers stand for dates. Stata's are SAS's."
    )
    code_system: str | None = Field(
        None, description="System of codes that name none: icd9, icd10 or any other name."
    )
    restore_zeros: bool = Field(
        False, description="Pad dotted ICD-9 diagnoses that lost leading zeros: 38.9 is 038.9."
    )
    data_end: date | None = Field(
        None, description="Last day that the records cover, for patients with no `observed_to`."
    )
    shifted_dates: bool = Field(
        False, description="Each patient's dates are shifted, so the data has no common end."
    )
    subgroups: tuple[str, ...] = Field((), description="Further columns of `patients` to read.")
    features: tuple[str, ...] = Field(
        (),
        description="Further columns of the stay or the patient, for Deepr+. See below.",
    )
    columns: ColumnMap | None = Field(
        None, description="Column map for an export with one row an admission."
    )
    code_names: Path | None = Field(None, description="Table of your own names for codes.")
    code_groups: Path | None = Field(
        None, description="Table that puts codes into groups, in place of cutting them."
    )
    medications: bool = Field(True, description="Read drugs, which the onset study and Deepr+ use.")
    observation_stays: Literal["unplanned", "planned", "dropped"] = Field(
        "unplanned", description="What MIMIC-IV's four types of observation stay count as."
    )
    unplanned_types: tuple[str, ...] = Field(
        (), description="MIMIC admission types to count as unplanned, over the usual ones."
    )
    planned_types: tuple[str, ...] = Field(
        (), description="MIMIC admission types to count as planned, over the usual ones."
    )
    inpatient_concepts: tuple[int, ...] = Field(
        (), description="OMOP visit concepts that are hospital stays, in place of the usual ones."
    )
    unplanned_concepts: tuple[int, ...] = Field(
        (), description="OMOP visit concepts of unplanned stays, in place of the usual proxy."
    )
    admission_codes: tuple[str, ...] = Field(
        (), description="MEDS codes that open a hospital stay, in place of the usual ones."
    )
    discharge_codes: tuple[str, ...] = Field(
        ("HOSPITAL_DISCHARGE",), description="MEDS codes that close a hospital stay."
    )
    unplanned_codes: tuple[str, ...] = Field(
        (), description="MEDS codes that open an unplanned stay, in place of the usual rule."
    )
    diagnosis_codes: tuple[str, ...] = Field(
        ("DIAGNOSIS",), description="What comes before the diagnosis in a MEDS code."
    )
    procedure_codes: tuple[str, ...] = Field(
        ("PROCEDURE//ICD",), description="What comes before the procedure in a MEDS code."
    )
    medication_codes: tuple[str, ...] = Field(
        ("MEDICATION//START",), description="What comes before the drug in a MEDS code."
    )

    @property
    def feature_columns(self) -> list[str]:
        return list(dict.fromkeys(map(plain_name, self.features)))

    @property
    def patient_columns(self) -> list[str]:
        """For a format whose features can only be the patient's."""
        return list(dict.fromkeys(map(plain_name, (*self.subgroups, *self.features))))

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            "".encode(name)  # `codecs` also knows some that are not of text, such as hex
            return codecs.lookup(name).name
        except LookupError:
            raise ValueError("not a known encoding; try utf-8, cp1252 or utf-16") from None
