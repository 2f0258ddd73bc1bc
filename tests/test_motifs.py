import numpy as np
import polars as pl
import pytest
from scipy.stats import binom, binomtest

from deeprlib import DeeprClassifier
from deeprlib.evaluation.rates import rate
from deeprlib.explain.contributions import Explainer, deletion_effects
from deeprlib.explain.responses import window_responses
from deeprlib.explain.windows import motif_text, occurrences
from deeprlib.sentences.corpus import Sentences
from deeprlib.study.motifs import known_answers
from deeprlib.study.page import _cell
from deeprlib.study.session import Study
from deeprlib.study.settings import Settings

WORDS = [*"abcdef", "0-1m", "TRANSFER"]


@pytest.fixture(scope="module")
def corpus():
    random = np.random.default_rng(0)
    lists = [random.choice(WORDS, random.integers(12)).tolist() for _ in range(1500)]
    return Sentences.of(lists), np.array(["a b" in " ".join(words) for words in lists])


@pytest.mark.parametrize(
    "options",
    [{}, {"embedding": "one_hot"}, {"activation": "tanh", "hidden": 8, "embedding": "both"}],
)
def test_contributions_and_bias_sum_to_the_logit(corpus, options):
    sentences, labels = corpus
    model = DeeprClassifier(16, 10, max_words=9, **options).fit(sentences, labels)
    explainer = Explainer.around(model, sentences)
    totals = (
        explainer.contributions(sentences).group_by("row").agg(pl.sum("contribution")).sort("row")
    )
    np.testing.assert_allclose(
        totals["contribution"] + explainer.bias, model.decision_function(sentences), atol=1e-4
    )


def test_the_top_motif_is_the_one_that_matters(corpus):
    sentences, labels = corpus
    model = DeeprClassifier().fit(sentences, labels)
    explainer = Explainer.around(model, sentences)
    top = explainer.contributions(sentences[labels]).filter(pl.col("row").is_first_distinct())
    assert (top["words"] == "a b").mean() > 0.7
    effects = deletion_effects(explainer, sentences[labels], 0)
    assert effects["top"].mean() < effects["random"].mean()


def test_window_responses_pool_to_the_patient_vector(corpus):
    model = DeeprClassifier(8, 4, (2, 3, 5), epochs=1).fit(*corpus)
    responses, _ = window_responses(model, ["a", "b", "c"])
    pooled = (np.nanmax(responses, 1) + model.weights_["bias"]).clip(0)
    np.testing.assert_allclose(pooled, model.transform([["a", "b", "c"]])[0], atol=1e-5)


def test_order_is_free_within_a_phrase_only():
    assert motif_text([2, 0, -1, 6, 1], WORDS) == "a c 0-1m b"


def test_occurrences_equal_a_naive_search(corpus):
    def holds(words, first, between, second):
        for start, word in enumerate(words):
            for stop in range(start + 1, min(start + 4, len(words))):
                crossed = [w for w in words[start + 1 : stop] if len(w) > 1]
                if (word, crossed, words[stop]) == (first, between, second):
                    return True
        return False

    sentences = corpus[0]
    found = occurrences(sentences, ["a b", "a 0-1m b", "unknown"], 4)
    together = [
        row for row, s in enumerate(sentences) if holds(s, "a", [], "b") or holds(s, "b", [], "a")
    ]
    later = [row for row, s in enumerate(sentences) if holds(s, "a", ["0-1m"], "b")]
    assert found.filter(words="a b")["row"].to_list() == together
    assert found.filter(words="a 0-1m b")["row"].to_list() == later


def test_a_rate_is_wilson_s_and_copied_rows_do_not_narrow_it():
    rows = pl.DataFrame({"patient_id": range(50), "label": [1] * 10 + [0] * 40})
    wilson = binomtest(10, 50).proportion_ci(method="wilson")
    assert rate(rows) == pytest.approx((0.2, *wilson), abs=1e-4)
    assert rate(pl.concat([rows] * 3)) == pytest.approx(rate(rows))


def test_planted_motifs_are_mined_and_noise_does_not_pass(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study = Study("test", Settings(size="small"))
    planted, empty = (pl.DataFrame(known_answers(study, signal)) for signal in ("planted", "none"))
    assert planted["found"].sum() >= 0.8 * planted["planted"].sum() > 0
    assert empty["passed"].sum() <= binom.ppf(0.99, empty["checked"].sum(), 0.025)


def test_html_in_a_name_stays_text():
    assert "<b>" not in _cell("<b>bold</b> and a long name")
