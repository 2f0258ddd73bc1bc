"""Every prospective task that the settings ask for."""

from collections.abc import Callable
from functools import partial

from deeprlib.study.onset import Onset
from deeprlib.study.own_outcome import OwnOutcome
from deeprlib.study.readmission import Readmission
from deeprlib.study.session import Study
from deeprlib.study.task import Task, supported


def prospective_tasks(study: Study) -> tuple[dict[str, Task], list[str]]:
    """Those that the data can support, by name, and the reason for each that it cannot."""
    builders: list[Callable[[], Task]] = [partial(OwnOutcome, study)] * bool(study.settings.labels)
    builders.append(partial(Readmission, study, "prospective"))
    builders += [partial(Onset, study, name, "prospective") for name in study.settings.targets]
    return supported(builders)
