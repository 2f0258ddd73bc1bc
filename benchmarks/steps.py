"""Time the slow steps around the network, on simulated patients.

python benchmarks/steps.py [--patients 20000 300000]
"""

import argparse
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from time import perf_counter

import numpy as np
import polars as pl
from sklearn.metrics import average_precision_score, roc_auc_score

from deeprlib import DeeprClassifier
from deeprlib.cohorts.matching import match
from deeprlib.cohorts.readmission import readmission_cohort
from deeprlib.evaluation.metrics import score
from deeprlib.explain.motifs import mine
from deeprlib.explain.projection import MAP_POINTS, tsne
from deeprlib.models.baselines import boosted_trees, bow_lr, utilisation_lr
from deeprlib.models.fitting import attempts_along
from deeprlib.models.presets import deepr_plus
from deeprlib.models.word2vec import word_vectors
from deeprlib.records.simulator import simulate
from deeprlib.sentences.care import care_timelines
from deeprlib.sentences.readmission import readmission_sentences, whole_histories
from deeprlib.study.pretraining import pretrain_each
from deeprlib.study.session import Study, simulated_records
from deeprlib.study.settings import Settings

START_UPS = {
    "start-up: first fit, from Numba's cache": "from deeprlib import DeeprClassifier as D; "
    "D(epochs=1).fit([['a'], ['b']], [0, 1])",
    "start-up: TensorFlow": "import deeprlib.models.keras_model",
}


def steps(patients: int) -> Iterator[tuple[str, Callable[[], object]]]:
    records = simulated_records(simulate("hospital", patients, 11, "realistic"), "hospital")
    cohort, random = readmission_cohort(records), np.random.default_rng(0)
    rows, labels, (train, dev, test) = cohort.rows, cohort.labels, cohort.split
    sentences, timelines = readmission_sentences(records, rows), care_timelines(records, rows)
    words, care = ((inputs[train], labels[train]) for inputs in (sentences, timelines))
    watched, deepr = (timelines[dev], labels[dev]), DeeprClassifier()
    histories = readmission_sentences(records, whole_histories(records))

    yield "word2vec", partial(word_vectors, histories)
    yield "bag of words", partial(bow_lr().set_params(model__alpha=100).fit, *words)
    yield "Deepr", partial(deepr.fit, *words, (sentences[dev], labels[dev]))
    yield (
        "logistic regression on care",
        partial(utilisation_lr().set_params(model__alpha=100).fit, *care),
    )
    yield (
        "LightGBM",
        partial(attempts_along, boosted_trees(), [{"model__leaves": 10}], care, watched, False),
    )
    yield "Deepr+", partial(deepr_plus().fit, *care, watched)
    everyone, study = (
        records.patients["patient_id"],
        Study("steps", Settings(), root=Path(mkdtemp())),
    )
    yield "pre-training", partial(pretrain_each, study, records, [everyone])
    owners = rows["patient_id"].rank("dense").to_numpy()
    yield "motif mining", partial(mine, deepr, words[0], owners[train])
    yield "t-SNE of a map", partial(tsne, deepr.transform(sentences[test][:MAP_POINTS]), 0)

    risks, truth = deepr.predict_proba(sentences[test])[:, 1], labels[test]
    yield "bootstrap, 1,000 draws", partial(score, truth, risks, rows["patient_id"][test], 1000)
    draws = random.integers(len(test), size=(100, len(test)))
    yield (
        "bootstrap, 100 draws in scikit-learn",
        lambda: [
            f(truth[d], risks[d]) for d in draws for f in (roc_auc_score, average_precision_score)
        ],
    )
    people = pl.DataFrame(
        {
            "patient_id": np.arange(patients).astype(str),
            "label": random.random(patients) < 0.03,
            "sex": random.choice(["F", "M"], patients),
            "age": random.uniform(20, 90, patients),
            "events": random.integers(50, 251, patients),
            "split": "train",
        }
    )
    yield "matching", partial(match, people, "split")


def seconds(step: Callable[[], object]) -> str:
    start = perf_counter()
    step()
    return f"{perf_counter() - start:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--patients", type=int, nargs="+", default=[20_000, 300_000])
    print("| step | patients | seconds |\n|---|--:|--:|")
    for patients in parser.parse_args().patients:
        for name, step in steps(patients):
            print(f"| {name} | {patients:,} | {seconds(step)} |", flush=True)
    for name, code in START_UPS.items():
        process = partial(subprocess.run, [sys.executable, "-c", code], check=True)
        print(f"| {name} | | {seconds(process)} |")


if __name__ == "__main__":
    main()
