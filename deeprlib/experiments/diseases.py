"""Che's question on many chronic diseases of MEPS, since his two have too few new cases."""

from collections.abc import Iterator

from deeprlib.cohorts.targets import Target
from deeprlib.errors import if_supported
from deeprlib.experiments.che import BINARY, BOW, CNN, che_models
from deeprlib.experiments.recorded import at_holdoff
from deeprlib.paths import DATA
from deeprlib.study.comparison import Comparison
from deeprlib.study.session import Study
from deeprlib.study.settings import load_settings
from deeprlib.study.task_data import TaskData
from deeprlib.study.tasks import Task

FEWEST_CASES = 75  # in the prospective design
HOLDOFFS = (0, 90, 180)


def common_diseases(meps: Study) -> dict[str, Target]:
    """Che's two, and each listed disease with enough new cases. No score plays a part."""
    listed = load_settings(DATA / "chronic_diseases.yml").targets
    settings, common = meps.settings.model_copy(update={"targets": listed}), {}
    for name, target in listed.items():
        task, _ = if_supported(TaskData, meps.records(), settings, name)
        if name in meps.settings.targets or (task and task.cohort.labels.sum() >= FEWEST_CASES):
            common[name] = target
    return common


def across_diseases(meps: Study) -> Iterator[tuple[str, str, Comparison]]:
    """Each disease in both designs and at each hold-off, on one split."""
    for name in meps.settings.targets:
        for design in ("paper", "prospective"):
            for days in HOLDOFFS:
                # A panel ends a year after its landmark, so a hold-off shortens the window.
                task = Task(meps, name, design, False, holdoff_days=days, window_days=365 - days)
                if task.too_small:
                    continue
                models = che_models(task, [BOW, BINARY, CNN])
                if not days:
                    models["cnn_random", ""] = task.network(start=False)
                yield f"MEPS {task.name}", at_holdoff(design, days), task.compare(models)
