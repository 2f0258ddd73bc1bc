"""Take one part at a time away from Deepr+."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.base import clone

from deeprlib.cohorts.cohort import Fold
from deeprlib.evaluation.metrics import Estimate
from deeprlib.models.channels import is_code
from deeprlib.sentences.corpus import Sentences
from deeprlib.sentences.features import BANDED, NAMED
from deeprlib.study.comparison import Comparison, Key
from deeprlib.study.contenders import PLUS
from deeprlib.study.tasks import Task
from deeprlib.study.tuning import Candidate, Tuned

WHOLE: Key = ("deepr_plus", "nothing")
UNTAUGHT: Key = ("deepr_plus_untaught", "")  # with no pre-training
COUNTING_ALONE: Key = ("deepr_plus", "the convolutions")


def ablate(task: Task) -> Comparison:
    """Deepr+ in variants that are named after what was taken away."""
    whole, timelines = task.care_models()[PLUS], task.timelines
    without = partial(_without, whole)

    def lacking(words: set[str]) -> Candidate | None:
        inputs = [one.without(words) for one in whole.per_fold["inputs"]]
        return replace(whole, per_fold={**whole.per_fold, "inputs": inputs}) if words else None

    def starting(*prefixes: str) -> set[str]:
        return {word for word in timelines.lexicon if word.startswith(prefixes)}

    variants = {
        WHOLE[1]: whole,
        "pre-training": without("forecasts"),
        "the counting path": without("forecasts", half_lives=None),
        "recency": without(half_lives=(np.inf,)),
        "the codes": lacking(set(filter(is_code, timelines.lexicon))),
        "words for stays and visits": lacking(starting("stay:", "nights:", "visit:")),
        "age and sex": lacking(starting("age:", "sex:")),
        "further columns": lacking(starting(NAMED, BANDED)),
        "word2vec": without("pretrained"),
    }
    result = task.compare({(WHOLE[0], name): one for name, one in variants.items() if one})

    result.add(
        COUNTING_ALONE, counting_alone(result.tuned[WHOLE], whole.per_fold["inputs"], task.folds)
    )
    return result


def counting_alone(
    fits: Sequence[Tuned], inputs: Sequence[Sentences], folds: Sequence[Fold]
) -> np.ndarray:
    """The paths are trained apart, so the counting path can be read alone. It then only ranks."""
    counted = [
        fit.model.counting_.logits(fit.model.vocabulary_.encode(timelines[fold.test]))
        for fit, timelines, fold in zip(fits, inputs, folds, strict=True)
    ]
    return expit(np.concatenate(counted).astype(float))


def idea_or_network(task: Task) -> Comparison:
    """Each model of care with the pre-trained forecasts, and without them."""
    plain, helped = task.care_models(), task.care_models(forecasts_for_all=True)
    rivals = {(f"{key[0]}_pretrained", ""): helped[key] for key in helped if key != PLUS}
    return task.compare(plain | rivals | {UNTAUGHT: _without(plain[PLUS], "forecasts")})


def _without(candidate: Candidate, *learned: str, **options: Any) -> Candidate:
    per_fold = {name: values for name, values in candidate.per_fold.items() if name not in learned}
    estimator = clone(candidate.estimator).set_params(**options)
    return replace(candidate, estimator=estimator, per_fold=per_fold)


def changes(ablation: Comparison) -> dict[str, Estimate]:
    """The change in AUROC without each part, the greatest loss first."""
    found = {key[1]: (ablation[key] - ablation[WHOLE])["auroc"] for key in ablation.scores}
    del found[WHOLE[1]]
    return dict(sorted(found.items(), key=lambda item: item[1]))
