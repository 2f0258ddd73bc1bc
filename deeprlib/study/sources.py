"""The kinds of record that a model learned from, which new records must match.

A model takes missing drugs or visits for good health, and a kind that it never saw for a flood of
rare codes. Either can move every risk.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from deeprlib.errors import UserError
from deeprlib.records.tables import Records
from deeprlib.sentences.sequencing import Sequencing
from deeprlib.study.saved import Card, SavedModel

KINDS = {"diagnoses": "diagnosis", "procedures": "procedure", "drugs": "medication"}
VISITS, STAYS = "visits outside hospital", "hospital stays"
NOTICEABLE = 0.05  # mean change in risk, as a share of the mean risk
SURELY_MISSING = 20  # patients expected to have a source; a handful may truly have had none


def source_shares(
    records: Records, sequencing: Sequencing, patient_ids: pl.Series
) -> dict[str, float]:
    """For each source that `sequencing` reads, the share of these patients who have any."""
    patients = patient_ids.unique()

    def share(name: str) -> float:
        owners = _owners(records, sequencing, name).unique()
        return int(patients.is_in(owners.implode()).sum()) / len(patients)

    return {name: share(name) for name in _events_of(sequencing)}


def needed_sources(saved: SavedModel, records: Records, rows: pl.DataFrame) -> tuple[str, ...]:
    """The sources without which the risks of these cohort rows would change noticeably."""
    sequencing = saved.card.sequencing
    whole = saved.risks(sequencing.sentences(records, rows))

    def change(name: str) -> float:
        risks = saved.risks(sequencing.sentences(_without(records, sequencing, name), rows))
        return np.abs(risks - whole).mean() / whole.mean()

    sources = saved.card.sources.items()
    return tuple(name for name, share in sources if share and change(name) >= NOTICEABLE)


def refuse_missing_sources(card: Card, records: Records, patients: int) -> None:
    for name in card.needs:
        missing = _owners(records, card.sequencing, name).is_empty()
        if missing and card.sources[name] * patients >= SURELY_MISSING:
            raise UserError(
                f"The model relies on {name}, which {card.sources[name]:.0%} of its training "
                f"patients had. These records have none, so the risks would be wrong. Add the "
                f"{name}, or train on records without them."
            )


def without_new_sources(card: Card, records: Records) -> tuple[Records, dict[str, int]]:
    """The records less any source that no training patient had, and the rows left out of each."""
    left_out = {}
    for name, share in card.sources.items():
        if not share and (rows := len(_owners(records, card.sequencing, name))):
            records, left_out[name] = _without(records, card.sequencing, name), rows
    return records, left_out


def _without(records: Records, sequencing: Sequencing, name: str) -> Records:
    stays = records.admissions.clear() if name == STAYS else records.admissions
    events = records.events.filter(~_events_of(sequencing)[name])
    return replace(records, events=events, admissions=stays)


def _events_of(sequencing: Sequencing) -> dict[str, pl.Expr]:
    kind, in_stay = pl.col("kind"), pl.col("stay").is_not_null()
    coded = pl.col("code").is_not_null() & pl.col("time").is_not_null()
    if sequencing.style == "deepr":
        return {
            name: coded & in_stay & (kind == KINDS[name]) for name in ("diagnoses", "procedures")
        }
    sources = {name: coded & (kind == of) for name, of in KINDS.items() if of in sequencing.kinds}
    if sequencing.style == "care":
        visit = ~in_stay & (kind != "medication") & ~pl.col("prevalent")
        sources |= {VISITS: visit, STAYS: in_stay}
    return sources


def _owners(records: Records, sequencing: Sequencing, name: str) -> pl.Series:
    """The patient of each row of a source."""
    if name == STAYS:
        return records.admissions["patient_id"]
    rows = _events_of(sequencing)[name]
    return records.events.select(pl.col("patient_id").filter(rows)).to_series()
