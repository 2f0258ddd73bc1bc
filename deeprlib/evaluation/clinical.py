"""What acting on a model's risks would achieve, overall and for groups of patients."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from deeprlib.cohorts.folds import MIN_PATIENTS, rarer_outcome
from deeprlib.cohorts.onset import age_on
from deeprlib.evaluation.metrics import Estimate, rank_within
from deeprlib.evaluation.rates import rate
from deeprlib.records.options import plain_name

AGE_BANDS = {"under 45": 45, "45 to 64": 65, "65 to 79": 80, "80 or over": np.inf}
MOST_GROUPS = 12  # of one trait
FEWEST_BINS = 4  # a curve through fewer shows the bins, and not the model


def top_precision(
    rows: pl.DataFrame, risks: np.ndarray, shares: Sequence[float], min_patients: int
) -> list[Estimate | None]:
    """The outcome rate in each of the rising `shares` of the rows at highest risk.

    It is None where it, or its difference from the one before or from the whole, would describe
    fewer than `min_patients` with either outcome. Ties are broken at random. If `rows` name their
    `fold`, each fold gives that share of its own.
    """
    lottery = np.random.default_rng(0).random(len(risks))
    folds = rows["fold"].to_numpy() if "fold" in rows.columns else None
    ranked = rows[np.lexsort((lottery, -rank_within(risks, folds)))]
    rates, shown = [], 0
    for share in shares:
        top = round(share * len(risks))
        parts = ranked[shown:top], ranked[top:]
        safe = min(part.select(rarer_outcome()).item() for part in parts) >= min_patients
        rates.append(rate(ranked[:top]) if safe else None)
        shown = top if safe else shown
    return rates


def net_benefit(bins: pl.DataFrame, thresholds: np.ndarray) -> np.ndarray:
    """True alarms less weighted false ones, per row (Vickers and Elkin 2006).

    Whole `risk_bins` are flagged, those whose mean risk reaches the threshold.
    """
    flagged = bins["risk"].to_numpy() >= thresholds[:, None]
    alarms, hits = (flagged @ bins[name].to_numpy().astype(float) for name in ("rows", "positives"))
    return (hits - (alarms - hits) * thresholds / (1 - thresholds)) / int(bins["rows"].sum())


def subgroups(
    rows: pl.DataFrame, patients: pl.DataFrame, columns: Sequence[str], least: int = MIN_PATIENTS
) -> Iterator[tuple[str, dict[str, np.ndarray], bool]]:
    """For sex, age and each of `columns`: its groups' row numbers, and whether any is left out.

    A group needs `least` patients with each outcome. Dates never name a group.
    """
    table = rows.select("patient_id", "index_time", "label")
    known = table.join(patients, on="patient_id", how="left", maintain_order="left", suffix="_own")
    age = age_on(pl.col("index_time"))
    band = pl.coalesce(pl.when(age < top).then(pl.lit(name)) for name, top in AGE_BANDS.items())
    traits = known.select("sex", age=band.cast(pl.Enum(list(AGE_BANDS)))).to_dict()
    for name in set(map(plain_name, columns)) & set(patients.columns) - {"sex"}:
        if not patients[name].dtype.is_temporal():
            own = known[f"{name}_own" if name in ("index_time", "label") else name]
            traits[f"{name} (as given)" if name in traits else name] = own
    for trait in sorted(traits, key=lambda name: (name != "sex", name != "age", name)):
        if not traits[trait].count():
            continue
        groups = (
            table.with_columns(group=traits[trait], row=pl.row_index())
            .group_by("group")
            .agg("row", rarer=rarer_outcome())
        )
        large = groups.filter(pl.col("rarer") >= least)
        large = large.sort("rarer", "group", descending=True).head(MOST_GROUPS)
        members = {
            "not known" if group is None else str(group): np.array(numbers)
            for group, numbers, _ in large.sort("group", nulls_last=True).rows()
        }
        yield trait, members, large.height < groups.height


def risk_bins(
    labels: np.ndarray,
    risks: np.ndarray,
    patient_ids: pl.Series,
    bins: int = 40,
    folds: np.ndarray | None = None,
    least: int = MIN_PATIENTS,
) -> pl.DataFrame:
    """At most `bins` bins of falling risk, each with enough patients of both outcomes.

    Columns: `rows, positives, risk, observed`, and `recall, false_alarms, precision` for a
    threshold at the bin's lower edge. With `folds`, a bin takes the same share of each fold.
    """
    places = (rank_within(risks, folds) * bins).astype(int)
    table = pl.DataFrame({"bin": -places, "label": labels, "risk": risks, "id": patient_ids})
    merged, current = {}, 0
    with_outcome: set[str] = set()
    without: set[str] = set()
    for (number,), rows in table.sort("bin").group_by("bin", maintain_order=True):
        merged[number] = current
        with_outcome.update(rows.filter(label=1)["id"])
        without.update(rows.filter(label=0)["id"])
        if min(len(with_outcome), len(without)) >= least:
            current, with_outcome, without = current + 1, set(), set()
    last_full = max(current - 1, 0)
    rows_, positives = pl.col("rows"), pl.col("positives")
    return (
        table.group_by(pl.col("bin").replace_strict(merged).clip(upper_bound=last_full))
        .agg(rows=pl.len(), positives=pl.col("label").cast(pl.Int64).sum(), risk=pl.mean("risk"))
        .sort("bin")
        .with_columns(
            observed=positives / rows_,
            recall=positives.cum_sum() / positives.sum(),
            false_alarms=(rows_ - positives).cum_sum() / (rows_ - positives).sum(),
            precision=positives.cum_sum() / rows_.cum_sum(),
        )
    )
