"""Score new patients with a saved model."""

from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Any

import numpy as np
import polars as pl

from deeprlib.cohorts.scorable import (
    anyone_seen,
    free_of_target,
    latest_discharges,
    latest_moments,
    seen_within,
)
from deeprlib.errors import UserError
from deeprlib.explain.reasons import plain_reasons
from deeprlib.records.tables import Records
from deeprlib.sentences.corpus import Sentences
from deeprlib.sentences.words import parse_word
from deeprlib.study.record_kinds import why_unfit, without_new_sources
from deeprlib.study.saved import Card, SavedModel
from deeprlib.study.settings import Settings


@dataclass(frozen=True)
class Scored:
    table: pl.DataFrame  # `patient_id, index_time, risk, reasons, log_odds`, riskiest first
    patients: int  # in the records, whether listed or not
    scorable: int
    unknown_share: float  # of the codes that the model read
    as_of: date | None  # None where each patient has a day of their own
    unread: dict[str, int]  # rows of each kind of record that the model never saw in training
    unfit: dict[str, int]  # patients whose records the model would misread, by reason


def score_patients(
    saved: SavedModel,
    records: Records,
    as_of: date | None = None,
    top: int | None = None,
    since: date | None = None,
) -> Scored:
    """Each patient's calibrated risk and what raised it, or the reason for having no risk.

    Given `top` or `since`, only the riskiest are listed, of those predicted from that day on.
    """
    card = saved.card
    records = as_the_model_knows_them(card, records)
    if card.onset:
        patients = free_of_target(records, as_of, card.onset)
        if card.history_days:
            patients = seen_within(
                patients,
                without_new_sources(card, records)[0],
                card.onset.target.kinds,
                card.history_days,
            )
    elif card.moment:
        patients = latest_moments(records, as_of, card.moment, card.horizon_days)
    elif card.sequencing.moment == "discharge":
        patients = latest_discharges(records, as_of, card.horizon_days)
    else:
        patients = anyone_seen(records, as_of)
    read, rows, unread = fit_to_read(card, records, patients.filter(pl.col("reason").is_null()))
    patients = patients.update(rows.select("patient_id", "reason"), on="patient_id")
    unfit = dict(rows["reason"].drop_nulls().value_counts().sort("reason").rows())
    rows = rows.filter(pl.col("reason").is_null())

    sentences = card.sequencing.sentences(read, rows)
    shown = "index_time" if card.moment or card.sequencing.moment == "discharge" else "today"
    scores = rows.select(
        "patient_id",
        index_time=pl.col(shown).cast(pl.Datetime("us")),
        risk=pl.Series(saved.risks(sentences)),
        row=pl.row_index(),
    )
    table = (
        patients.select("patient_id", "reason")
        .join(scores, on="patient_id", how="left", maintain_order="left")
        .sort("risk", descending=True, nulls_last=True, maintain_order=True)
    )
    if top or since:
        table = table.drop_nulls("risk").filter(pl.col("index_time") >= (since or date.min))[:top]
    listed, names = table["row"].drop_nulls().sort(), card.names_with(records)
    reasons = plain_reasons(
        saved.explainer, sentences[listed.to_numpy()], read, rows[listed], names, card.slope
    )
    table = (
        table.join(reasons.with_columns(listed), "row", "left", maintain_order="left")
        .with_columns(reasons=pl.coalesce("reasons", "Not scored: " + pl.col("reason")))
        .drop("reason", "row")
    )
    days = patients["today"].unique()
    unknown = unknown_share(card, sentences)
    day = days[0] if len(days) == 1 else None
    return Scored(table, patients.height, rows.height, unknown, day, unread, unfit)


def fit_to_read(
    card: Card, whole: Records, rows: pl.DataFrame
) -> tuple[Records, pl.DataFrame, dict[str, int]]:
    """The records as the model reads them for `rows`, which are one a patient.

    Also those rows, with a `reason` where it would misread them, and what it leaves unread.
    """
    records, unread = without_new_sources(card, whole)
    if card.history_days:
        records = _recent(records, rows, timedelta(card.history_days))
    return records, rows.with_columns(reason=why_unfit(card, records, whole, rows)), unread


def as_in_training(settings: Settings, card: Card) -> Settings:
    """The settings with the model's own definition of its task, and the columns that it reads."""
    task: dict[str, Any] = {"features": tuple(card.sequencing.features)}
    task |= {"readmission_days": card.horizon_days, "outcome_days": card.horizon_days}
    if rules := card.onset:
        task |= {
            name: value for name, value in vars(rules).items() if name in Settings.model_fields
        }
        task["targets"] = {card.task: rules.target}
    settings = settings.model_copy(update=task)
    # A model that knew the procedures as local codes must not meet them as ICD's.
    systems = {
        code[1] for word in card.vocabulary if word[:2] == "px" and (code := parse_word(word))
    }
    columns = settings.columns
    if systems != {"local"} or not columns or columns.procedure_system or columns.system:
        return settings
    columns = columns.model_copy(update={"procedure_system": "local"})
    return settings.model_copy(update={"columns": columns})


def as_the_model_knows_them(card: Card, records: Records) -> Records:
    if records.patients.is_empty() and records.ledger.dropped:
        reason = records.ledger.dropped.most_common(1)[0][0]
        raise UserError(
            f"Every row of the records was dropped ({reason}), so nobody can be scored. "
            "Check that no table or column is missing."
        )
    records = replace(
        records, groups=pl.DataFrame(card.groups, records.groups.schema, orient="row")
    )
    if "stay:any" in card.vocabulary:
        return replace(records, knows_unplanned=False)
    return records


def _recent(records: Records, rows: pl.DataFrame, span: timedelta) -> Records:
    """A model that learned from a year of history would misjudge the counts of ten."""
    since = rows.select("patient_id", since=pl.col("index_time") - span)

    def joined(table: pl.DataFrame) -> pl.DataFrame:
        return table.join(since, on="patient_id", maintain_order="left")

    observed_from = pl.max_horizontal("observed_from", "since")
    return replace(
        records,
        events=joined(records.events).filter(pl.col("time") >= pl.col("since")),
        admissions=joined(records.admissions).filter(pl.col("discharged") >= pl.col("since")),
        patients=joined(records.patients).with_columns(observed_from=observed_from),
    )


def unknown_share(card: Card, sentences: Sentences) -> float:
    known, counts = set(card.vocabulary), sentences.occurrences()
    is_code = np.array([parse_word(word) is not None for word in sentences.lexicon], bool)
    unknown = np.array([word not in known for word in sentences.lexicon], bool)
    return float(counts[is_code & unknown].sum() / max(counts[is_code].sum(), 1))
