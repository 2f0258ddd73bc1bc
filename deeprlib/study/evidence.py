"""How a saved model does on patients whom it has never met."""

from dataclasses import dataclass, field

import numpy as np

from deeprlib.study.comparison import Comparison, Key
from deeprlib.study.saved import Card, SavedModel
from deeprlib.study.task_data import TaskData
from deeprlib.study.tasks import Task

SAVED = "saved"  # the variant, in `metrics.csv`


@dataclass(frozen=True)
class Evidence:
    """`result` holds the saved model's calibrated risks first, and then its rivals'."""

    card: Card
    task: TaskData
    result: Comparison
    notes: list[str]
    validating: bool = False
    shifts: dict[str, list[dict[str, str]]] = field(default_factory=dict)  # tables, by caption

    @property
    def key(self) -> Key:
        return self.card.model, SAVED


def on_test_patients(task: Task, saved: SavedModel, rivals: Comparison) -> Evidence:
    """The saved model is the first fold's, so only that fold's test patients can judge it."""
    simple, notes = task.simple_models()
    test = task.folds[0].test
    result = rivals.on(np.arange(len(test)), [])
    sentences = task.timelines if saved.card.model == "deepr_plus" else task.sentences
    result.add((saved.card.model, SAVED), saved.risks(sentences[test]))
    for others in (task.compare(simple), rivals):
        keys = [key for key in others.risks if key[0] != saved.card.model]
        part = others.on(np.arange(len(test)), keys)
        result.risks |= part.risks
        result.scores |= part.scores
    return Evidence(saved.card, task, result, notes if task.name == "readmission" else [])
