"""DeeprClassifier as its users meet it."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline

from deeprlib import DeeprClassifier
from deeprlib.sentences.corpus import Sentences
from deeprlib.sentences.vocabulary import RAREWORD, Vocabulary


def planted(n, seed=0, words=200):
    """Every record holds A and B once. They are adjacent only in cases."""
    rng = np.random.default_rng(seed)
    labels = np.arange(n) % 2
    records = []
    for label in labels:
        record = [f"w{word}" for word in rng.integers(words, size=rng.integers(12, 30))]
        at = rng.integers(len(record) - 7)
        record[at], record[at + (1 if label else 7)] = "A", "B"
        records.append(record)
    return records, labels


X, Y = planted(200, words=10)


def small(**options):
    return DeeprClassifier(**{"embedding_dim": 8, "filters": 6, "epochs": 2} | options)


@pytest.fixture(scope="module")
def model():
    return small().fit(X, Y)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"embedding": "one_hot"},
        {"embedding": "both", "activation": "tanh", "hidden": 50, "optimizer": "adadelta"},
    ],
    ids=["defaults", "one_hot", "che"],
)
def test_learns_a_motif_that_a_bag_of_words_cannot_see(options):
    model = DeeprClassifier(**options).fit(*planted(2000))
    records, labels = planted(400, seed=1)
    assert roc_auc_score(labels, model.predict_proba(records)[:, 1]) > 0.97
    assert [row["epoch"] for row in model.history_] == list(range(1, 11))
    assert model.best_epoch_ == 10


def test_a_record_scores_the_same_alone_and_beside_a_long_one(model):
    for record in ([], ["A"], X[0]):
        beside = model.predict_proba([X[1] * 9, record, X[2]])[1]
        assert_array_equal(model.predict_proba([record])[0], beside)


def test_every_word_of_a_record_shorter_than_the_filter_counts():
    model = small(widths=(5,), activation="tanh").fit([[], ["A"], *X], [0, 1, *Y])
    records = [["w1", "w2", "w3", "w4"][:length] for length in range(5)]
    records += [[*r[:i], "A", *r[i + 1 :]] for r in records for i in range(len(r))]
    scores = model.decision_function(records)
    assert np.isfinite(scores).all()
    assert len(set(scores)) == len(records)


def test_no_records_and_only_empty_records(model):
    assert model.predict_proba([]).shape == (0, 2)
    assert model.transform([]).shape == (0, 18)
    blind = small().fit([[]] * 10, [1] + [0] * 9)
    assert blind.predict_proba([[]])[0, 1] == pytest.approx(0.1, abs=0.01)


def test_adadelta_defaults_to_a_rate_of_one_and_the_loss_falls():
    default = small(optimizer="adadelta", epochs=30, dropout=0).fit(X, Y)
    assert default.history_ == clone(default).set_params(learning_rate=1.0).fit(X, Y).history_
    assert default.history_[-1]["train_loss"] < default.history_[0]["train_loss"] - 0.02


def run(code, **environment):
    command = [sys.executable, "-c", code]
    clean = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}
    return subprocess.run(
        command, env=clean | environment, capture_output=True, text=True, check=True
    )


def test_processes_and_thread_counts_agree_without_tensorflow():
    code = """
import hashlib, sys
import numpy as np
from deeprlib import DeeprClassifier
rng = np.random.default_rng(0)
X = [[f"w{w}" for w in rng.integers(900, size=n)] for n in rng.integers(60, size=600)]
model = DeeprClassifier(epochs=1, hidden=64).fit(X, rng.integers(2, size=600))
assert not {"tensorflow", "keras"} & set(sys.modules)
arrays = [*model.weights_.values(), model.predict_proba(X), *model.winners(X)]
print(hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest())
"""
    one, two = (run(code, OPENBLAS_NUM_THREADS=n, PYTHONHASHSEED=n).stdout for n in "12")
    assert one == two != ""


def test_the_keras_backend_prints_nothing():
    done = run(
        "from deeprlib import DeeprClassifier\n"
        "DeeprClassifier(4, 2, (2,), 1, backend='keras').fit([['a'], ['b']], [0, 1])"
    )
    assert done.stdout + done.stderr == ""


def test_both_backends_train_alike():
    # One batch holds every word, so lazy and dense updates coincide.
    options = {"dropout": 0, "batch_size": 200, "epochs": 3, "optimizer": "adadelta"}
    fast, plain = (small(backend=b, **options).fit(X, Y, (X, Y)) for b in ("fast", "keras"))
    assert_allclose(fast.decision_function(X), plain.decision_function(X), atol=1e-4)
    assert fast.history_ == [pytest.approx(row, abs=1e-4) for row in plain.history_]


@pytest.mark.parametrize("patience", [2, None])
def test_validation_keeps_the_best_epoch(patience):
    model = small(epochs=12, patience=patience, learning_rate=0.02)
    model.fit(X, Y, validation_data=(X, 1 - Y))
    losses = [row["dev_loss"] for row in model.history_]
    assert model.best_epoch_ == np.argmin(losses) + 1 < 10
    assert len(losses) == (model.best_epoch_ + 2 if patience else 12)
    assert log_loss(1 - Y, model.predict_proba(X)) == pytest.approx(min(losses))


def test_trims_to_the_last_words_and_reads_unknown_ones_as_rare(model):
    long = [word for record in X[:20] for word in record]
    assert_array_equal(model.transform([long]), model.transform([long[-100:]]))
    assert_array_equal(model.transform([["unseen"]]), model.transform([[RAREWORD]]))
    assert small(max_words=None).fit(X, Y).encode([long]).lengths == [len(long)]


def test_patient_vectors_are_ordered_by_width_and_give_the_logit():
    model = small(widths=(4, 2)).fit(X, Y)
    assert model.filter_widths_.tolist() == [2] * 6 + [4] * 6
    pooled, start = model.winners(X)
    assert (start > -model.filter_widths_).all()
    assert (start < Sentences.of(X).lengths[:, None]).all()
    logits = pooled @ model.weights_["output"] + model.weights_["output_bias"]
    assert_allclose(logits, model.decision_function(X), atol=1e-6)


def test_pretrained_vectors_are_rescaled_together_and_can_stay_fixed():
    pretrained = {"A": np.arange(8.0), "B": np.full(8, 50.0), "unused": np.ones(8)}
    vocabulary = Vocabulary((RAREWORD, "A", "B"))
    fixed, both = (
        small(pretrained=pretrained, vocabulary=vocabulary, embedding=kind).fit(X, Y)
        for kind in ("fixed", "both")
    )
    factor = fixed.embeddings_[2, 0] / 50
    assert 0 < factor < 0.1
    assert_allclose(fixed.embeddings_[1], factor * np.arange(8), rtol=1e-6)
    assert_array_equal(both.weights_["fixed"], fixed.embeddings_)
    assert (both.embeddings_ != fixed.embeddings_).any()


def test_works_with_scikit_learn(model):
    assert_array_equal(pickle.loads(pickle.dumps(model)).transform(X), model.transform(X))
    assert_array_equal(clone(model).fit(Sentences.of(X), Y).transform(X), model.transform(X))
    names = np.array(["home", "readmitted"])[Y]
    search = GridSearchCV(small(), {"l2": [0.1, 10]}, cv=2, scoring="roc_auc", error_score="raise")
    assert search.fit(X, names).classes_.tolist() == ["home", "readmitted"]
    assert set(search.predict(X)) <= set(names)
    pipeline = make_pipeline(small(), LogisticRegression())
    assert len(cross_val_score(pipeline, Sentences.of(X), Y, cv=2, error_score="raise")) == 2
    with pytest.raises(NotFittedError):
        small().predict(X)


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({}, (X, [1] * 200), "two classes"),
        ({}, (X, np.arange(200) % 3), "two classes"),
        ({}, (X, Y[1:]), "200 records but 199 labels"),
        ({}, (X, Y, (X, Y + 1)), "validation_data"),
        ({}, (X, Y, ([], [])), "validation_data"),
        ({"activation": "gelu"}, (X, Y), "activation must be one of"),
        ({"widths": ()}, (X, Y), "widths"),
        ({"widths": (0, 3)}, (X, Y), "widths"),
        ({"dropout": 1}, (X, Y), "dropout"),
        ({"learning_rate": 0}, (X, Y), "learning_rate"),
        ({"pretrained": {"A": np.ones(3)}}, (X, Y), "embedding_dim is 8"),
        ({"pretrained": {}, "embedding": "one_hot"}, (X, Y), "one_hot"),
    ],
)
def test_bad_input_is_explained(options, arguments, message):
    with pytest.raises(ValueError, match=message):
        small(**options).fit(*arguments)
