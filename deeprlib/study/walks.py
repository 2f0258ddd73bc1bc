"""From each paper's design to the prospective one, with the same models at every step."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from deeprlib.cohorts.cohort import Cohort
from deeprlib.cohorts.folds import folds_for
from deeprlib.cohorts.onset import MAX_EVENTS
from deeprlib.cohorts.walk import both_cut, readmission_steps
from deeprlib.errors import Unsupported
from deeprlib.models.shortcuts import few_numbers_lr, length, length_and_gaps
from deeprlib.sentences.corpus import Sentences
from deeprlib.sentences.onset import records_before
from deeprlib.study.comparison import Candidate, Comparison, Key
from deeprlib.study.onset import BOW, CNN, Onset
from deeprlib.study.readmission import Readmission
from deeprlib.study.session import Study
from deeprlib.study.task import Task
from deeprlib.study.trials import Trial, run_trials

NETWORK, COUNTS = ("cnn", "walk"), ("bow_lr", "walk")
LENGTH, SHORTCUT = ("length_lr", "words"), ("shortcut", "walk")
WALKERS = {NETWORK: "The paper's network", COUNTS: "Bag of words", LENGTH: "Record length alone"}
LAST_WORDS = 5
NO_SIGNAL_PATIENTS = {"hospital": 6_000, "claims": 12_000}  # at most

Step = tuple[str, Task, Cohort, Sentences]  # the task lends its models and its held-out patients


@dataclass(frozen=True)
class Walk:
    """One study in its two designs. Without `word2vec`, its networks start from random vectors."""

    paper: Task
    prospective: Task
    word2vec: bool = True

    @property
    def name(self) -> str:
        return self.paper.name

    def steps(self) -> Iterator[Step]:
        if isinstance(self.paper, Onset) and isinstance(self.prospective, Onset):
            return _onset_steps(self.paper, self.prospective)
        return _readmission_steps(self.paper, self.prospective)

    def models(self, task: Task, sentences: Sentences) -> dict[Key, Candidate]:
        """`SHORTCUT` reads the length and gaps of Deepr's sentences, or the end of Che's."""
        if isinstance(task, Onset):
            counts = task.candidate(*BOW)
            network = task.candidate(*CNN) if self.word2vec else task.candidate("cnn", "Rand")
            shortcut = replace(counts, inputs=sentences.last(LAST_WORDS))
        else:
            assert isinstance(task, Readmission)
            counts = task.bag_of_words()
            network = task.network("word2vec" if self.word2vec else "rand")
            shortcut = Candidate(few_numbers_lr(), length_and_gaps(sentences))
        return {
            NETWORK: replace(network, inputs=sentences),
            COUNTS: replace(counts, inputs=sentences),
            LENGTH: Candidate(few_numbers_lr(), length(sentences)),
            SHORTCUT: shortcut,
        }


def take(walks: Sequence[Walk]) -> dict[str, dict[str, Comparison | None]]:
    """Each walk's steps in order, with None for one that has too few patients."""
    names: dict[str, list[str]] = {}
    trials = {}
    for walk in walks:
        for step, task, cohort, sentences in walk.steps():
            names.setdefault(walk.name, []).append(step)
            if not why_not(task):
                folds = folds_for(cohort, task.study.seed, task.pooled)
                trials[walk.name, step] = Trial(cohort, folds, walk.models(task, sentences))
    results = run_trials(walks[0].paper.study, trials)
    return {name: {step: results.get((name, step)) for step in names[name]} for name in names}


def why_not(task: Task) -> str:
    """The reason that the data cannot support a task, if there is one."""
    try:
        task.require_enough()
    except Unsupported as reason:
        return str(reason)
    return ""


def supported_walks(study: Study) -> tuple[list[Walk], list[str]]:
    """Readmission and one disease, where the data allows, and the reasons for what it does not.

    The disease is diabetes, whose published score is the most surprising, unless another is
    supported in more designs.
    """
    designs, walks, reasons = ("paper", "prospective"), [], []
    try:
        walks.append(Walk(Readmission(study, "paper"), Readmission(study, "prospective")))
    except Unsupported as reason:
        reasons.append(str(reason))
    diseases = []
    for disease in sorted(study.settings.targets, key=lambda name: name != "diabetes"):
        paper, prospective = (Onset(study, disease, one, holdoff_days=0) for one in designs)
        diseases.append(Walk(paper, prospective))
        if not _obstacles(diseases[-1]):
            break
    walks.append(min(diseases, key=lambda walk: len(_obstacles(walk))))
    reasons += [reason for walk in walks for reason in _obstacles(walk)]
    return [walk for walk in walks if len(_obstacles(walk)) < len(designs)], reasons


def walks_without_signal(study: Study) -> list[Walk]:
    """Both studies on simulated patients whose outcomes are pure chance."""
    hospital, claims = (
        study.simulating(
            signal="none", patients=min(most, study.size.simulated_patients[name]), min_events=10
        )
        for name, most in NO_SIGNAL_PATIENTS.items()
    )
    return [
        Walk(Readmission(hospital, "paper"), Readmission(hospital, "prospective"), False),
        Walk(Onset(claims, "diabetes", "paper"), Onset(claims, "diabetes", "prospective"), False),
    ]


def _obstacles(walk: Walk) -> list[str]:
    return list(filter(None, map(why_not, (walk.paper, walk.prospective))))


def _readmission_steps(paper: Task, prospective: Task) -> Iterator[Step]:
    records = paper.records
    halves = readmission_steps(records, paper.cohort, prospective.cohort, paper.study.seed)
    for task, cohorts in zip((paper, prospective), halves, strict=True):
        for name, cohort in cohorts.items():
            yield name, task, cohort, task.sequencing.sentences(records, cohort.rows)


def _onset_steps(paper: Onset, prospective: Onset) -> Iterator[Step]:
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
        yield f"Ask for only {least} events", paper, cohort, whole.last(MAX_EVENTS)
    cohort, whole = cut(least, matched=False)
    yield "Take every control", paper, cohort, whole.last(MAX_EVENTS)
    yield "Cut at a landmark: prospective", prospective, prospective.cohort, prospective.sentences
