import numpy as np
import polars as pl
import pytest
from scipy.stats import binom, binomtest

from deeprlib import DeeprClassifier
from deeprlib.book.markup import _cell
from deeprlib.evaluation.rates import rate
from deeprlib.experiments.inspected import Inspected
from deeprlib.explain.contributions import Explainer, deletion_effects
from deeprlib.explain.motifs import check_held_out, mine, strongest
from deeprlib.explain.responses import window_responses
from deeprlib.explain.windows import motif_text, occurrences
from deeprlib.sentences.corpus import Sentences
from deeprlib.study.session import Study
from deeprlib.study.settings import Settings
from deeprlib.study.tasks import Task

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
    top = {}
    for signal in ("planted", "none"):
        task = Task(Study("test", Settings(size="small", signal=signal)), "readmission")
        network = Inspected.of(task, task.network(start=False, l2=1))
        words, rows = network.part("train")
        mined = mine(network.model, words, rows["patient_id"].rank("dense").to_numpy())
        top[signal] = check_held_out(strongest(mined), network.model, *network.part("test"))
        if signal == "planted":
            pairs = task.study.simulation("hospital").motifs
    planted = {" ".join(sorted(f"dx10:{code}" for code in pair)) for pair in pairs}
    assert len(planted & set(top["planted"]["words"])) >= 0.8 * len(planted) > 0
    assert top["none"]["passes"].sum() <= binom.ppf(0.99, top["none"].height, 0.025)


def test_html_in_a_name_stays_text():
    assert "<b>" not in _cell("<b>bold</b> and a long name")
