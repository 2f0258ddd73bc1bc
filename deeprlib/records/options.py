"""Settings that say how to read a user's files."""

import codecs
from datetime import date
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator


def split_list(value: Any) -> Any:
    """Command lines and papermill give a list as text, such as `a, b` or `[a, b]`."""
    if not isinstance(value, str):
        return value
    items = (item.strip(" '\"") for item in value.strip("[] ").split(","))
    return [item for item in items if item]


class ReadOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    encoding: str = Field("utf-8", description="Text encoding of CSV files, such as cp1252.")
    date_order: Literal["dmy", "mdy"] | None = Field(
        None, description="Order of day and month, where dates such as 03/04/2020 leave it open."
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

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            return codecs.lookup(name).name
        except LookupError:
            raise ValueError("not a known encoding; try utf-8, cp1252 or utf-16") from None
