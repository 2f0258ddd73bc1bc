"""A study: the settings, data, cache and output folder that a chapter works with."""

import os
import pickle
import re
import shutil
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, NamedTuple

import polars as pl

from deeprlib.errors import UserError
from deeprlib.evaluation.privacy import Privacy
from deeprlib.explain.names import Names
from deeprlib.paths import DATA
from deeprlib.records.clean import make_records
from deeprlib.records.readers import read_records
from deeprlib.records.simulator import Simulation, simulate
from deeprlib.records.tables import Records
from deeprlib.study.cache import Cache, content_digest
from deeprlib.study.output import private_folder, write_csv
from deeprlib.study.settings import Settings, load_settings
from deeprlib.study.sizes import SIZES

if TYPE_CHECKING:
    from deeprlib.study.comparison import Comparison

RECORDS_READ = "DEEPR_RECORDS_READ"  # where the book's runner has left the records for its chapters
INJECTED_CELL = "# Parameters\n"  # how papermill begins it


class Simulated(NamedTuple):
    """A `Simulation` whose tables have been read."""

    records: Records
    truth: pl.DataFrame
    motifs: tuple[tuple[str, ...], ...]


class Study:
    """Everything it writes goes under `private/` in `root`, by default the working folder."""

    def __init__(
        self,
        chapter: str,
        settings: Settings,
        records: Records | None = None,
        root: Path | None = None,
    ) -> None:
        if not re.fullmatch(r"\w[\w -]*", chapter):  # it names a folder that gets emptied
            raise UserError(
                f"A study's name is a plain word, not {chapter!r}. Give a path as data=."
            )
        if records:
            self._own_records = records
        self.chapter, self.settings = chapter, settings
        self.seed = settings.seed
        self.size = SIZES[settings.size]
        self.privacy = Privacy(simulated=settings.data is None)
        private = private_folder(root or Path.cwd())
        self.cache = Cache(private / "cache", settings.cluster)
        self.folder = private / "chapters" / chapter
        self._simulations: dict[str, Simulated] = {}
        self._reported: list[pl.DataFrame] = []

    def __repr__(self) -> str:
        return "<Study>"

    def simulating(self, **changes: Any) -> Study:
        """A study of simulated patients, whatever this one's data, that shares its cache."""
        return self._sibling(data=None, **changes)

    def reading(self, data: Path, records: Records | None = None, **changes: Any) -> Study:
        """The same, of the folder `data`, or of `records` that were read from it."""
        return self._sibling(records, data=data, **changes)

    def changed(self, **changes: Any) -> Study:
        """The same records under other settings, which must not be those of reading."""
        return Study(self.chapter, self.settings.model_copy(update=changes), self._own_records)

    def _sibling(self, records: Records | None = None, **changes: Any) -> Study:
        usual = self.settings.model_dump(include={"seed", "size", "cluster", "backend", "network"})
        return Study(self.chapter, Settings(**usual | changes), records)

    def records(self, profile: str = "hospital") -> Records:
        """The user's records or, without any, those of the simulator's `profile`."""
        return self._own_records or self.simulation(profile).records

    @cached_property
    def _own_records(self) -> Records | None:
        return read_records(self.settings.data, self.settings) if self.settings.data else None

    @cached_property
    def names(self) -> Names:
        """Words in plain language, by the names that the user's records give where they do."""
        return Names.of(self._own_records.names.iter_rows() if self._own_records else ())

    def simulation(self, profile: str) -> Simulated:
        if profile not in self._simulations:
            patients = self.settings.patients or self.size.simulated_patients[profile]
            world = profile, patients, self.seed, self.settings.signal
            self._simulations[profile] = self.cache.call(_simulated, world, content_digest([DATA]))
        return self._simulations[profile]

    def report(self, *comparisons: Comparison) -> None:
        """Add the comparisons' metrics to `metrics.csv`. Keep predictions and exact sizes."""
        for comparison in comparisons:
            self._reported.append(comparison.metrics())
            cohort = comparison.cohort
            name = f"{len(self._reported):02}_{cohort.task}_{cohort.design}.csv"
            write_csv(comparison.predictions(), self.folder / "predictions" / name)
        exact = pl.concat(self._reported)
        write_csv(exact, self.folder / "exact_metrics.csv")
        write_csv(self.privacy.metrics(exact), self.folder / "results" / "metrics.csv")


def simulated_records(simulation: Simulation, profile: str) -> Records:
    tables = simulation.events, simulation.admissions, simulation.patients
    return make_records(*tables, source=f"the simulator's {profile} profile")


def _simulated(world: tuple[str, int, int, str], _tables: str) -> Simulated:
    """A digest of the simulator's `_tables` is an argument, so that it is in the cache's key."""
    made = simulate(*world)
    return Simulated(simulated_records(made, world[0]), made.truth, made.motifs)


def example_records() -> Records:
    """Four made-up patients, for working by hand."""
    return read_records(DATA / "example")


def open_study(chapter: str, **parameters: Any) -> Study:
    """The study for a notebook's parameters cell, where None is "as in `config`, or default"."""
    parameters = _typed_parameters() | {k: v for k, v in parameters.items() if v is not None}
    settings, records = load_settings(parameters.pop("config", None), parameters), None
    if settings.data and (path := os.environ.get(RECORDS_READ)):
        records = pickle.loads(Path(path).read_bytes())
    study = Study(chapter, settings, records)
    shutil.rmtree(study.folder, ignore_errors=True)
    return study


def _typed_parameters() -> dict[str, Any]:
    """All that the parameters cell and papermill's set, so that any setting works there.

    The cells are run again, since a later cell may have reused a name.
    """
    from IPython import get_ipython

    shell = get_ipython()
    namespace = shell.user_ns if shell else {"In": []}
    typed: dict[str, Any] = {}
    for cell in namespace["In"]:
        if cell.startswith(INJECTED_CELL):
            exec(cell, dict(namespace), typed)
        elif re.search(r"^config *=", cell, re.MULTILINE) and "open_study" not in cell:
            exec(cell, dict(namespace), typed := {})
    if isinstance(typed.get("network"), SimpleNamespace):
        typed["network"] = vars(typed["network"])
    return {name: value for name, value in typed.items() if name != "SimpleNamespace"}
