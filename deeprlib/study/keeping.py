"""Calibrate a task's prospective network, and save it for `deepr score`."""

import numpy as np
import polars as pl

from deeprlib.explain.contributions import Explainer
from deeprlib.models.classifier import DeeprClassifier
from deeprlib.models.ridge import blend
from deeprlib.sentences.words import code_word
from deeprlib.study.saved import Card, SavedModel
from deeprlib.study.sources import needed_sources, source_shares
from deeprlib.study.task import Task


def keep_model(task: Task, model: DeeprClassifier) -> SavedModel:
    """`model` was fitted on the task's first fold, whose development patients calibrate it."""
    study, fold, records = task.study, task.folds[0], task.records
    sequencing = task.care if model.counting_ else task.sequencing
    sentences = (
        task.timelines if model.counting_ else sequencing.sentences(records, task.cohort.rows)
    )
    slope, intercept = 1.0, 0.0
    if not model.counting_:  # blending its two paths has calibrated Deepr+ already
        odds = model.decision_function(sentences[fold.dev])[:, None]
        (slope,), intercept = blend(odds, task.cohort.labels[fold.dev], [1], spread=0.25)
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
        sources=source_shares(records, sequencing, task.cohort.rows["patient_id"][fold.train]),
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
    saved = SavedModel(card.model_copy(update={"needs": needs}), saved.explainer)
    saved.save(study.folder / "models" / task.cohort.task)
    return saved


def _history_days(task: Task) -> int | None:
    if task.rules is None:
        return None
    first = task.records.events.group_by("patient_id").agg(first=pl.col("time").min())
    rows = task.cohort.rows[task.folds[0].train].join(first, on="patient_id")
    spans = (rows["index_time"] - rows["first"]).dt.total_days().to_numpy()
    return max(int(np.percentile(spans, 95)), task.rules.landmark_days)
