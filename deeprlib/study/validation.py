"""A saved model on another site's records, or on a later period's."""

from dataclasses import replace

import numpy as np
import polars as pl
from scipy.special import expit

from deeprlib.cohorts.folds import MIN_PATIENTS, rarer_outcome
from deeprlib.cohorts.splits import FOLDS, draw
from deeprlib.errors import Unsupported, UserError, if_supported
from deeprlib.evaluation.calibration import log_odds, recalibration
from deeprlib.models.lace import lace_points
from deeprlib.records.tables import Records
from deeprlib.sentences.corpus import Sentences
from deeprlib.study.comparison import Comparison
from deeprlib.study.contenders import LACE, LENGTH
from deeprlib.study.evidence import SAVED, Evidence
from deeprlib.study.known_patients import fingerprints, recognised
from deeprlib.study.record_kinds import last_of_each, source_shares
from deeprlib.study.saved import Card, SavedModel
from deeprlib.study.saving import COMMON_SHARE, code_shares
from deeprlib.study.scoring import as_the_model_knows_them, fit_to_read, unknown_share
from deeprlib.study.settings import Settings
from deeprlib.study.sizes import SIZES
from deeprlib.study.task_data import TaskData

SHIFTED_CODES = 8


def on_new_records(saved: SavedModel, records: Records, settings: Settings) -> Evidence:
    """Everyone eligible is a test patient, but for those whom the model learned from."""
    card, records = saved.card, _with_the_same_outcome(saved.card, records)
    task = TaskData(as_the_model_knows_them(card, records), settings, card.task)
    rows, notes = _unseen(saved, task)
    _require_cases(rows, notes)
    read, last, unread = fit_to_read(card, task.records, last_of_each(rows))
    for reason, patients in last["reason"].drop_nulls().value_counts().sort("reason").rows():
        notes.append(f"Left out {patients:,} patients. Each {reason}.")
    notes += [
        f"{n:,} rows of {kind} were not read: training had none." for kind, n in unread.items()
    ]
    rows = rows.join(
        last.filter(pl.col("reason").is_null()), "patient_id", "semi", maintain_order="left"
    )
    _require_cases(rows, notes)

    task.cohort = replace(task.cohort, rows=rows)
    sentences, resamples = card.sequencing.sentences(read, rows), SIZES[settings.size].resamples
    result = Comparison(task.cohort, rows.with_columns(fold=0, run=0), resamples, settings.seed)
    result.add((card.model, SAVED), saved.risks(sentences))
    # These two need no fitting, so they only rank.
    result.add(LENGTH, task.sentences.lengths)
    if card.task == "readmission":
        points, reasons = if_supported(lace_points, records, rows)
        notes += reasons
        if points is not None:
            result.add(LACE, points.sum_horizontal().to_numpy())
    return Evidence(card, task, result, notes, True, _shifts(card, task, sentences))


def recalibrated(saved: SavedModel, evidence: Evidence) -> tuple[SavedModel, np.ndarray]:
    """The model with its level and spread fitted to the new patients.

    Also the risks that this gives to patients who took no part, found by cross-validation.
    """
    result, card = evidence.result, saved.card
    labels, risks, ids = result.labels, result.risks[evidence.key], result.rows["patient_id"]
    if not (found := recalibration(labels, risks, ids)):
        raise Unsupported(
            "On these patients the model's risks cannot be told from one risk for everyone, so it "
            "cannot be recalibrated. Leave out --recalibrated to see its summary."
        )
    turns = (draw(ids, result.seed, "recalibration") * FOLDS).cast(pl.Int8).to_numpy()
    fresh = np.empty(len(risks))
    for turn in range(FOLDS):
        rest = turns != turn
        slope, level = recalibration(labels[rest], risks[rest], ids.filter(rest), clearly=0) or (
            1,
            0,
        )
        fresh[~rest] = expit(slope * log_odds(risks[~rest]) + level)
    slope, level = found
    changes = {"slope": slope * card.slope, "intercept": slope * card.intercept + level}
    changes["rate"] = float(labels.mean())
    known = fingerprints(evidence.task.records.patients.join(result.rows, "patient_id", "semi"))
    if saved.learned_from is not None:
        known = np.r_[saved.learned_from, known]
    return SavedModel(card.model_copy(update=changes), saved.explainer, known), fresh


def _with_the_same_outcome(card: Card, records: Records) -> Records:
    if card.task != "readmission" or card.outcome == records.outcome:
        return records
    if not records.knows_unplanned:
        raise UserError(
            f"The model predicts {card.outcome}, and these records do not say which stays were "
            "unplanned. Add the `unplanned` column."
        )
    stays = records.admissions.with_columns(unplanned=True)
    return replace(records, admissions=stays, knows_unplanned=False)


def _unseen(saved: SavedModel, task: TaskData) -> tuple[pl.DataFrame, list[str]]:
    rows = task.cohort.rows
    if saved.learned_from is None:
        return rows, [
            "This model does not record whom it learned from, so nobody could be left out. If any "
            "of them are here, these results flatter it."
        ]
    patients = task.records.patients
    known = patients.filter(recognised(saved.learned_from, patients))
    left_out = known.join(rows, "patient_id", "semi").height
    return rows.join(known, "patient_id", "anti", maintain_order="left"), [
        f"Left out {left_out:,} patients whom the model learned from. They are known by id and "
        "year of birth, so anyone who has another id here is missed."
    ]


def _require_cases(rows: pl.DataFrame, notes: list[str]) -> None:
    if rows.select(rarer_outcome()).item() < MIN_PATIENTS:
        raise Unsupported(
            f"A validation needs {MIN_PATIENTS} new patients with the outcome and as many without, "
            f"each followed for the whole horizon. These records have too few. {' '.join(notes)}"
        )


def _shifts(card: Card, task: TaskData, sentences: Sentences) -> dict[str, list[dict[str, str]]]:
    def row(title: str, what: str, then: float | None, now: float, blank: str) -> dict[str, str]:
        return {
            title: what,
            "in training": blank if then is None else f"{then:.1%}",
            "here": f"{now:.1%}",
        }

    rows = task.cohort.rows
    sources = source_shares(task.records, card.sequencing, rows)
    shares = {
        "predictions followed by the outcome": (card.rate, float(task.cohort.labels.mean())),
        "codes that the model does not know": (card.unknown, unknown_share(card, sentences)),
    } | {
        f"patients with {name.replace('`', '')}": (then, sources.get(name, 0))
        for name, then in card.sources.items()
        if (then, sources.get(name, 0)) not in ((0, 0), (1, 1))
    }
    tables = {
        "The outcome, and the kinds of record that the model reads.": [
            row("share of", what, then, now, "not recorded") for what, (then, now) in shares.items()
        ]
    }
    if card.codes:
        names, now = card.names_with(task.records), code_shares(sentences)
        moved = {w: abs(now.get(w, 0) - card.codes.get(w, 0)) for w in sorted({*now, *card.codes})}
        labelled: dict[str, str] = {}
        for word in sorted(moved, key=moved.__getitem__, reverse=True):
            labelled.setdefault(names.label(word), word)
        tables["The codes whose share of records has moved most."] = [
            row("code", name, card.codes.get(word), now.get(word, 0), f"under {COMMON_SHARE:.1%}")
            for name, word in list(labelled.items())[:SHIFTED_CODES]
        ]
    return tables
