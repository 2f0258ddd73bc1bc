import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from deeprlib.experiments.successors import order_matters
from deeprlib.models.baselines import bow_lr
from deeprlib.models.sequence_classifier import SequenceClassifier, as_arrays
from deeprlib.sentences.timelines import Timelines


def test_the_arrays_by_hand():
    stream = np.array([0, 1, 2, 1]), np.array([0, 4]), np.array([4, 4])
    dates = np.array([3, 3, 10, 10]), np.array([12, 0])
    words, days_ago, visit, facts = as_arrays(
        Timelines(("a", "b", "c"), *stream, *dates, np.array([[2], [-1]])), length=5
    )
    assert words.tolist() == [[2, 3, 2, 1, 0], [0] * 5]
    assert days_ago[0].tolist() == [2, 2, 9, 9, 0]
    assert visit[0, :4].tolist() == [0, 0, 1, 1]
    assert facts[:, 0].tolist() == [3, 0]


@pytest.fixture(scope="module")
def ordered():
    cohort, timelines = order_matters(6000, seed=0)
    return [(timelines[rows], cohort.labels[rows]) for rows in cohort.split]


def test_a_bag_of_words_cannot_see_the_planted_order(ordered):
    train, _, (inputs, labels) = ordered
    assert roc_auc_score(labels, bow_lr().fit(*train).decision_function(inputs)) < 0.56


@pytest.mark.parametrize("architecture", ["gru", "retain", "transformer", "fading_convolution"])
def test_each_successor_finds_it(ordered, architecture):
    train, _, (inputs, labels) = ordered
    model = SequenceClassifier(architecture, steps=150).fit(*train)
    assert roc_auc_score(labels, model.predict_proba(inputs)[:, 1]) > 0.58


def test_fits_that_share_a_compiled_model_do_not_disturb_one_another(ordered):
    train, _, (inputs, _) = ordered
    first = SequenceClassifier(steps=5).fit(*train)
    risks = first.predict_proba(inputs)
    SequenceClassifier(steps=5, random_state=1).fit(*train)
    assert np.array_equal(first.predict_proba(inputs), risks)
    assert SequenceClassifier(steps=5).fit(*train).predict_proba(inputs) == pytest.approx(risks)
