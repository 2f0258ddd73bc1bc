"""What a student can change from a notebook: the models, and their options."""

import nbformat
import numpy as np
import papermill
import pytest
from sklearn.base import BaseEstimator

from deeprlib.errors import UserError
from deeprlib.explain.names import Names
from deeprlib.study.cache import Cache
from deeprlib.study.contenders import PLUS
from deeprlib.study.saved import SavedModel
from deeprlib.study.saving import keep_model
from deeprlib.study.session import Study, open_study
from deeprlib.study.settings import load_settings
from deeprlib.study.tasks import Task


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def task_with(name="readmission", **settings):
    return Task(Study("test", load_settings(None, {"size": "small"} | settings)), name)


class ByLength(BaseEstimator):
    def fit(self, X, y):
        return self

    def decision_function(self, X):
        return X.lengths / 100


def test_an_edited_estimator_is_not_served_from_the_cache(monkeypatch):
    task = task_with(patients=1500)
    before = task.compare({"mine": ByLength(), "length": len})
    assert before["mine"]["auroc"].value == pytest.approx(before["length"]["auroc"].value)

    def fit(self, X, y):
        self.decision_function = lambda X: -X.lengths / 100
        return self

    monkeypatch.setattr(ByLength, "fit", fit)
    after = task.compare({"mine": ByLength()})
    assert after["mine"]["auroc"].value == pytest.approx(1 - before["mine"]["auroc"].value)
    gaps = before.frame(minus="length").filter(metric="auroc")
    assert gaps.select("model", "value").rows() == [("mine", pytest.approx(0))]


def test_the_cache_runs_a_function_of_ones_own_and_stores_nothing(tmp_path):
    assert Cache(tmp_path).map(lambda x: 2 * x, [(1,), (2,)]) == [2, 4]
    assert not list(tmp_path.iterdir())


def test_settings_reach_every_network_and_word2vec():
    typed = {
        "filters": "7",
        "widths": "2,3",
        "l2": "3",
        "embedding_dim": "8",
        "half_lives": "5,inf",
    }
    options = {f"network.{name}": value for name, value in typed.items()}
    for name in ("readmission", "diabetes"):
        task = task_with(name, backend="keras", **options)
        paper, plus = task.network(), task.contenders()[PLUS]
        for one in (paper, plus):
            model = one.estimator
            assert (model.filters, list(model.widths), model.backend) == (7, [2, 3], "keras")
            assert not one.grid
            assert len(next(iter(one.per_fold["pretrained"][0].values()))) == 8
        assert (paper.estimator.half_lives, plus.estimator.half_lives) == (None, [5, np.inf])
        assert task.network(filters=9).estimator.filters == 9


@pytest.mark.parametrize("option", ["embedding=one_hot", "embedding=both", "hidden=100"])
def test_a_network_with_other_options_is_saved_and_opens(option):
    name, value = option.split("=")
    task = task_with(signal="planted", **{f"network.{name}": value, "network.l2": 1})
    saved = keep_model(task, *task.compare({"cnn": task.network()}).tuned["cnn", ""])
    opened = SavedModel.load(task.study.folder / "models/readmission")
    assert opened.risks(task.sentences[:50]) == pytest.approx(saved.risks(task.sentences[:50]))


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [("filtres", "3", "'filters'"), ("filters", "0", "filters"), ("epochs", "many", "many")],
)
def test_a_bad_option_is_refused_before_any_work(key, value, message):
    with pytest.raises(UserError, match=message):
        load_settings(None, {f"network.{key}": value})


def test_the_parameters_cell_and_papermill_both_set_anything():
    typed = "from types import SimpleNamespace\nconfig = None\nnetwork = SimpleNamespace(epochs=2)"
    cells = [
        nbformat.v4.new_code_cell(f"{typed}\nwindow_days = 30", metadata={"tags": ["parameters"]}),
        nbformat.v4.new_code_cell("window_days = 'a later use of the name'"),
        nbformat.v4.new_code_cell(
            "from deeprlib.study import open_study\n"
            "found = open_study('test').settings\n"
            "assert (found.window_days, found.network) == (30, {'epochs': 2, 'filters': 5})"
        ),
    ]
    kernel = {"kernelspec": {"name": "python3", "language": "python", "display_name": ""}}
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), "in.ipynb")
    done = papermill.execute_notebook("in.ipynb", None, {"network.filters": 5})
    assert done.cells[-1].metadata.papermill["status"] == "completed"


def test_one_data_sets_names_do_not_reach_another():
    assert Names.of([("diagnosis", "icd10", "I50", "Ours")]).word("dx10:I50") == "Ours"
    assert Names().word("dx10:I50") == "Heart failure"


def test_a_path_given_as_a_studys_name_is_refused_and_left_alone(tmp_path):
    (tmp_path / "records").mkdir()
    with pytest.raises(UserError, match="plain word"):
        open_study(str(tmp_path / "records"))
    assert (tmp_path / "records").exists()


def test_an_empty_data_in_a_settings_file_does_not_mean_the_simulator(tmp_path):
    (tmp_path / "s.yml").write_text("data:\n")
    with pytest.raises(UserError, match="empty"):
        load_settings("s.yml")
