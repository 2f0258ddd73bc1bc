"""Training on Keras, and handing a network over to it."""

import gc
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

from deeprlib import DeeprClassifier
from deeprlib.models.keras_model import keras, tf
from deeprlib.study.saved import SavedModel

SAVED = Path(__file__).parent / "saved_models"
RANDOM = np.random.default_rng(0)
X = [[f"w{w}" for w in RANDOM.integers(12, size=n)] for n in RANDOM.integers(20, size=129)]
Y = np.array(["w0" in record for record in X])
ODD = [[], ["w0"], ["w1", "unseen"], ["w2", "w0"] * 80, *X[:9]]
NETWORKS = [
    {},
    {"embedding": "fixed", "widths": (1, 2, 2)},
    {"embedding": "both", "activation": "tanh", "hidden": 5, "optimizer": "adadelta"},
    {"embedding": "one_hot"},
    {"seeds": 3},
]


def small(**options):
    return DeeprClassifier(**{"embedding_dim": 8, "filters": 6, "epochs": 2} | options)


def run(code, *arguments):
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.parametrize("options", [*NETWORKS[:-1], {"seeds": 3, "half_lives": (1, 60)}])
def test_the_keras_backend_learns(options):
    # The last batch holds one record, which is too few to cut into parts.
    model = small(**options | {"epochs": 4}, batch_size=16, dropout=0, backend="keras")
    model.fit(X, Y, (X, Y))
    assert model.history_[-1]["dev_loss"] < model.history_[0]["dev_loss"]
    assert np.isfinite(model.predict_proba(ODD)).all()


def test_one_seed_gives_one_model_and_no_fit_stays_in_memory():
    from tensorflow.python.framework.ops import gradient_registry

    def fit():
        risks = small(backend="keras").fit(X, Y).predict_proba(X)
        gc.collect()
        graphs = sum(issubclass(type(one), tf.Graph | keras.Layer) for one in gc.get_objects())
        return risks, graphs + len(gradient_registry.list())

    (first, before), (second, after) = fit(), fit()
    assert_allclose(first, second, atol=1e-6)
    assert after <= before


def test_a_worker_trains_quietly_and_returns_a_model_that_needs_no_tensorflow():
    done = run("""
import sys
from joblib import Parallel, delayed
from deeprlib import DeeprClassifier
fit = DeeprClassifier(4, 2, (2,), 1, seeds=6, backend="keras").fit
[model] = Parallel(2)([delayed(fit)([["a"], ["b"]], [0, 1])])
model.predict_proba([["a"]])
assert not {"tensorflow", "keras"} & set(sys.modules)
""")
    assert done.stdout + done.stderr == ""


def test_exported_models_give_the_same_risks_without_the_library(tmp_path):
    models = [small(**options).fit(X, Y) for options in NETWORKS]
    for name in ("format_1_deepr", "format_1_che"):
        models.append(SavedModel.load(SAVED / name).explainer.model)
    cases = {}
    for number, model in enumerate(models):
        records, path = [*ODD, model.vocabulary_.words[:9]], str(tmp_path / f"{number}.keras")
        model.to_keras().save(path)
        numbers, risks = model.pad(records), model.predict_proba(records)[:, 1]
        cases[path] = [(numbers, risks), (np.pad(numbers, [(0, 0), (0, 7)]), risks)]
        cases[path] += [(model.pad([records[row]]), risks[[row]]) for row in range(3)]
    (tmp_path / "cases").write_bytes(pickle.dumps(cases))
    code = """
import pickle, sys
sys.modules["deeprlib"] = None
import keras, numpy as np
for path, cases in pickle.load(open(sys.argv[1], "rb")).items():
    model = keras.saving.load_model(path)
    for numbers, risks in cases:
        np.testing.assert_allclose(model(numbers), risks, atol=1e-5)
    np.testing.assert_allclose(model.predict(cases[0][0], verbose=0), cases[0][1], atol=1e-5)
"""
    run(code, tmp_path / "cases")


def test_pad_trims_and_counts_words_from_one():
    model = small(min_count=1, max_words=3).fit([["a", "a"], ["b"]], [0, 1])
    numbers = model.pad([["b", "a", "unseen", "b"], ["a"], []])
    assert_array_equal(numbers, [[2, 1, 3], [2, 0, 0], [0, 0, 0]])


def test_what_has_no_keras_form_says_so():
    with pytest.raises(ValueError, match="counting path"):
        SavedModel.load(SAVED / "format_1_deepr_plus").explainer.model.to_keras()
    with pytest.raises(NotFittedError):
        small().to_keras()
