"""The code that draws conclusions: choosing settings, averaging folds and seeds, and verdicts."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit
from sklearn.base import BaseEstimator
from sklearn.metrics import log_loss, roc_auc_score

from deeprlib.book.page import in_words, where_it_holds
from deeprlib.cohorts.cohort import Cohort, Flow
from deeprlib.cohorts.folds import folds_for, validation_folds
from deeprlib.cohorts.splits import with_split
from deeprlib.evaluation.calibration import calibration, recalibration
from deeprlib.evaluation.clinical import risk_bins, top_precision
from deeprlib.evaluation.metrics import METRICS, Estimate, Scores, score, verdict
from deeprlib.experiments import che
from deeprlib.experiments.che import BINARY, BOW, CNN, NETWORK_INPUTS, POOLINGS, RELU, SHUFFLED
from deeprlib.models.baselines import bow_lr
from deeprlib.study.comparison import Comparison, Trial, compare, over_seeds
from deeprlib.study.tuning import Candidate

KEY = ("model", "")


def bare_study(resamples):
    uncached = SimpleNamespace(
        map=lambda function, calls: [function(*call) for call in calls],
        run=lambda calls: [function(*call) for function, call in calls],
    )
    return SimpleNamespace(cache=uncached, size=SimpleNamespace(resamples=resamples), seed=0)


class Scaled(BaseEstimator):
    """Its log odds are one column of the input times `scale`. The last column numbers the rows."""

    def __init__(self, column=0, scale=1.0):
        self.column, self.scale = column, scale

    def fit(self, inputs, labels):
        self.seen_ = set(inputs[:, -1])
        return self

    def decision_function(self, inputs):
        return self.scale * inputs[:, self.column]


class Stopping(Scaled):
    def __init__(self, column=0, scale=1.0, epochs=99):
        super().__init__(column, scale)
        self.epochs = epochs

    def fit(self, inputs, labels, validation_data=None):
        self.stop_ = {"epochs": 8}
        return super().fit(inputs, labels)


def cohort_of(labels, ids=None, seed=0):
    rows = pl.DataFrame({"patient_id": range(len(labels)) if ids is None else ids, "label": labels})
    rows = rows.cast({"patient_id": pl.String, "label": pl.Int8})
    patients = rows.select("patient_id").unique()
    return Cohort(
        "task", "prospective", with_split(rows, seed, patients), Flow("", 0), "", patients
    )


def risky(rows, seed=0, centre=-1):
    random = np.random.default_rng(seed)
    odds = random.normal(centre, 1, rows)
    return odds, (random.random(rows) < expit(odds)).astype(int)


def compared(cohort, estimator, columns, grid=None, pooled=False):
    candidate = Candidate(estimator, np.column_stack([*columns, range(len(cohort))]), grid or {})
    trial = Trial(cohort, folds_for(cohort, 0, pooled), {KEY: candidate})
    return compare([trial], bare_study(200))[0]


@pytest.mark.parametrize("rows", [600, 6000], ids=["cross-validation", "development split"])
def test_log_loss_chooses_between_models_that_rank_alike(rows):
    odds, labels = risky(rows)
    grid = {"scale": [0.01, 1, 10]}
    (tuned,) = compared(cohort_of(labels), Scaled(), [odds], grid).tuned[KEY]
    assert tuned.parameters == {"scale": 1}
    held_out = tuned.held_out.rows
    assert tuned.loss == pytest.approx(log_loss(labels[held_out], expit(odds[held_out])))


@pytest.mark.parametrize("rows", [600, 6000], ids=["cross-validation", "development split"])
def test_test_patients_have_no_say(rows):
    odds, labels = risky(rows)
    cohort = cohort_of(labels)
    test = cohort.split.test
    oracle = odds * 0.7
    oracle[test] = 20 * (labels[test] - 0.5)
    (tuned,) = compared(cohort, Scaled(), [oracle, odds], {"column": [0, 1]}).tuned[KEY]
    assert tuned.parameters == {"column": 1}
    assert not set(test) & (tuned.model.seen_ | set(tuned.held_out.rows))


@pytest.mark.parametrize(("rows", "epochs"), [(600, 6), (6000, 99)])
def test_after_cross_validation_the_winner_takes_as_many_steps_on_all_the_rows(rows, epochs):
    odds, labels = risky(rows)
    cohort = cohort_of(labels)
    (tuned,) = compared(cohort, Stopping(), [odds]).tuned[KEY]
    assert tuned.model.epochs == epochs
    assert (set(cohort.split.dev) <= tuned.model.seen_) == (rows == 600)


def test_validation_folds_keep_patients_whole_and_share_out_the_cases():
    cohort = cohort_of(np.repeat(risky(400, centre=-2)[1], 2), np.repeat(range(400), 2))
    train, dev, _ = cohort.split
    parts, ids = validation_folds(cohort, cohort.split, 0), cohort.rows["patient_id"]
    assert sorted(np.concatenate([part.dev for part in parts])) == sorted([*train, *dev])
    assert not any(set(ids[part.train]) & set(ids[part.dev]) for part in parts)
    assert np.ptp([cohort.labels[part.dev].sum() for part in parts]) <= 2


def test_each_fold_is_given_its_own_learned_parameters():
    odds, labels = risky(3000)
    cohort = cohort_of(labels)
    candidate = Candidate(Scaled(), odds[:, None], per_fold={"scale": [1, 2, 3, 4, 5]})
    (result,) = compare(
        [Trial(cohort, folds_for(cohort, 0, True), {KEY: candidate})], bare_study(0)
    )
    tested = result.rows["patient_id"].cast(int).to_numpy()
    np.testing.assert_allclose(logit(result.risks[KEY]), odds[tested] * (result.folds + 1), 1e-5)


def test_folds_are_scored_apart_and_averaged():
    labels, folds = np.array([0, 1, 0, 1, 0, 1, 1, 0, 0]), np.array([0, 0, 1, 1, 1, 1, 1, 2, 2])
    risks = np.array([0.8, 0.9, 0.1, 0.2, 0.3, 0.4, 0.5, 0.5, 0.5])
    # All of one pair is in order, then five of six. The last fold has no pair.
    assert score(labels, risks, folds=folds)["auroc"].value == pytest.approx((1 + 5 / 6) / 2)
    losses = [log_loss(labels[folds == n], risks[folds == n], labels=[0, 1]) for n in range(3)]
    assert score(labels, risks, folds=folds)["log_loss"].value == pytest.approx(np.mean(losses))


def test_a_fold_with_flat_or_shifted_risks_changes_no_ranking():
    odds, labels = risky(4000)
    folds, ids = np.arange(4000) % 2, pl.Series(range(4000))
    risks, spoiled = expit(odds), expit(np.where(folds, odds / 1000 + 2, odds))
    rows = pl.DataFrame({"patient_id": ids, "label": labels, "fold": folds})

    def rankings(risks):
        auroc = score(labels, risks, ids, 50, 0, folds)["auroc"]
        recall = risk_bins(labels, risks, ids, 10, folds)["recall"].to_list()
        return auroc, top_precision(rows, risks, [0.1], 0), recall

    assert rankings(spoiled) == rankings(risks)
    assert roc_auc_score(labels, spoiled) < roc_auc_score(labels, risks) - 0.05
    assert calibration(labels, spoiled, ids, folds).slope.value == pytest.approx(1, abs=0.1)


def test_an_interval_over_seeds_covers_their_spread():
    odds, labels = risky(4000)
    noise = np.random.default_rng(1).normal(size=4000)
    steady = [compared(cohort_of(labels), Scaled(), [odds], pooled=True)] * 5
    varied = [
        compared(cohort_of(labels), Scaled(), [odds + n * noise], pooled=True) for n in range(5)
    ]
    one, repeated, mixed = (
        result[KEY]["auroc"] for result in (steady[0], over_seeds(steady), over_seeds(varied))
    )
    assert repeated == pytest.approx(one)  # the same patients five times are no more evidence
    assert mixed.value == pytest.approx(np.mean([run[KEY]["auroc"].value for run in varied]))
    assert mixed.high - mixed.low > 2 * (one.high - one.low)


def test_recalibration_spreads_flat_risks_and_refuses_noise():
    odds, labels = risky(3000)
    ids = pl.Series(range(3000))
    slope, intercept = recalibration(labels, expit(odds / 100 - 2.4), ids)
    np.testing.assert_allclose(slope * (odds / 100 - 2.4) + intercept, odds, atol=0.25)
    for useless in (np.full(3000, 0.3), expit(risky(3000, seed=1)[0]), expit(-odds)):
        assert recalibration(labels, useless, ids) is None


def test_a_heavy_penalty_leaves_the_mean_risk_of_a_rare_outcome_alone():
    sentences, labels = [["a"], ["a", "b"]] * 500, np.arange(1000) < 10
    model = bow_lr(1).set_params(model__alpha=1e4).fit(sentences, labels)
    assert model.predict_proba(sentences)[:, 1].mean() == pytest.approx(0.01, rel=0.02)


def test_the_binary_bag_ignores_repeats():
    features = bow_lr(1, binary=True)["features"].fit_transform([["a", "a", "b"], ["b"] * 3])
    assert features.toarray().tolist() == [[0, 1, 1], [0, 1, 0]]


def test_verdicts():
    above, across, below = Estimate(2, 1, 3), Estimate(1, -1, 3), Estimate(-2, -3, -1)
    assert verdict(above, above) == "holds"
    assert verdict(above, across) == "cannot tell"
    assert verdict(above, across, below) == "does not hold"
    assert verdict(below, above=-4) == "holds"
    said = where_it_holds({"a": above, "b": across, "c": below})
    assert said == "holds for a, fails for c, and is undecided for b"
    assert in_words(below, "X", "Y").startswith("X is behind Y (difference −2.000")
    assert f"{Estimate(-0.0001, -0.2, 0.1):+.3f}" == "0.000 (−0.200 to +0.100)"


def scored(changes):
    """Che's models, each with an AUROC of 0.7 unless changed, and with no doubt about it."""
    keys = [("cnn", name) for name in NETWORK_INPUTS] + [("pooled_lr", name) for name in POOLINGS]
    values = dict.fromkeys(keys + che.BASELINES, 0.7) | changes
    scores = {key: Scores(np.full((3, len(METRICS)), value)) for key, value in values.items()}
    return replace(Comparison(None, None, 0, 0), scores=scores)


def test_a_lead_is_over_the_better_bag_of_words():
    assert scored({CNN: 0.75, BINARY: 0.78}).lead(CNN).value == pytest.approx(-0.03)
    assert scored({CNN: 0.75, BOW: 0.72}).lead(CNN).value == pytest.approx(0.03)


POOLED = {model: (f"pooled_{model}", "W2v-All") for model in ("lr", "svm", "rf")}
SUMMED = ("pooled_lr", "W2v-Sum")


@pytest.mark.parametrize(
    ("disease", "claim", "for_it", "against_it"),
    [
        ("diabetes", "The network beats every", {CNN: 0.8}, {CNN: 0.8, BINARY: 0.9}),
        ("diabetes", "The network adds more", {CNN: 0.8}, {CNN: 0.81, POOLED["lr"]: 0.8}),
        ("heart failure", "The network is among", {CNN: 0.69}, {CNN: 0.67}),
        ("heart failure", "Word2vec adds more", {CNN: 0.81, POOLED["lr"]: 0.8}, {CNN: 0.8}),
        ("diabetes", "The network does best", {CNN: 0.8}, {CNN: 0.8, ("cnn", "Raw"): 0.9}),
        ("diabetes", "Several widths", {CNN: 0.8}, {("cnn", "W2v one width"): 0.8}),
        ("diabetes", "Tanh", {RELU: 0.6}, {RELU: 0.8}),
        ("diabetes", "The order", {SHUFFLED: 0.6}, {SHUFFLED: 0.8}),
        (
            "diabetes",
            "Word2vec helps both",
            {POOLED["lr"]: 0.8, POOLED["svm"]: 0.8},
            {POOLED["lr"]: 0.8, POOLED["svm"]: 0.8, BINARY: 0.9},
        ),
        ("diabetes", "The forest loses", {POOLED["rf"]: 0.71}, {POOLED["rf"]: 0.73}),
        ("diabetes", "Summed word2vec", {SUMMED: 0.8}, {SUMMED: 0.8, BINARY: 0.9}),
    ],
)
def test_each_claim_points_the_right_way(disease, claim, for_it, against_it):
    def judged(changes):
        rows = che.onset_claims(disease, scored(changes))
        (row,) = (row for row in rows if row["the paper's claim"].startswith(claim))
        return row["verdict"]

    assert (judged(for_it), judged(against_it)) == ("holds", "does not hold")


def test_the_claims_about_early_prediction_point_the_right_way():
    def judged(now, early):
        results = {0: scored({CNN: now}), 180: scored({CNN: early})}
        return [row["verdict"] for row in che.early_claims("diabetes", results)]

    assert judged(0.9, 0.8) == ["holds"] * 3
    assert judged(0.9, 0.69) == ["holds", "holds", "does not hold"]
    assert judged(0.5, 0.6) == ["does not hold"] * 3
