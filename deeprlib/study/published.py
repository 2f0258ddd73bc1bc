"""The papers' own figures, which are data here and never results."""

from typing import Any

import polars as pl

from deeprlib.evaluation.metrics import Scores
from deeprlib.paths import DATA

TITLES = {"accuracy": "accuracy", "auroc": "AUROC", "auprc": "AUPRC", "max_f1": "max F1"}


def published(table: str) -> pl.DataFrame:
    return pl.read_csv(DATA / "published" / f"{table}.csv")


def beside(theirs: dict[str, Any], ours: Scores) -> dict[str, Any]:
    """Table cells for each metric in a published row: ours, then the paper's."""
    cells: dict[str, Any] = {}
    for metric, title in TITLES.items():
        if metric in theirs:
            cells |= {title: ours[metric], f"paper's {title}": theirs[metric]}
    return cells
