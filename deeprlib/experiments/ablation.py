"""Take one part at a time away from Deepr+."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from scipy.special import expit
from sklearn.base import clone

from deeprlib.evaluation.calibration import log_odds
from deeprlib.evaluation.metrics import Estimate
from deeprlib.models.counting import is_code
from deeprlib.sentences.features import BANDED, NAMED
from deeprlib.study.comparison import Comparison, Key
from deeprlib.study.contenders import PLUS
from deeprlib.study.tasks import Task
from deeprlib.study.tuning import Candidate

WHOLE: Key = ("deepr_plus", "nothing")
COUNTING_ALONE: Key = ("deepr_plus", "the convolutions")


def ablate(task: Task) -> Comparison:
    """Deepr+ in variants that are named after what was taken away."""
    whole, timelines, records = task.contenders()[PLUS], task.timelines, task.records
    whole = replace(whole, per_fold={k: v for k, v in whole.per_fold.items() if k != "inputs"})

    def changed(**options: Any) -> Candidate:
        return replace(whole, estimator=clone(whole.estimator).set_params(**options))

    def lacking(*prefixes: str) -> Candidate | None:
        words = {word for word in timelines.lexicon if word.startswith(prefixes)}
        return replace(whole, inputs=timelines.without(words)) if words else None

    codes = {word for word in timelines.lexicon if is_code(word)}
    variants = {
        WHOLE[1]: whole,
        "the counting path": changed(half_lives=None),
        "recency": changed(half_lives=(np.inf,)),
        "the codes": replace(whole, inputs=timelines.without(codes)),
        "words for stays and visits": lacking("stay:", "nights:", "visit:"),
        "age and sex": lacking("age:", "sex:"),
        "time observed": lacking("months-observed:"),
        "further columns": lacking(NAMED, BANDED),
        "word2vec": replace(whole, per_fold={}),
        "two of the three seeds": changed(seeds=1),
    }
    inside = records.events.filter(pl.col("stay").is_not_null())
    if any(word.startswith("visit:") for word in timelines.lexicon) and inside.height:
        inputs = task.care.sentences(replace(records, events=inside), task.cohort.rows)
        variants["care outside hospital"] = replace(whole, inputs=inputs)
    result = task.compare({(WHOLE[0], name): one for name, one in variants.items() if one})

    # The paths are trained apart, so the counting path can be read alone. It then only ranks.
    counted = [
        tuned.model.counting_.logits(tuned.model.vocabulary_.encode(timelines[fold.test]))
        for tuned, fold in zip(result.tuned[WHOLE], task.folds, strict=True)
    ]
    result.add(COUNTING_ALONE, expit(np.concatenate(counted).astype(float)))
    return result


def changes(ablation: Comparison) -> dict[str, Estimate]:
    """The change in AUROC without each part, the greatest loss first."""
    found = {key[1]: (ablation[key] - ablation[WHOLE])["auroc"] for key in ablation.scores}
    del found[WHOLE[1]]
    return dict(sorted(found.items(), key=lambda item: item[1]))


def likeness_to_counting(ablation: Comparison) -> float:
    """The correlation of Deepr+'s log odds with its counting path's, averaged over the fits."""
    odds = {key[1]: log_odds(ablation.risks[key]) for key in (WHOLE, COUNTING_ALONE)}
    by_fit = ablation.rows.with_columns(**odds).group_by("run", "fold", maintain_order=True)
    return by_fit.agg(r=pl.corr(*odds)).select(pl.mean("r")).item()
