"""The public data sets behind the record, each read when it is first needed."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from deeprlib.errors import UserError
from deeprlib.paths import DATA
from deeprlib.records.files import data_files
from deeprlib.records.readers import read_records
from deeprlib.sentences import uci
from deeprlib.study.session import Study
from deeprlib.study.settings import Settings, load_settings

SETTINGS: dict[str, dict[str, Any]] = {
    "meps": {"min_events": 10},
    "uci-diabetes-130": {},
    "de-synpuf": {"data_end": "2009-12-31"},  # claims thin out in 2010
}
CHILE = "chile-grd"  # optional, since `deepr fetch` cannot get it
# The events, conditions and people of 2005 to 2012. Later stays have no days.
WITH_DAYS = (
    r"h((94|102|110|118|126|135|144|152)[d-g]"
    r"|9[67]|10[45]|11[23]|12[01]|12[89]|13[78]|14[67]|15[45])\."
)


@dataclass
class PublicData:
    study: Study
    folder: Path

    def __post_init__(self) -> None:
        if missing := [name for name in SETTINGS if not (self.folder / name).is_dir()]:
            raise UserError(
                f"{self.folder} has no folder named {missing[0]}. `deepr fetch all` makes it."
            )

    @cached_property
    def meps(self) -> Study:
        return self._meps_files("h")

    @cached_property
    def early_meps(self) -> Study:
        return self._meps_files(WITH_DAYS)

    @cached_property
    def synpuf(self) -> Study:
        return self.study.reading(self.folder / "de-synpuf", **SETTINGS["de-synpuf"])

    @cached_property
    def chile(self) -> Study | None:
        if not (self.folder / CHILE).is_dir():
            return None
        column_map = load_settings(DATA / "column_maps" / "chile_grd.yml")
        return self.study.reading(self.folder / CHILE, **column_map.model_dump(exclude_unset=True))

    @cached_property
    def uci_stays(self) -> pl.DataFrame:
        files = sorted((self.folder / "uci-diabetes-130").glob("diabetic_data.csv*"))
        if not files:
            raise UserError(f"{self.folder / 'uci-diabetes-130'} has no diabetic_data.csv.")
        return uci.read_stays(files[0])

    def hospitals(self) -> dict[str, Study]:
        """The real records on which Deepr's whole study can be run, by the name of that study."""
        found = {"MEPS readmission": self.early_meps, "Chile readmission": self.chile}
        return {name: study for name, study in found.items() if study}

    def inventory(self) -> dict[str, Any]:
        """The rows and the files of every set."""
        read = {"meps": self.meps, "meps, to 2012": self.early_meps, "de-synpuf": self.synpuf}
        records = {name: one.records() for name, one in (read | {CHILE: self.chile}).items() if one}
        tables, stays = ("patients", "admissions", "events"), self.uci_stays
        rows = {name: {t: getattr(one, t).height for t in tables} for name, one in records.items()}
        uci_rows = {"patients": stays["patient_id"].n_unique(), "admissions": len(stays)}
        files = {
            name: sorted({file for names in one.files.values() for file in names.split(", ")})
            for name, one in records.items()
        }
        return {
            "rows": rows | {"uci-diabetes-130": uci_rows},
            "files": files | {"uci-diabetes-130": ["diabetic_data.csv"]},
        }

    def _meps_files(self, names: str) -> Study:
        """Those that `names` matches, in `meps` and in any folder such as `meps-more`."""
        files = [path for one in self.folder.glob("meps*") for path in data_files(one)]
        with TemporaryDirectory() as links:
            for path in files:
                if re.match(names, path.name.lower()):
                    Path(links, path.name).symlink_to(path.resolve())
            records = read_records(links, Settings(**SETTINGS["meps"]))
            read = {path.name: path.name for path in sorted(Path(links).iterdir())}
        records = replace(records, files=read)
        return self.study.reading(self.folder / "meps", records, **SETTINGS["meps"])
