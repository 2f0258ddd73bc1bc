"""Calibrate a task's prospective network, and save it for `deepr score`."""

import numpy as np
import polars as pl

from deeprlib.cohorts.folds import may_learn_from
from deeprlib.cohorts.moments import usual_moment
from deeprlib.evaluation.calibration import recalibration
from deeprlib.explain.contributions import Explainer
from deeprlib.models.classifier import DeeprClassifier
from deeprlib.sentences.corpus import Sentences
from deeprlib.sentences.counts import word_counts
from deeprlib.sentences.words import code_word, parse_word
from deeprlib.study.known_patients import fingerprints
from deeprlib.study.record_kinds import needed_sources, source_shares
from deeprlib.study.saved import Card, SavedModel, refusal_file
from deeprlib.study.scoring import unknown_share
from deeprlib.study.tasks import Task
from deeprlib.study.tuning import Tuned

COMMON_SHARE = 0.005  # of training rows


def best_model(task: Task, *networks: Tuned) -> SavedModel | str:
    """The best of the first fold's `networks` that beats a constant, calibrated, or why none
    does."""
    for tuned in sorted(networks, key=lambda one: one.loss):
        rows, risks, fits = tuned.held_out
        ids = task.cohort.rows["patient_id"][rows]
        if found := recalibration(task.cohort.labels[rows], risks, ids, fits):
            return _saveable(task, tuned.model, *found)
    return (
        f"No model of {task.outcome} was saved. On patients whom it had not learned from, its "
        "risks could not be told from one risk for everyone. It needs more patients with the "
        "outcome, or records that say more about them."
    )


def keep_model(task: Task, *networks: Tuned) -> SavedModel | str:
    """Write the `best_model`, or the reason, in the chapter's folder."""
    kept, folder = best_model(task, *networks), task.study.folder / "models" / task.cohort.task
    if isinstance(kept, str):
        folder.parent.mkdir(parents=True, exist_ok=True)
        refusal_file(folder).write_text(kept + "\n", "utf-8")
    else:
        kept.save(folder)
    return kept


def code_shares(sentences: Sentences) -> dict[str, float]:
    """The share of the sentences that hold each code."""
    shares = word_counts(sentences).getnnz(axis=0) / len(sentences)
    pairs = zip(sentences.lexicon, shares.tolist(), strict=True)
    return {word: round(share, 4) for word, share in pairs if share and parse_word(word)}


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
        horizon_days=task.horizon_days,
        moment=usual_moment(records, task.cohort.rows[fold.train])
        if sequencing.moment == "stated"
        else None,
        data_name=study.settings.data_name,
        rate=float(task.cohort.labels[np.r_[fold.train, fold.dev]].mean()),
        codes={w: n for w, n in code_shares(sentences[fold.train]).items() if n >= COMMON_SHARE},
    )
    saved = SavedModel(card, Explainer.around(model, sentences[fold.train]))
    needs = needed_sources(saved, records, task.cohort.rows[fold.dev])
    card = card.model_copy(
        update={"needs": needs, "unknown": unknown_share(card, sentences[fold.test])}
    )
    ids = records.patients["patient_id"]
    read = may_learn_from(ids, task.cohort, fold, study.seed)  # by word2vec too
    read = read | ids.is_in(task.cohort.rows["patient_id"][fold.dev].implode()).to_numpy()
    return SavedModel(card, saved.explainer, fingerprints(records.patients.filter(read)))


def _history_days(task: Task) -> int | None:
    if task.rules is None:
        return None
    first = task.records.events.group_by("patient_id").agg(first=pl.col("time").min())
    rows = task.cohort.rows[task.folds[0].train].join(first, on="patient_id")
    spans = (rows["index_time"] - rows["first"]).dt.total_days().to_numpy()
    return max(int(np.percentile(spans, 95)), task.rules.landmark_days)
