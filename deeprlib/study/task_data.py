"""What a task's name means: who is predicted, when, and from what. It imports no model."""

from functools import cached_property
from typing import Any

from deeprlib.cohorts.cohort import Cohort, Fold
from deeprlib.cohorts.folds import folds_for, onset_to_study, too_small
from deeprlib.cohorts.labelled import OWN_OUTCOME, labelled_cohort
from deeprlib.cohorts.onset import OnsetRules
from deeprlib.cohorts.readmission import readmission_cohort
from deeprlib.errors import UserError
from deeprlib.records.labels import read_labels
from deeprlib.records.tables import Records
from deeprlib.sentences.corpus import Sentences
from deeprlib.sentences.features import learn_bands
from deeprlib.sentences.sequencing import Sequencing
from deeprlib.study.settings import Settings


class TaskData:
    """The cohort of `readmission`, of a disease in `targets`, or of `own_outcome`.

    `pooled` tests everyone once, in five folds. If it is None, a disease with few cases is pooled.
    `changes` override a disease's `OnsetRules`.
    """

    cohort: Cohort
    sequencing: Sequencing  # of the paper's network
    rules: OnsetRules | None = None

    def __init__(
        self,
        records: Records,
        settings: Settings,
        name: str,
        design: str = "prospective",
        pooled: bool | None = False,
        **changes: Any,
    ) -> None:
        self.records, self.settings, seed = records, settings, settings.seed
        self.name = self.outcome = name.replace("_", " ")
        if changes and name not in settings.targets:
            raise UserError(f"{next(iter(changes))} is a rule for a disease, and {name} is none.")
        if name == "readmission":
            self.cohort = readmission_cohort(records, design, seed, settings.readmission_days)
            self.outcome, order = records.outcome, settings.order
            self.sequencing = Sequencing(style="deepr", moment="discharge", order=order, seed=seed)
        elif name == OWN_OUTCOME:
            if settings.labels is None:
                raise UserError(f"The task {name} needs a label table: add --set labels=FILE.")
            self.cohort = labelled_cohort(records, read_labels(settings.labels, settings), seed)
            self.sequencing = Sequencing(style="care", moment="stated")
        else:
            self.cohort, self.rules, pooled = onset_to_study(
                records, name, settings.onset_rules(name, design), design, seed, pooled, **changes
            )
            kinds = tuple(self.rules.target.kinds)
            self.sequencing = Sequencing(style="che", moment="landmark", kinds=kinds)
        self._pooled = bool(pooled)

    def __repr__(self) -> str:
        return f"<Task: {self.name}, {self.cohort.design} design>"

    @cached_property
    def folds(self) -> list[Fold]:
        return folds_for(self.cohort, self.settings.seed, self._pooled)

    @property
    def pooled(self) -> bool:
        return len(self.folds) > 1

    @property
    def too_small(self) -> str:
        """Why there are too few patients to learn from, or nothing if there are enough."""
        return too_small(self.cohort, self.folds)

    @cached_property
    def sentences(self) -> Sentences:
        """The paper's input for each row of the cohort."""
        return self.sequencing.sentences(self.records, self.cohort.rows, self.cohort.design)

    @property
    def horizon_days(self) -> int:
        """How long after a prediction its outcome is settled."""
        if self.rules:
            return self.rules.holdoff_days + self.rules.window_days
        return (
            self.cohort.horizon.days or self.settings.outcome_days or self.settings.readmission_days
        )

    @cached_property
    def care(self) -> Sequencing:
        """The sequencing of Deepr+, in the first fold."""
        return self.care_in(self.folds[0])

    def care_in(self, fold: Fold) -> Sequencing:
        training, paper = self.cohort.rows[fold.train], self.sequencing
        bands = learn_bands(self.records, training, self.settings.feature_columns)
        return Sequencing(style="care", moment=paper.moment, kinds=paper.kinds, features=bands)

    @cached_property
    def timelines(self) -> Sentences:
        """Deepr+'s input for each row of the cohort."""
        return self.care.sentences(self.records, self.cohort.rows)
