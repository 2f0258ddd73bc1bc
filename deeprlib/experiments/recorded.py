"""Results that are data here: ours on the public data sets, and the papers' own."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import polars as pl

from deeprlib.evaluation.metrics import Estimate
from deeprlib.paths import DATA
from deeprlib.study.comparison import BAGS_OF_WORDS
from deeprlib.study.output import replacing, write_csv

LATER_PANELS = "MEPS readmission, later panels"
MEAN_OF_DISEASES = "MEPS, mean of the diseases"
ORDER = "Simulated, order matters"
NOISE = "Simulated readmission, no signal"
TABLE_ONE, CHES_TABLES, NEIGHBOURS = "Table I", "Che's tables", "neighbours"  # as a `design`
PRETRAINING, SUCCESSORS = "pre-training", "successors"
UNSEEN_YEARS = "pre-training, later panels"  # on which its settings were not tuned
MOTIFS = "public_motifs.csv"
SEEDS = 5
TITLES = {"accuracy": "accuracy", "auroc": "AUROC", "auprc": "AUPRC", "max_f1": "max F1"}


def at_holdoff(design: str, days: int) -> str:
    """The `design` of a row from the study of many diseases."""
    return f"{design}, hold-off {days}"


def row_name(key: tuple[str, str]) -> str:
    """The `model` of a row from one of the papers' tables, which have several variants of each."""
    return ": ".join(key)


@dataclass(frozen=True)
class Record:
    """Means over seeds. A row whose `minus` names a model holds the paired difference from it."""

    results: pl.DataFrame  # study, design, model, minus, metric, value, low, high, n_*
    about: dict[str, Any]  # settings, versions and input row counts

    @classmethod
    def read(cls, folder: Path = DATA / "results") -> Self:
        about = json.loads((folder / "public.json").read_bytes())
        return cls(pl.read_csv(folder / "public.csv"), about)

    def write(self, folder: Path) -> None:
        write_csv(self.results, folder / "public.csv")
        with replacing(folder / "public.json") as partial:
            partial.write_text(json.dumps(self.about, indent=1) + "\n")

    def updated(self, newer: Record) -> Record:
        """With `newer` in place of the studies that it has computed again."""
        kept = self.results.join(newer.results, ["study", "design"], "anti", maintain_order="left")
        results = pl.concat([kept, newer.results], how="vertical_relaxed")
        return Record(results, self.about | newer.about)

    def studies(self, design: str = "prospective") -> list[str]:
        """Those of a public data set as a whole."""
        names = self.results.filter(design=design)["study"].unique(maintain_order=True)
        return [name for name in names if name not in (LATER_PANELS, NOISE, MEAN_OF_DISEASES)]

    def diseases(self, design: str = "prospective", days: int = 0) -> list[str]:
        """Those of the study of many diseases that have results at this hold-off."""
        return self.studies(at_holdoff(design, days))

    @property
    def averaged(self) -> int:
        """How many diseases are in their mean: those with results at every hold-off."""
        return int(self.estimates(MEAN_OF_DISEASES, at_holdoff("paper", 0), "count")["diseases"][0])

    def designs(self, study: str, kind: str) -> dict[str, str]:
        """For a `kind` such as "step" or "group": each one's name, and the `design` of its rows."""
        found = self.results.filter(study=study)["design"].unique(maintain_order=True)
        return {d.removeprefix(f"{kind}: "): d for d in found if d.startswith(f"{kind}: ")}

    def estimates(
        self,
        study: str,
        design: str = "prospective",
        metric: str = "auroc",
        minus: str | None = None,
    ) -> dict[str, Estimate]:
        """By model."""
        rows = self.results.filter(
            pl.col("minus").eq_missing(minus), study=study, design=design, metric=metric
        )
        return {m: Estimate(*rest) for m, *rest in rows.select("model", *Estimate._fields).rows()}

    def frame(self, study: str, kind: str) -> pl.DataFrame:
        """The AUROC of each model in each of the `designs` of that `kind`, named in a column."""
        rows = self.results.filter(pl.col("minus").is_null(), study=study, metric="auroc")
        name = pl.col("design").str.extract(f"^{kind}: (.*)").alias(kind)
        return rows.select(name, "model", *Estimate._fields).drop_nulls(kind)

    def better_bag(self, study: str, design: str = "prospective") -> str:
        """The bag of words with the higher AUROC."""
        return max(BAGS_OF_WORDS, key=self.estimates(study, design).__getitem__)

    def lead(
        self, study: str, design: str = "prospective", model: str = "cnn", over: str | None = None
    ) -> Estimate:
        """In AUROC, by default over the better bag of words."""
        return self.estimates(study, design, minus=over or self.better_bag(study, design))[model]

    def size(self, study: str, design: str = "prospective") -> tuple[int, int]:
        """The rows that a seed tests, and how many had the outcome."""
        return self.results.filter(study=study, design=design).select("n_test", "n_positive").row(0)


def recorded_motifs() -> pl.DataFrame:
    return pl.read_csv(DATA / "results" / MOTIFS)


def published(table: str) -> pl.DataFrame:
    return pl.read_csv(DATA / "published" / f"{table}.csv")
