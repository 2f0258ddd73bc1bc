"""The Deepr paper's own experiments: Table I, the vote of similar patients, and the motifs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from deeprlib.experiments.inspected import Inspected
from deeprlib.explain.motifs import check_held_out, mine, strongest
from deeprlib.explain.similarity import nearest_rows, one_row_each
from deeprlib.study.comparison import Comparison, Key
from deeprlib.study.tasks import Task
from deeprlib.study.tuning import Candidate

VOTERS = 50


def table_one(task: Task) -> dict[Key, Candidate]:
    """The two bags of words and the two networks, each with gap words and without."""
    models: dict[Key, Candidate] = {}
    for time, written in {"without time": task.rewritten(gaps=False), "with time": task}.items():
        models |= written.bags_of_words()
        models["cnn", f"rand init / {time}"] = written.network(start=False)
        models["cnn", f"word2vec init / {time}"] = written.network()
    return models


def neighbours_votes(task: Task) -> Comparison:
    """The paper's models and, beside each, the vote of the training patients nearest in its
    view."""
    result, (train, _, test) = task.compare(task.papers_models()), task.folds[0]
    voters = train[one_row_each(task.cohort.rows[train], task.study.seed)]
    for key, (tuned,) in list(result.tuned.items()):
        view = tuned.model if key[0] == "cnn" else tuned.model["features"]
        asked, known = (view.transform(task.sentences[rows]) for rows in (test, voters))
        nearest, _ = nearest_rows(asked, known, VOTERS)
        result.add((f"{key[0]}_vote", ""), task.cohort.labels[voters[nearest]].mean(axis=1))
    return result


def lasting_motifs(tasks: Sequence[Task]) -> Iterator[dict[str, Any]]:
    """The motifs that are among the strongest in most of `tasks`, which differ in their seed."""
    found = defaultdict(list)
    for task in tasks:
        network = Inspected.of(task, task.network(embedding="trained"))
        sentences, rows = network.part("train")
        mined = mine(network.model, sentences, rows["patient_id"].to_numpy())
        checked = check_held_out(strongest(mined), network.model, *network.part("test"))
        for motif in checked.to_dicts():
            found[motif["words"]].append(motif)
    for words, seeds in sorted(found.items()):
        if len(seeds) > len(tasks) / 2:
            yield {
                "words": words,
                "log_odds": float(np.mean([motif["total"] for motif in seeds])),
                "seeds": len(seeds),
                "passed": sum(motif["passes"] for motif in seeds),
            }
