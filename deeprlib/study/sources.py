"""The kinds of record that a model learned from, which new records must match.

A model takes missing drugs or visits for good health, and a kind that it never saw for a flood of
rare codes. Either would move every risk.
"""

from dataclasses import replace

import polars as pl

from deeprlib.errors import UserError
from deeprlib.records.tables import Records
from deeprlib.sentences.sequencing import Sequencing

KINDS = {"diagnoses": "diagnosis", "procedures": "procedure", "drugs": "medication"}
VISITS, STAYS = "visits outside hospital", "hospital stays"
SURELY_MISSING = 20  # patients expected to have a source; a handful may truly have had none


def source_shares(
    records: Records, sequencing: Sequencing, patient_ids: pl.Series
) -> dict[str, float]:
    """For each source that `sequencing` reads, the share of these patients who have any."""
    patients = patient_ids.unique()
    return {
        name: int(patients.is_in(owners.unique().implode()).sum()) / len(patients)
        for name, owners in _owners(records, sequencing).items()
    }


def refuse_missing_sources(
    records: Records, sequencing: Sequencing, shares: dict[str, float], patients: int
) -> None:
    for name, owners in _owners(records, sequencing).items():
        if owners.is_empty() and shares[name] * patients >= SURELY_MISSING:
            raise UserError(
                f"The model reads {name}, which {shares[name]:.0%} of its training patients had. "
                f"These records have none, so every risk would be wrong. Add the {name}, or train "
                "on records without them."
            )


def without_new_sources(
    records: Records, sequencing: Sequencing, shares: dict[str, float]
) -> tuple[Records, dict[str, int]]:
    """The records less any source that no training patient had, and the rows left out of each."""
    left_out = {}
    for name in (name for name, share in shares.items() if not share):
        if rows := len(_owners(records, sequencing)[name]):
            left_out[name] = rows
            stays = records.admissions.clear() if name == STAYS else records.admissions
            events = records.events.filter(~_events_of(sequencing)[name])
            records = replace(records, events=events, admissions=stays)
    return records, left_out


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


def _owners(records: Records, sequencing: Sequencing) -> dict[str, pl.Series]:
    """The patient of each row of each source."""
    return {
        name: records.admissions["patient_id"]
        if name == STAYS
        else records.events.select(pl.col("patient_id").filter(rows)).to_series()
        for name, rows in _events_of(sequencing).items()
    }
