"""From each paper's design to the prospective one, with the same models at every step."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from deeprlib.cohorts.cohort import Cohort, Fold
from deeprlib.cohorts.folds import folds_for
from deeprlib.cohorts.onset import MAX_EVENTS
from deeprlib.cohorts.variations import both_cut, readmission_steps
from deeprlib.errors import if_supported
from deeprlib.models.baselines import few_numbers_lr, length, length_and_gaps
from deeprlib.sentences.corpus import Sentences
from deeprlib.sentences.onset import records_before
from deeprlib.study.comparison import Trial
from deeprlib.study.contenders import LENGTH, MODEL_NAMES, bags_of_words
from deeprlib.study.session import Study
from deeprlib.study.tasks import Task
from deeprlib.study.tuning import Candidate

NETWORK, COUNTS, BINARY = ("cnn", "walk"), ("bow_lr", "walk"), ("bow_binary", "walk")
SHORTCUT = ("shortcut", "walk")
WALK_MODELS = {key: MODEL_NAMES[key[0]] for key in (NETWORK, COUNTS, BINARY, LENGTH)}
LAST_WORDS = 5
NO_SIGNAL_PATIENTS = {"hospital": 16_000, "claims": 24_000}  # at most

Step = tuple[str, Task, Cohort, Sentences]  # the task lends its models and its held-out patients


@dataclass(frozen=True)
class Walk:
    """One study in its two designs.

    Simulated patients are plentiful, so a `quick` walk learns from the small test split and tests
    on the large training split. It goes without word2vec and the grid search.
    """

    paper: Task
    prospective: Task
    quick: bool = False

    @property
    def name(self) -> str:
        return self.paper.name

    def trials(self) -> dict[str, Trial | None]:
        """The steps in order. None where the design that would lend its models is too small."""
        tasks = self.paper, self.prospective
        models = {task: self._models(task) for task in tasks if not task.too_small}
        steps = STEPS[self.paper.sequencing.style](*tasks)
        return {
            name: self._trial(task, cohort, sentences, *models[task]) if task in models else None
            for name, task, cohort, sentences in steps
        }

    def _models(self, task: Task) -> list[Candidate]:
        """The two bags of words and the network, with the penalties that suited `task`."""
        if self.quick:
            return [
                *bags_of_words(task.study, task.sentences, ("", "")).values(),
                task.network(False),
            ]
        candidates = task.papers_models()
        tuned = task.compare(candidates).tuned
        return [one.as_tuned(tuned[key]) for key, one in candidates.items()]

    def _trial(
        self,
        task: Task,
        cohort: Cohort,
        words: Sentences,
        counts: Candidate,
        binary: Candidate,
        network: Candidate,
    ) -> Trial:
        folds = folds_for(cohort, task.study.seed, task.pooled)
        if self.quick:
            folds = [Fold(test, dev, train) for train, dev, test in folds]
        if task.rules:
            shortcut = replace(binary, inputs=words.last(LAST_WORDS))
        else:
            shortcut = Candidate(few_numbers_lr(), length_and_gaps(words))
        candidates = {
            NETWORK: replace(network, inputs=words),
            COUNTS: replace(counts, inputs=words),
            BINARY: replace(binary, inputs=words),
            LENGTH: Candidate(few_numbers_lr(), length(words)),
            SHORTCUT: shortcut,
        }
        return Trial(cohort, folds, candidates)


def supported_walks(study: Study) -> tuple[list[Walk], list[str]]:
    """Readmission and one disease, where the data allows, and the reasons for what it does not.

    The disease is diabetes, whose published score is the most surprising, unless another is
    supported in more designs.
    """
    first, reasons = if_supported(_walk, study, "readmission")
    walks = [first] if first else []
    diseases: list[Walk] = []
    for disease in sorted(study.settings.targets, key=lambda name: name != "diabetes"):
        walk, why_not = if_supported(_walk, study, disease, holdoff_days=0)
        reasons += why_not
        diseases += [walk] if walk else []
        if walk and not _obstacles(walk):
            break
    walks += sorted(diseases, key=lambda walk: len(_obstacles(walk)))[:1]
    reasons += [reason for walk in walks for reason in _obstacles(walk)]
    return [walk for walk in walks if len(_obstacles(walk)) < 2], reasons


def walks_without_signal(study: Study) -> list[Walk]:
    """Both studies on simulated patients whose outcomes are pure chance."""
    hospital, claims = (
        study.simulating(
            signal="none",
            patients=min(most, 2 * study.size.simulated_patients[name]),
            min_events=10,
        )
        for name, most in NO_SIGNAL_PATIENTS.items()
    )
    return [_walk(hospital, "readmission", quick=True), _walk(claims, "diabetes", quick=True)]


def _walk(study: Study, name: str, quick: bool = False, **changes: Any) -> Walk:
    paper, prospective = (Task(study, name, one, **changes) for one in ("paper", "prospective"))
    return Walk(paper, prospective, quick)


def _obstacles(walk: Walk) -> list[str]:
    return [task.too_small for task in (walk.paper, walk.prospective) if task.too_small]


def _readmission_steps(paper: Task, prospective: Task) -> Iterator[Step]:
    records = paper.records
    halves = readmission_steps(records, paper.cohort, prospective.cohort, paper.study.seed)
    for task, cohorts in zip((paper, prospective), halves, strict=True):
        for name, cohort in cohorts.items():
            yield name, task, cohort, task.sequencing.sentences(records, cohort.rows)


def _onset_steps(paper: Task, prospective: Task) -> Iterator[Step]:
    assert paper.rules and prospective.rules
    records, rules = paper.records, paper.rules

    def cut(min_events: int, matched: bool) -> tuple[Cohort, Sentences]:
        changed = replace(rules, min_events=min_events)
        cohort = both_cut(records, paper.cohort.task, changed, paper.study.seed, matched)
        return cohort, records_before(records, cohort.rows, rules.target.kinds)

    yield "The paper's design", paper, paper.cohort, paper.sentences
    cohort, whole = cut(rules.min_events, matched=True)
    yield "Cut the controls too", paper, cohort, whole.first(MAX_EVENTS)
    yield "Read the latest events", paper, cohort, whole.last(MAX_EVENTS)
    if (least := prospective.rules.min_events) != rules.min_events:
        cohort, whole = cut(least, matched=True)
        yield "Ask for fewer events", paper, cohort, whole.last(MAX_EVENTS)
    cohort, whole = cut(least, matched=False)
    yield "Take every control", paper, cohort, whole.last(MAX_EVENTS)
    yield "Cut at a landmark: prospective", prospective, prospective.cohort, prospective.sentences


STEPS = {"deepr": _readmission_steps, "che": _onset_steps}
