import re

import numpy as np
import polars as pl
import pytest
from builders import day, records_of, stay
from sklearn import metrics

from deeprlib.cohorts.readmission import readmission_cohort
from deeprlib.evaluation.clinical import risk_bins
from deeprlib.evaluation.metrics import METRICS, Scores, score
from deeprlib.evaluation.privacy import Privacy
from deeprlib.plots.data import cohort_flow


@pytest.fixture
def sample():
    random = np.random.default_rng(0)
    risks = random.beta(1, 3, 600).round(2)  # rounded, so that there are ties
    return (random.random(600) < risks).astype(int), risks


def test_metrics_equal_scikit_learn_s(sample):
    labels, risks = sample
    precision, recall, _ = metrics.precision_recall_curve(labels, risks)
    expected = {
        "accuracy": metrics.accuracy_score(labels, risks > 0.5),
        "auroc": metrics.roc_auc_score(labels, risks),
        "auprc": metrics.average_precision_score(labels, risks),
        "max_f1": (2 * precision * recall / (precision + recall + 1e-15)).max(),
        "brier": metrics.brier_score_loss(labels, risks),
    }
    scores = score(labels, risks)
    assert {name: scores[name].value for name in expected} == pytest.approx(expected)


def test_copying_a_patient_s_rows_does_not_narrow_the_interval(sample):
    ids = pl.Series(range(600))
    once = score(*sample, ids, 200)["auroc"]
    copied = score(*(np.tile(part, 4) for part in sample), pl.concat([ids] * 4), 200)["auroc"]
    assert copied == pytest.approx(once)
    assert once.low < once.value < once.high


def test_differences_are_paired(sample):
    labels, risks = sample
    assert (score(labels, risks, None, 50) - score(labels, risks / 2, None, 50))["auroc"] == (
        0,
        0,
        0,
    )


def test_every_bin_has_eleven_patients_of_each_outcome(sample):
    bins = risk_bins(*sample, pl.Series(range(600)))
    assert bins.height > 3
    assert bins["rows"].sum() == 600
    assert min(bins["positives"].min(), (bins["rows"] - bins["positives"]).min()) >= 11
    assert bins["risk"].is_sorted(descending=True)


def test_small_counts_and_the_rates_that_reveal_them_are_withheld():
    real = Privacy()
    assert [real.count(n) for n in (0, 1, 10, 11, 15, 1234)] == [
        "0",
        "<11",
        "<11",
        "<15",
        "20",
        "1,230",
    ]
    assert [real.rate(n, 1000) for n in (10, 995, 100)] == ["withheld", "withheld", "10%"]
    assert [real.rate(n, 3 * n) for n in (24, 84, 146)] == ["about 35%", "33%", "33%"]
    assert Privacy(simulated=True).count(3) == "3"


def test_a_histogram_leaves_out_bins_of_few_patients():
    ids = pl.Series([*range(40), *[99] * 40])
    assert Privacy().histogram(np.repeat([1, 5], 40), ids).rows() == [(1, 2, 40)]


def test_the_many_stays_of_one_patient_are_not_shown_as_a_group():
    stays = [stay("1", day(0), day(1), patient=str(n)) for n in range(300)]
    stays += [stay(str(n), day(3 * n), day(3 * n), patient="frequent") for n in range(120)]
    cohort = readmission_cohort(records_of(stays, data_end="2020-12-31"))
    shown = " ".join(text.get_text() for text in cohort_flow({"": cohort}, Privacy()).axes[0].texts)
    assert "420 episodes" in shown
    assert "(withheld) observed for under" in shown
    assert shown.count("outcome: withheld") == 1
    assert len(re.findall("outcome: (about )?0%", shown)) == 2


def test_a_rounding_error_is_no_lead():
    first, second = (Scores(np.full((9, len(METRICS)), value)) for value in (0.1 + 0.2, 0.3))
    assert (first - second)["accuracy"].sign == 0
