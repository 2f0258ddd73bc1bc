from collections import Counter
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from builders import day, event, records_of, stay
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from deeprlib import DeeprClassifier
from deeprlib.evaluation.calibration import calibration
from deeprlib.models.baselines import BoostedTrees, boosted_trees, utilisation_lr
from deeprlib.models.channels import HALF_LIVES, channels, family, terms
from deeprlib.models.fitting import fit_model, predict_risk
from deeprlib.models.presets import deepr_plus
from deeprlib.models.ridge import blend, level
from deeprlib.models.weights import averaged
from deeprlib.sentences import uci
from deeprlib.sentences.care import care_timelines
from deeprlib.sentences.counts import word_counts
from deeprlib.sentences.sequencing import Sequencing
from deeprlib.sentences.timelines import Timelines


def at(*times, patient="p"):
    return pl.DataFrame({"patient_id": patient, "index_time": times})


def test_a_timeline_by_hand():
    records = records_of(
        [stay("1", day(0), day(3), unplanned=False), stay("2", day(40), day(41))],
        [
            event("I50.9", "1", rank=1),
            event("I10", "1", rank=2),
            event("J18", "2"),
            event(None, time=day(10), setting="office"),
            event("R05", time=day(41), setting="emergency"),  # may have followed the discharge
            event("E11", prevalent=True),  # may have been learned at any time
        ],
        [{"patient_id": "p", "birth": day(-365 * 64), "sex": "F"}],
    )
    timeline = care_timelines(records, at(day(41)))
    assert " ".join(timeline[0]) == (
        "nights:3-4 stay:planned dx10:I50 dx10:I10 dx10:I509 visit:office "
        "1-3m nights:1 stay:unplanned dx10:J18"
    )
    facts = [timeline.lexicon[token] for token in timeline.facts[0]]
    assert facts == ["age:60-69", "sex:F", "months-observed:1-2"]
    assert care_timelines(records, at(day(41)), same_day=True)[0].count("dx10:R05") == 1


def test_the_facts_do_not_tell_who_will_be_seen_later():
    records = records_of([stay("1", day(9), day(10))], patients=[{"patient_id": p} for p in "pq"])
    later, never = care_timelines(records, at(day(0), day(0), patient=["p", "q"])).facts
    assert later.tolist() == never.tolist()


@pytest.mark.parametrize("words", [[], ["dx10:I50"], ["dx10:I50", "dx10:I10", "nights:1"]])
def test_deepr_plus_copes_with_a_handful_of_words(words):
    sentences, labels = [words[: n % 4] for n in range(80)], np.arange(80) % 2
    model = deepr_plus(epochs=1, pretrained={word: np.ones(32) for word in words})
    model.fit(sentences, labels, (sentences, labels))
    assert np.isfinite(model.decision_function([words, [], ["unknown"]])).all()


@settings(max_examples=40)
@given(
    visits=st.lists(st.tuples(st.sampled_from("pq"), st.integers(0, 6), st.sampled_from([0, 9]))),
    stays=st.lists(
        st.tuples(st.sampled_from("pq"), st.integers(0, 6), st.integers(0, 2)),
        unique_by=lambda stay: stay[:2],  # rows with the same start are one stay
    ),
    moment=st.sampled_from(["discharge", "landmark", "stated"]),
)
def test_faded_counts_equal_a_naive_recount_of_the_past(visits, stays, moment):
    events = [event("R05", patient=who, time=day(d, h), setting="office") for who, d, h in visits]
    events += [event("I10", str(n), patient=who) for n, (who, *_) in enumerate(stays)]
    admissions = [stay(str(n), day(d), day(d + k), patient=w) for n, (w, d, k) in enumerate(stays)]
    records = records_of(admissions, events, [{"patient_id": "p"}, {"patient_id": "q"}])
    rows = pl.concat([at(*(day(d) for d in (5, 0, 2, 3, 8)), patient=who) for who in "qp"])
    timelines = Sequencing(style="care", moment=moment).sentences(records, rows)
    counts = word_counts(timelines, half_life=4).toarray()

    for (patient, now), found in zip(rows.rows(), counts, strict=True):
        today = now - timedelta(days=moment == "landmark")
        known = [
            ("dx10:I10", day(d + k)) for w, d, k in stays if w == patient and day(d + k) <= today
        ]
        known += [
            ("dx10:R05", day(d))
            for who, d, hour in visits
            if who == patient and (day(d) < now or (moment == "stated" and day(d, hour) == now))
        ]
        expected = Counter()
        for word, when in known:
            expected[word] += 0.5 ** ((today - when).days / 4)
        codes = {w: c for w, c in zip(timelines.lexicon, found, strict=True) if c and "dx" in w}
        assert codes == pytest.approx(dict(expected))


def test_the_joined_network_gives_the_mean_log_odds():
    random = np.random.default_rng(0)
    sentences = [list(random.choice(list("abcdef"), random.integers(8))) for _ in range(60)]
    options = {"embedding_dim": 4, "filters": 3, "widths": (1, 3), "epochs": 2, "min_count": 1}
    models = [
        DeeprClassifier(random_state=seed, **options).fit(sentences, np.arange(60) % 2)
        for seed in range(3)
    ]
    joined = averaged([model.network_ for model in models]).logits(models[0].encode(sentences))
    mean = np.mean([model.decision_function(sentences) for model in models], axis=0)
    np.testing.assert_allclose(joined, mean, atol=1e-6)


@pytest.fixture(scope="module")
def recent_visits():
    """Everyone has the same 20 visits. Only their dates tell the risk."""
    random, patients = np.random.default_rng(0), 3000
    recent = random.integers(0, 8, patients)
    days = np.where(np.arange(20) < 20 - recent[:, None], 0, 990).astype(np.int32).ravel()
    starts, now = np.arange(patients) * 20, np.full(patients, 1000, np.int32)
    facts = np.empty((patients, 0), np.int32)
    timelines = Timelines(("visit:office",), 0 * days, starts, starts + 20, days, now, facts)
    risks = expit(2 * np.log1p(recent) - 3)
    return timelines, (random.random(patients) < risks).astype(int), risks


@pytest.mark.parametrize(
    ("model", "sees_time"),
    [
        (DeeprClassifier(), False),
        (deepr_plus(), True),
        (boosted_trees().set_params(model__max_trees=100), True),
        (utilisation_lr(), True),
    ],
)
def test_only_models_that_see_time_find_a_signal_planted_in_it(recent_visits, model, sees_time):
    timelines, labels, risks = recent_visits
    train, dev, test = slice(1600), slice(1600, 2000), slice(2000, None)
    fitted = fit_model(model, (timelines[train], labels[train]), (timelines[dev], labels[dev]))
    auroc = roc_auc_score(labels[test], predict_risk(fitted, timelines[test]))
    best = roc_auc_score(labels[test], risks[test])
    assert auroc == pytest.approx(best if sees_time else 0.5, abs=0.015)


def test_calibration_finds_a_planted_slope_and_blending_mends_it():
    random = np.random.default_rng(0)
    odds = random.normal(-1, 1, 40_000)
    labels, ids = random.random(len(odds)) < expit(odds), pl.Series(range(len(odds)))
    assert calibration(labels, expit(2 * odds), ids).slope.value == pytest.approx(0.5, abs=0.02)
    intercept = calibration(labels, expit(odds + 1), ids).intercept
    assert intercept.low < -1 < intercept.high
    (slope,) = blend(2 * odds[:, None] + 1, labels, [1], spread=0.25)
    assert (slope, level(odds + 0.5, labels)) == pytest.approx((0.5, -0.5), abs=0.03)


def test_deepr_plus_predicts_a_rare_outcome_at_its_rate():
    random = np.random.default_rng(0)
    sentences = random.integers(30, size=(6000, 4)).astype(str).tolist()
    labels = np.arange(6000) % 200 == 0
    model = deepr_plus().fit(sentences[:5000], labels[:5000], (sentences[5000:], labels[5000:]))
    assert model.predict_proba(sentences)[:, 1].mean() == pytest.approx(0.005, rel=0.02)


def test_a_uci_sentence_holds_earlier_stays_but_no_later_one():
    columns = {"patient_id": list("aab"), "diag_1": ["38", "250.01", "E909"]}
    stays = pl.DataFrame(columns | {"diag_2": [None, "V45", None], "diag_3": ["8", None, None]})
    assert list(uci.histories(stays, uci.code_words())) == [
        ["dx9:038", "dx9:008"],
        ["dx9:038", "dx9:008", "dx9:250", "dx9:V45"],
        ["dx9:E909"],
    ]


def test_channels_agree_with_counting_each_word_by_hand():
    random = np.random.default_rng(0)
    lexicon = ("RAREWORD", "age:50-59", "dx10:A", "dx10:B", "visit:office")
    days = np.sort(random.integers(400, size=60)).astype(np.int32)
    tokens = random.choice([0, 2, 3, 4], 60).astype(np.int32)
    starts, stops = np.array([0, 0, 0, 20, 60]), np.array([0, 7, 20, 60, 60])
    now = np.array([0, days[6], days[19] + 30, 400, 400], np.int32)
    facts = np.array([[1, -1], [0, 1], [0, 0], [-1, -1], [0, 0]], np.int32)
    timelines = Timelines(lexicon, tokens, starts, stops, days, now, facts)
    names = terms(lexicon)

    expected = np.zeros((5, 4, len(names)))
    for row, span in enumerate(map(slice, starts, stops, strict=True)):
        for word, name in enumerate(lexicon):
            ages = now[row] - days[span][tokens[span] == word]
            counts = [len(ages) > 0, *((0.5 ** (ages / h)).sum() for h in HALF_LIVES)]
            for term in (word, names.index(family(name))):
                expected[row, :, term] += [count * (count >= 0.01) for count in counts]
    expected[:, 1:], expected[:, 0, 5:] = np.log1p(expected[:, 1:]), np.log1p(expected[:, 0, 5:])
    expected[:, 0, :5] += (facts[:, :, None] == np.arange(5)).sum(1)
    found = channels(timelines, HALF_LIVES)
    np.testing.assert_allclose(found.toarray(), expected.reshape(5, -1), atol=1e-6)
    assert found.nnz == np.count_nonzero(expected)


def test_trees_with_too_many_columns_keep_a_rare_cause_and_a_common_pair(monkeypatch):
    monkeypatch.setattr("deeprlib.models.baselines.MOST_CELLS", 0)
    monkeypatch.setattr("deeprlib.models.baselines.FEWEST_COLUMNS", 10)
    random = np.random.default_rng(0)
    present = random.random((8000, 300)) < np.r_[0.5, 0.5, np.full(298, 0.02)]
    labels = (present[:, 0] ^ present[:, 1] | present[:, 250]).astype(int)
    inputs = sparse.csr_matrix(present, dtype=np.float32)
    trees = BoostedTrees().fit(inputs[:6000], labels[:6000], (inputs[6000:7000], labels[6000:7000]))
    assert len(trees.columns_) == 10 and {0, 1, 250} <= set(trees.columns_)
    assert (trees.predict_proba(inputs[7000:]).argmax(1) == labels[7000:]).mean() > 0.99
