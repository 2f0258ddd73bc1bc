"""Comparisons from several seeds, as the rows of `public.csv`."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import permutations
from typing import Any

import numpy as np

from deeprlib.evaluation.metrics import Estimate, Scores
from deeprlib.experiments.ablation import changes
from deeprlib.experiments.recorded import (
    CHES_TABLES,
    MEAN_OF_DISEASES,
    NOISE,
    PRETRAINING,
    SEEDS,
    TABLE_ONE,
    TITLES,
    UNSEEN_YEARS,
)
from deeprlib.study.comparison import Comparison, over_seeds
from deeprlib.study.contenders import PLUS

COMPARED = ("auroc", "auprc", "accuracy", "log_loss")
# How the name starts, of a model that is set against the rest.
NETWORKS = ("cnn", "deepr_plus", "fading")
Row = dict[str, Any]
Runs = dict[tuple[str, str], list[Comparison]]  # by study and design, one a seed


def record_rows(runs: Runs) -> Iterator[Row]:
    """What some seed had too few patients for is left out."""
    by_design: dict[str, dict[str, Comparison]] = defaultdict(dict)
    for (name, design), each in runs.items():
        if len(each) == SEEDS:
            by_design[design][name] = result = over_seeds(each)
            if design != UNSEEN_YEARS:  # where one disease can have too few cases to show
                yield from _rows(name, design, result, each)
    for family in ("hold-off", PRETRAINING):
        many = {design: found for design, found in by_design.items() if family in design}
        # A family's means are over the same diseases, so that its designs can be compared.
        shared = [n for n in next(iter(many.values()), ()) if all(n in f for f in many.values())]
        for design, found in many.items():
            yield from _means(design, [found[name] for name in shared])


def _means(design: str, results: list[Comparison]) -> Iterator[Row]:
    means = {
        key[0]: Scores(np.mean([one[key].draws for one in results], axis=0))
        for key in results[0].scores
    }
    cell = partial(_cell, MEAN_OF_DISEASES, design, results)
    yield cell("diseases", "count", Estimate(*[len(results)] * 3))
    yield from (cell(model, "auroc", scores["auroc"]) for model, scores in means.items())
    for first, second in permutations(means, 2):
        if first.startswith(NETWORKS) or first.startswith(second):
            yield cell(first, "auroc", (means[first] - means[second])["auroc"], second)


def _cell(
    name: str,
    design: str,
    results: list[Comparison],
    model: str,
    metric: str,
    estimate: Estimate,
    minus: str | None = None,
) -> Row:
    labels = np.concatenate([result.labels for result in results])
    return (
        {"study": name, "design": design, "model": model, "minus": minus, "metric": metric}
        | estimate._asdict()
        | {"n_test": round(len(labels) / SEEDS), "n_positive": round(labels.sum() / SEEDS)}
    )


def _rows(name: str, design: str, result: Comparison, runs: list[Comparison]) -> Iterator[Row]:
    row = partial(_cell, name, design, [result])
    if design == "ablation":
        yield from (row(part, "auroc", change) for part, change in changes(result).items())
        return
    in_full = design in ("paper", "prospective")
    for key in result.scores:
        estimates = {"auroc": result[key]["auroc"]}
        if design in (TABLE_ONE, CHES_TABLES):
            estimates = {metric: result[key][metric] for metric in TITLES}
        elif in_full and key[0] != "length" and name != NOISE:
            estimates = result.estimates(key)
        elif key[0] == "deepr_plus":
            estimates |= result.calibration(key)._asdict()
        yield from (row(key[0], *item) for item in estimates.items())
    for first, second in permutations(result.scores, 2):
        if not first[0].startswith(NETWORKS) or (design == PRETRAINING and first != PLUS):
            continue
        metrics = COMPARED if in_full and second[0] != "length" else ("auroc",)
        for metric in ("accuracy", "auroc") if design == TABLE_ONE else metrics:
            yield row(first[0], metric, (result[first] - result[second])[metric], second[0])
        if in_full:
            by_seed = [(run[first] - run[second])["auroc"].value for run in runs]
            spread = Estimate(float(np.mean(by_seed)), min(by_seed), max(by_seed))
            yield row(first[0], "auroc_range_of_seeds", spread, second[0])
