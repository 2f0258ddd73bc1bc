"""Deepr+ against the sequence models that came later, and how each grows with its data."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np
import polars as pl
from scipy.special import expit

from deeprlib.cohorts.cohort import Cohort, Flow, Fold
from deeprlib.cohorts.splits import draw, with_split
from deeprlib.models.sequence_classifier import SequenceClassifier
from deeprlib.sentences.corpus import Sentences
from deeprlib.sentences.timelines import Timelines
from deeprlib.study.comparison import Comparison, Key, Trial, compare
from deeprlib.study.contenders import CARE_LR, PLUS, care_candidates
from deeprlib.study.session import Study
from deeprlib.study.tuning import Candidate

SEQUENCE_MODELS = ("gru", "retain", "transformer")
POOLINGS = ("convolution", "fading_convolution")
VISITS, OTHER_CODES, PAIRS = 12, 60, 3


def successors(
    timelines: Sentences, seed: int, names: Collection[str] = SEQUENCE_MODELS
) -> dict[Key, Candidate]:
    """Like Deepr+, each has one setting and one seed, and stops on the validation patients."""
    return {
        (name, "care"): Candidate(SequenceClassifier(name, random_state=seed), timelines)
        for name in names
    }


def from_scratch(study: Study, timelines: Sentences) -> dict[Key, Candidate]:
    """Models that learn from their training rows alone, with no word2vec and no pre-training."""
    care = care_candidates(study, timelines, [None])
    return {key: care[key] for key in (CARE_LR, PLUS)} | successors(timelines, study.seed)


def learning_curve(
    study: Study, cohort: Cohort, models: Mapping[Key, Candidate], cases: Sequence[int]
) -> Iterator[tuple[int, Comparison]]:
    """The models, trained on ever more patients. The validation and test patients stay the
    same."""
    train, dev, test = cohort.split
    order = train[
        np.argsort(
            draw(cohort.rows["patient_id"][train], study.seed, "curve").to_numpy(), stable=True
        )
    ]
    counts = cohort.labels[order].astype(int).cumsum()
    trials = [Trial(cohort, [Fold(np.sort(order[counts <= n]), dev, test)], models) for n in cases]
    return zip(cases, compare(trials, study), strict=True)


def order_matters(patients: int, seed: int) -> tuple[Cohort, Timelines]:
    """Made-up records in which only order counts, and it counts across many visits.

    Everyone has each of a few drugs once, and each one's illness once, on random days. The log odds
    rise for every illness that came after its drug. Two other codes at each visit mean nothing.
    """
    random = np.random.default_rng(seed)
    lexicon = [f"{kind}{n}" for kind in ("rx-drug:", "dx-illness:") for n in range(PAIRS)]
    lexicon += [f"dx-other:{n}" for n in range(OTHER_CODES)]
    words = random.integers(2 * PAIRS, len(lexicon), (patients, VISITS, 3))
    visit_of = random.random((patients, VISITS)).argsort(axis=1)[:, : 2 * PAIRS]
    words[np.arange(patients)[:, None], visit_of, 0] = np.arange(2 * PAIRS)
    after_drug = (visit_of[:, PAIRS:] > visit_of[:, :PAIRS]).sum(axis=1)
    labels = random.random(patients) < expit(1.5 * after_drug - 4.2)

    days = random.integers(1, 240, (patients, VISITS)).cumsum(axis=1).astype(np.int32)
    starts = np.arange(patients) * words[0].size
    stream = words.ravel().astype(np.int32), starts, starts + words[0].size
    facts = np.empty((patients, 0), np.int32)
    timelines = Timelines(tuple(lexicon), *stream, days.repeat(3), days[:, -1].copy(), facts)
    people = pl.select(patient_id=pl.int_range(patients).cast(pl.String))
    rows = with_split(people.with_columns(label=labels.astype(np.int8)), seed, people)
    return Cohort("order", "prospective", rows, Flow("patients", patients), "", people), timelines
