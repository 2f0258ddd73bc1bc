"""Calibrate a task's prospective network, and save it for `deepr score`."""

import numpy as np
import polars as pl

from deeprlib.evaluation.calibration import recalibration
from deeprlib.explain.contributions import Explainer
from deeprlib.models.classifier import DeeprClassifier
from deeprlib.sentences.words import code_word
from deeprlib.study.record_kinds import needed_sources, source_shares
from deeprlib.study.saved import Card, SavedModel, refusal_file
from deeprlib.study.tasks import Task
from deeprlib.study.tuning import Tuned


def keep_model(task: Task, *networks: Tuned) -> SavedModel | str:
    """Save the best of the first fold's `networks` that beats a constant, or say why not."""
    folder = task.study.folder / "models" / task.cohort.task
    for tuned in sorted(networks, key=lambda one: one.loss):
        rows, risks, fits = tuned.held_out
        ids = task.cohort.rows["patient_id"][rows]
        if found := recalibration(task.cohort.labels[rows], risks, ids, fits):
            saved = _saveable(task, tuned.model, *found)
            saved.save(folder)
            return saved
    reason = (
        f"No model of {task.outcome} was saved. On patients whom it had not learned from, its "
        "risks could not be told from one risk for everyone. It needs more patients with the "
        "outcome, or records that say more about them."
    )
    folder.parent.mkdir(parents=True, exist_ok=True)
    refusal_file(folder).write_text(reason + "\n", "utf-8")
    return reason


def _saveable(task: Task, model: DeeprClassifier, slope: float, intercept: float) -> SavedModel:
    study, fold, records = task.study, task.folds[0], task.records
    sequencing = task.care if model.counting_ else task.sequencing
    sentences = task.timelines if model.counting_ else task.sentences
    words = model.vocabulary_.words
    names = records.names.select(code_word(pl.col("code")), "name")
    card = Card(
        task=task.cohort.task,
        outcome=task.outcome,
        model="deepr_plus" if model.counting_ else "cnn",
        simulated=study.privacy.simulated,
        sequencing=sequencing,
        onset=task.rules,
        history_days=_history_days(task),
        sources=source_shares(records, sequencing, task.cohort.rows[fold.train]),
        needs=(),
        groups=records.groups.rows(),
        slope=slope,
        intercept=intercept,
        activation=model.activation,
        max_words=model.max_words,
        half_lives=model.half_lives,
        vocabulary=words,
        names=dict(names.filter(pl.col("word").is_in(words)).rows()),
    )
    saved = SavedModel(card, Explainer.around(model, sentences[fold.train]))
    needs = needed_sources(saved, records, task.cohort.rows[fold.dev])
    return SavedModel(card.model_copy(update={"needs": needs}), saved.explainer)


def _history_days(task: Task) -> int | None:
    if task.rules is None:
        return None
    first = task.records.events.group_by("patient_id").agg(first=pl.col("time").min())
    rows = task.cohort.rows[task.folds[0].train].join(first, on="patient_id")
    spans = (rows["index_time"] - rows["first"]).dt.total_days().to_numpy()
    return max(int(np.percentile(spans, 95)), task.rules.landmark_days)
