"""Take one part at a time away from Deepr+."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from scipy.special import expit
from sklearn.base import clone

from deeprlib.evaluation.metrics import Scores
from deeprlib.models.counting import is_code
from deeprlib.study.comparison import Candidate, pooled
from deeprlib.study.contenders import PLUS
from deeprlib.study.task import Task

WHOLE = "nothing"


def ablate(task: Task) -> dict[str, Scores]:
    """Test scores by what was taken away, paired with one another and with the task's others."""
    whole, timelines, records = task.contenders()[PLUS], task.timelines, task.records

    def changed(**options: Any) -> Candidate:
        return replace(whole, estimator=clone(whole.estimator).set_params(**options))

    def lacking(*prefixes: str) -> Candidate | None:
        words = {word for word in timelines.lexicon if word.startswith(prefixes)}
        return replace(whole, inputs=timelines.without(words)) if words else None

    codes = {word for word in timelines.lexicon if is_code(word)}
    variants = {
        WHOLE: whole,
        "the counting path": changed(half_lives=None),
        "recency": changed(half_lives=(np.inf,)),
        "the codes": replace(whole, inputs=timelines.without(codes)),
        "words for stays and visits": lacking("stay:", "nights:", "visit:"),
        "age and sex": lacking("age:", "sex:"),
        "time observed": lacking("months-observed:"),
        "word2vec": replace(whole, per_fold={}),
        "two of the three seeds": changed(seeds=1),
    }
    inside = records.events.filter(pl.col("stay").is_not_null())
    if any(word.startswith("visit:") for word in timelines.lexicon) and inside.height:
        inputs = task.care.sentences(replace(records, events=inside), task.cohort.rows)
        variants["care outside hospital"] = replace(whole, inputs=inputs)
    result = task.compare({("", name): one for name, one in variants.items() if one})
    scores = {name: found for (_, name), found in result.scores.items()}

    # The paths are trained apart, so the counting path can be read alone.
    counted = [
        tuned.model.counting_.logits(tuned.model.vocabulary_.encode(timelines[fold.test]))
        for tuned, fold in zip(result.tuned["", WHOLE], task.folds, strict=True)
    ]
    risks = pooled([expit(odds.astype(float)) for odds in counted])
    return scores | {"the convolutions": result.score(risks)}
