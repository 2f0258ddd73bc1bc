"""The same patients as bag of words sees them and as a network does."""

from typing import Any

import numpy as np
import polars as pl
from scipy.stats import rankdata

from deeprlib.evaluation.metrics import Scores, score
from deeprlib.explain.projection import MAP_POINTS, tsne
from deeprlib.explain.similarity import (
    balanced_rows,
    nearest_rows,
    one_row_each,
    rows_of_some_patients,
)
from deeprlib.models.fitting import predict_risk
from deeprlib.study.comparison import BAGS_OF_WORDS
from deeprlib.study.inspected import Inspected

QUERY_PATIENTS = 10_000  # a search costs queries times library, so one of them needs a limit
VIEWS = ("bag of words", "network")  # the paper's two
ALL_VIEWS = ("bag of words", "binary bag of words", "network")


class PatientSpace:
    """`library`, `queries` and `mapped` are positions among the cohort's rows.

    The library has one row of each training patient, so that nobody fills a list of neighbours.
    The queries are test rows; the mapped ones are of different patients, half with the outcome.
    """

    def __init__(self, inspected: Inspected) -> None:
        task = inspected.task
        self.study, self.sentences = task.study, inspected.sentences
        self.rows: pl.DataFrame = task.cohort.rows
        self.labels = task.cohort.labels
        bags = {key: one for key, one in task.papers_models().items() if key[0] in BAGS_OF_WORDS}
        fitted = [tuned.model for (tuned,) in task.compare(bags).tuned.values()]
        self.models = dict(zip(ALL_VIEWS, (*fitted, inspected.model), strict=True))
        encoders = *(model["features"] for model in fitted), inspected.model
        self._encoders = dict(zip(ALL_VIEWS, encoders, strict=True))

        train, test, seed = task.folds[0].train, task.folds[0].test, self.study.seed
        self.library = train[one_row_each(self.rows[train], seed)]
        self.queries = test[rows_of_some_patients(self.rows[test], QUERY_PATIENTS, seed)]
        self.mapped = test[balanced_rows(self.rows[test], MAP_POINTS, seed)]

    def __repr__(self) -> str:
        return "<PatientSpace>"

    def vectors(self, view: str, rows: np.ndarray) -> Any:
        """Word counts, which are sparse, or patient vectors."""
        return self._encoders[view].transform(self.sentences[rows])

    def risks(self, view: str, rows: np.ndarray) -> np.ndarray:
        return predict_risk(self.models[view], self.sentences[rows])

    def neighbours(self, view: str, rows: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """The cohort positions of each row's `k` nearest training patients, and their cosines."""
        found, cosines = nearest_rows(self.vectors(view, rows), self.vectors(view, self.library), k)
        return self.library[found], cosines

    def score(self, risks: np.ndarray) -> Scores:
        """Scores of any risks for the queries. Two such are paired by patient."""
        ids, study = self.rows["patient_id"].gather(self.queries), self.study
        return score(self.labels[self.queries], risks, ids, study.size.resamples, study.seed)

    def maps(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """For each view, the mapped rows' t-SNE points, and their risks' ranks from 0 to 1."""
        calls = [(self.vectors(view, self.mapped), self.study.seed) for view in VIEWS]
        return {
            view: (points, (rankdata(self.risks(view, self.mapped)) - 0.5) / len(points))
            for view, points in zip(VIEWS, self.study.cache.map(tsne, calls), strict=True)
        }
