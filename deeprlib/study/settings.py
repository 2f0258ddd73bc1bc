"""One settings model for the YAML file, `--set` and the notebooks' parameters."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, get_origin, get_type_hints

import yaml
from pydantic import (
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    field_validator,
)

from deeprlib.cohorts.labelled import OWN_OUTCOME
from deeprlib.cohorts.onset import OnsetRules
from deeprlib.cohorts.readmission import READMISSION_DAYS
from deeprlib.cohorts.targets import TARGETS, Target
from deeprlib.errors import UserError, no_such
from deeprlib.records.options import ReadOptions, split_list


class Settings(ReadOptions):
    model_config = ConfigDict(ser_json_inf_nan="strings")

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
    backend: Literal["fast", "keras"] = Field(
        "fast", description="What trains the networks. Keras uses a GPU, if there is one."
    )
    network: dict[str, Any] = Field(
        {}, description="Options for every network, such as `network.filters`. See below."
    )
    targets: dict[str, Target] = Field(
        TARGETS, description="The diseases of the onset study, and their codes. See below."
    )
    data_name: str = Field("", description="What the summary calls the data, such as a hospital.")
    readmission_days: int = Field(
        READMISSION_DAYS,
        ge=1,
        le=36_500,
        description="Days after a discharge in which a return counts.",
    )
    outcome_days: int | None = Field(
        None,
        ge=1,
        le=36_500,
        description="Days for which a risk of `own_outcome` stands. By default `readmission_days`.",
    )
    holdoff_days: int = Field(
        0, ge=0, le=36_500, description="Days between the end of the input and the earliest onset."
    )
    min_events: int | None = Field(
        None,
        ge=1,
        le=250,
        description="Fewest events in an onset input. By default 50, but 10 at the simulator's "
        "landmark.",
    )
    landmark_days: int = Field(
        365, ge=1, le=36_500, description="Days from the start of observation to the landmark."
    )
    window_days: int = Field(
        365, ge=1, le=36_500, description="Days after the hold-off in which onset counts."
    )
    labels: Path | None = Field(
        None, description="MEDS label table of an outcome of your own, the task `own_outcome`."
    )
    public_data: Path | None = Field(
        None, description="Folder of the public data sets, to recompute that chapter's results."
    )
    cluster: str | None = Field(
        None, description="Address of a Dask scheduler to run the fits. Patients' data goes to it."
    )
    queries: tuple[str, ...] = Field(
        (), description="Further codes whose nearest neighbours the book lists."
    )
    motif_chapters: tuple[str, ...] = Field(
        ("Endocrine", "Circulatory", "Pregnancy"),
        description="ICD chapters whose motifs the book lists, by the start of their names.",
    )
    patients: int | None = Field(
        None, ge=1, le=5_000_000, description="Simulated patients, in place of what `size` gives."
    )
    signal: Literal["realistic", "planted", "none"] = Field(
        "realistic", description="The simulator's setting. `planted` and `none` are for tests."
    )

    @property
    def inputs(self) -> dict[str, Path]:
        """The files and folders that the settings name."""
        return {key: value for key, value in self if isinstance(value, Path)}

    def onset_rules(self, disease: str, design: str) -> OnsetRules:
        if disease not in self.targets:
            raise UserError(no_such("task", disease, ["readmission", *self.targets, OWN_OUTCOME]))
        usual = 10 if self.data is None and design == "prospective" else 50
        days = self.landmark_days, self.window_days
        return OnsetRules(self.targets[disease], self.holdoff_days, self.min_events or usual, *days)

    @field_validator("targets", mode="before")
    @classmethod
    def _over_the_usual_targets(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        targets: dict[str, Any] = {name: target.model_dump() for name, target in TARGETS.items()}
        for name, target in given.items():
            if not re.fullmatch(r"[a-z][a-z0-9_]*", name) or name in ("readmission", OWN_OUTCOME):
                raise ValueError("name each disease in lower-case letters and underscores")
            targets[name] = targets.get(name, {}) | target if isinstance(target, dict) else target
        return targets

    @field_validator("network")
    @classmethod
    def _network_options(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Text becomes the type that the classifier declares, and is checked before any fit."""
        if not given:
            return given
        from deeprlib.models.classifier import DeeprClassifier  # slow to import

        types, options = get_type_hints(DeeprClassifier.__init__), {}
        for name, value in given.items():
            if name in ("vocabulary", "pretrained", "forecasts"):
                raise ValueError(f"{name} is learned from the training patients, so is no setting")
            if name not in types or name == "return":
                raise ValueError(no_such("option", name, types))
            if name in ("widths", "half_lives") and not isinstance(value, list | tuple | None):
                value = split_list(str(value).strip("()"))
            empty = value in ("", "null", "None", ["null"], ["None"])
            options[name] = TypeAdapter(types[name]).validate_python(None if empty else value)
        DeeprClassifier(**options).check_options()
        return options

    @field_validator("*", mode="before")
    @classmethod
    def _from_text(cls, value: Any, info: ValidationInfo) -> Any:
        """Command lines and papermill give empty values and lists as text."""
        if not isinstance(value, str):
            return value
        field = cls.model_fields[str(info.field_name)]
        if get_origin(field.annotation) is tuple:
            return split_list(value)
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
    for key, value in (overrides or {}).items():
        if value is not None:
            _assign(values, key.split("."), value)
    for key in values:
        if key not in Settings.model_fields:
            raise UserError(no_such("setting", key, Settings.model_fields))
    try:
        return Settings(**values)
    except ValidationError as error:
        problem = error.errors()[0]
        hint = " With papermill, pass text with -r, not -p." * problem["type"].endswith("_type")
        key = ".".join(map(str, problem["loc"]))
        raise UserError(
            f"Setting {key} cannot be {problem['input']!r}: {problem['msg']}.{hint}"
        ) from None


def _assign(values: dict[str, Any], keys: list[str], value: Any) -> None:
    """Set a nested key, as in `targets.copd.icd10`."""
    for key in keys[:-1]:
        if not isinstance(values.get(key), dict):
            values[key] = {}
        values = values[key]
    if keys == ["network"] and isinstance(value, dict):  # a notebook's options join the file's
        value = (values.get("network") or {}) | value
    values[keys[-1]] = value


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
            if value not in ("", "null", "~"):
                values[key] = path.parent / Path(value).expanduser()
            elif value:  # an empty value is left for the validators, which refuse it for `data`
                values[key] = None
    return values
