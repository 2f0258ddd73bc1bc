"""The study of a user's own label table."""

from deeprlib.cohorts.labelled import labelled_cohort
from deeprlib.records.labels import read_labels
from deeprlib.sentences.sequencing import Sequencing
from deeprlib.study.session import Study
from deeprlib.study.task import Task


class OwnOutcome(Task):
    """Neither paper says how to sequence for it, so every model reads the timeline of care."""

    sequencing = Sequencing(style="care", moment="stated")

    def __init__(self, study: Study) -> None:
        records, path = study.records(), study.settings.labels
        assert path is not None
        cohort = labelled_cohort(records, read_labels(path, study.settings), study.seed)
        super().__init__(study, records, cohort, pooled=False)
