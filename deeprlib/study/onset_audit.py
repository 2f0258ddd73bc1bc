"""Variations on Che's matched design. One leaks on purpose, and none goes in `metrics.csv`."""

from dataclasses import replace
from datetime import date

import polars as pl

from deeprlib.cohorts.cohort import Cohort
from deeprlib.cohorts.folds import folds_for, may_learn_from
from deeprlib.cohorts.onset import onset_cohort
from deeprlib.cohorts.targets import onsets
from deeprlib.cohorts.walk import held_off, washed_out
from deeprlib.models.word2vec import word_vectors
from deeprlib.sentences.onset import onset_sentences, records_before
from deeprlib.sentences.vocabulary import Vocabulary
from deeprlib.study.comparison import Comparison, Trial
from deeprlib.study.onset import CNN, WORD2VEC, Onset
from deeprlib.study.trials import run_trials

HOLDOFFS = (0, 90, 180)
LEAKY, USUAL, STRICT = (
    ("cnn", "Everyone's whole records (a leak)"),
    ("cnn", "Training patients' whole records"),
    ("cnn", "Training patients' records before onset"),
)


def by_word2vec_corpus(task: Onset) -> Comparison:
    """The network on the same patients, with vectors learned from three corpora."""
    study, records, kinds = task.study, task.records, ["diagnosis", "medication"]
    everyone = records.patients.select("patient_id")
    cuts = everyone.join(
        onsets(records, task.rules.target), on="patient_id", how="left", maintain_order="left"
    ).with_columns(
        index_time=pl.when("prevalent").then(date.min).otherwise("onset").fill_null(date.max)
    )
    before = records_before(records, cuts, kinds)
    corpora = [records_before(records, everyone, kinds)] + [
        before[may_learn_from(everyone["patient_id"], task.cohort, fold, study.seed, turn)]
        for turn, fold in enumerate(task.folds)
    ]
    options = *WORD2VEC, study.seed
    leaky, *strict = study.cache.map(word_vectors, [(corpus, *options) for corpus in corpora])
    network = task.candidate(*CNN)
    candidates = {
        key: replace(
            network,
            per_fold={"pretrained": vectors, "vocabulary": [Vocabulary.of(v) for v in vectors]},
        )
        for key, vectors in {
            LEAKY: [leaky] * len(strict),
            USUAL: task.vectors,
            STRICT: strict,
        }.items()
    }
    return task.compare(candidates)


def by_cohort(task: Onset) -> dict[tuple[str, int], Comparison]:
    """The network on each kind of cohort, at each hold-off that has enough patients.

    `shrinking` is the paper's. `fixed` has only the sets that survive the longest hold-off, and
    `washed out` only those whose case was seen free of the disease for long enough.
    """
    records, seed, network = task.records, task.study.seed, task.candidate(*CNN)
    cohorts: dict[tuple[str, int], Cohort] = {}
    for days in HOLDOFFS:
        rules = replace(task.rules, holdoff_days=days)
        cohorts["shrinking", days] = onset_cohort(records, task.cohort.task, rules, "paper", seed)
    for days in HOLDOFFS:
        cohorts["fixed", days] = held_off(cohorts["shrinking", max(HOLDOFFS)], days)
    cohorts["washed out", 90] = washed_out(cohorts["shrinking", 90])
    trials = {
        name: Trial(
            cohort,
            folds_for(cohort, seed, task.pooled),
            {
                CNN: replace(
                    network, inputs=onset_sentences(records, cohort, task.rules.target.kinds)
                )
            },
        )
        for name, cohort in cohorts.items()
    }
    return run_trials(task.study, trials)
