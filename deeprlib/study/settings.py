"""One settings model for the YAML file, `--set` and the notebooks' parameters."""

from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal, get_origin

import yaml
from pydantic import Field, ValidationError, ValidationInfo, field_validator

from deeprlib.errors import UserError
from deeprlib.records.options import ReadOptions


class Settings(ReadOptions):
    data: Path | None = Field(
        None, description="Folder of records. Without it, they are simulated."
    )
    seed: int = Field(0, ge=0, lt=2**31, description="Seed of every random choice.")
    size: Literal["small", "default", "paper"] = Field(
        "default", description="Simulated patients, seeds and grid points."
    )
    design: Literal["prospective", "paper"] = Field(
        "prospective", description="The design that `deepr cohort` writes. The book has both."
    )
    order: Literal["shuffled", "coded"] = Field(
        "shuffled", description="Order of the codes within an admission."
    )
    min_count: int | None = Field(
        None,
        ge=1,
        description="Rarer readmission words become RAREWORD. By default 5 to 100, by corpus size.",
    )
    patients: int | None = Field(
        None, ge=1, le=5_000_000, description="Simulated patients, in place of what `size` gives."
    )
    signal: Literal["realistic", "planted", "none"] = Field(
        "realistic", description="The simulator's setting. `planted` and `none` are for tests."
    )

    @field_validator("*", mode="before")
    @classmethod
    def _from_text(cls, value: Any, info: ValidationInfo) -> Any:
        """Command lines and papermill give empty values and lists as text."""
        if not isinstance(value, str):
            return value
        field = cls.model_fields[str(info.field_name)]
        if get_origin(field.annotation) is tuple:
            items = (item.strip(" '\"") for item in value.strip("[] ").split(","))
            return [item for item in items if item]
        if field.default is None and value in ("", "null", "None") and info.field_name != "data":
            return None
        return value

    @field_validator("data", mode="before")
    @classmethod
    def _named_folder(cls, value: Any) -> Any:
        if value == "":  # an unset shell variable must not mean this folder, nor the simulator
            raise ValueError("the path is empty")
        return value


def load_settings(
    config: str | Path | None = None, overrides: Mapping[str, Any] | None = None
) -> Settings:
    """Defaults, then the YAML file `config`, then those `overrides` that are not None."""
    values = _read_yaml(Path(config)) if config else {}
    values |= {key: value for key, value in (overrides or {}).items() if value is not None}
    for key in values:
        if key not in Settings.model_fields:
            nearest = get_close_matches(key.lower(), Settings.model_fields, 1, 0)[0]
            raise UserError(f"There is no setting named {key!r}. Did you mean {nearest!r}?")
    try:
        return Settings(**values)
    except ValidationError as error:
        problem = error.errors()[0]
        hint = " With papermill, pass text with -r, not -p." * problem["type"].endswith("_type")
        raise UserError(
            f"Setting {problem['loc'][0]} cannot be {problem['input']!r}: {problem['msg']}.{hint}"
        ) from None


def _read_yaml(path: Path) -> dict[str, Any]:
    try:
        # The base loader keeps every value as text, so that a code such as 042 survives.
        values = yaml.load(path.read_bytes(), yaml.BaseLoader) or {}
    except (OSError, yaml.YAMLError) as error:
        raise UserError(f"The settings file {path} cannot be read: {error}") from None
    if not isinstance(values, dict):
        raise UserError(f"{path} must hold lines such as `seed: 1`.")
    for key, value in values.items():
        field = Settings.model_fields.get(key)
        if field and field.annotation == Path | None and isinstance(value, str):
            named = value not in ("", "null", "~")
            values[key] = path.parent / Path(value).expanduser() if named else None
    return values
