"""What a clinical reviewer asks of a prospective comparison, as rows for `show_table`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import timedelta
from typing import Any

import numpy as np
import polars as pl

from deeprlib.cohorts.folds import MIN_PATIENTS, rarer_outcome
from deeprlib.cohorts.periods import from_any_time, split_by_time
from deeprlib.cohorts.readmission import HORIZON
from deeprlib.cohorts.walk import new_to
from deeprlib.errors import Unsupported
from deeprlib.evaluation.clinical import subgroups, top_precision
from deeprlib.evaluation.metrics import Scores
from deeprlib.evaluation.privacy import Privacy
from deeprlib.models.baselines import few_numbers_lr, length
from deeprlib.models.fitting import predict_risk
from deeprlib.models.lace import lace_points
from deeprlib.records.files import plain_name
from deeprlib.study.comparison import BAGS_OF_WORDS, Comparison, Key, Trial
from deeprlib.study.contenders import MODEL_NAMES, PLUS
from deeprlib.study.inspected import Inspected
from deeprlib.study.motifs import retrained
from deeprlib.study.task import Task
from deeprlib.study.trials import run_trials, without_vectors
from deeprlib.study.tuning import Candidate
from deeprlib.study.walks import LENGTH, WALKERS

LACE = ("lace", "points")
NAMES = MODEL_NAMES | {LENGTH[0]: WALKERS[LENGTH], LACE[0]: "LACE"}
HEADLINE = {"paper": "accuracy", "prospective": "auroc"}  # the metric that each design reports
TOP_SHARES = (0.05, 0.1)
Row = dict[str, Any]


def key_of(model: str, keys: Mapping[Key, Any]) -> Key:
    """Tasks name their variants differently."""
    return next(key for key in keys if key[0] == model)


def if_supported(part: Callable[..., Any], *arguments: Any) -> tuple[Any, list[str]]:
    """The part's result or, if the data cannot support it, None and the reason."""
    try:
        return part(*arguments), []
    except Unsupported as reason:
        return None, [str(reason)]


def rivals(task: Task) -> tuple[dict[Key, Candidate], list[str]]:
    """The paper's network and all that stands beside it, and why LACE does not, if so."""
    contenders = {key: one for key, one in task.contenders().items() if key != PLUS}
    sentences = contenders[key_of("cnn", contenders)].inputs
    simple = {LENGTH: Candidate(few_numbers_lr(), length(sentences))}
    if task.cohort.task != "readmission":
        return simple | contenders, ["LACE is an index for readmission only."]
    points, reasons = if_supported(lace_points, task.records, task.cohort.rows)
    if not reasons:
        simple[LACE] = Candidate(few_numbers_lr(), points.sum_horizontal().to_numpy()[:, None])
    return simple | contenders, reasons


def in_use(result: Comparison, key: Key, privacy: Privacy) -> Row:
    """Calibration, and the outcome rate among those at highest risk."""
    slope, intercept = result.calibration(key)
    least = 0 if privacy.simulated else privacy.min_patients
    tops = top_precision(result.rows, result.risks[key], TOP_SHARES, least)
    return {"slope": slope, "intercept": intercept} | {
        f"precision, top {share:.0%}": top or "withheld"
        for share, top in zip(TOP_SHARES, tops, strict=True)
    }


def restricted(result: Comparison, rows: np.ndarray, keys: Sequence[Key]) -> Comparison:
    """The same risks, scored on some of the test rows."""
    part = Comparison(result.cohort, result.rows[rows], result.resamples, result.seed)
    for key in keys:
        part.add(key, result.risks[key][rows])
    return part


def by_subgroup(task: Task, result: Comparison) -> tuple[list[Row], bool]:
    """A row for each group that is large enough, and whether any was left out."""
    privacy, table, any_left_out = task.study.privacy, [], False
    network, trees = (key_of(model, result.risks) for model in ("cnn", "boosted_trees"))
    columns = [plain_name(name) for name in task.study.settings.subgroups]
    for trait, groups, left_out in subgroups(result.rows, task.records.patients, columns):
        any_left_out |= left_out
        for group, rows in groups.items():
            part = restricted(result, rows, [network, trees])
            table.append(
                {
                    "group": f"{trait}: {group}",
                    "patients": privacy.count(part.rows["patient_id"].n_unique()),
                    "outcome rate": privacy.rate(int(part.labels.sum()), len(rows)),
                    "network's AUROC": part[network]["auroc"],
                    "LightGBM's AUROC": part[trees]["auroc"],
                    "network's intercept": part.calibration(network).intercept,
                }
            )
    return table, any_left_out


def gains_by_seed(results: Mapping[Task, Comparison]) -> Iterator[tuple[Task, list[Scores]]]:
    """The network minus the better bag of words, on the first fold, for each seed of training."""
    networks = []
    for task, result in results.items():
        key = key_of("cnn", result.risks)
        networks.append(Inspected.chosen(task, task.papers_models()[key], result.tuned[key][0]))
    seeds = networks[0].task.study.size.seeds
    runs = [networks, *(retrained(networks, shift) for shift in range(1, seeds))]
    for (task, result), *again in zip(results.items(), *runs, strict=True):
        test, bags = task.folds[0].test, [key for key in result.risks if key[0] in BAGS_OF_WORDS]
        first = restricted(result, np.arange(len(test)), bags)
        if _large_enough(first.rows):
            better = max(first.scores.values(), key=lambda bag: bag[HEADLINE[task.cohort.design]])
            risks = (predict_risk(run.model, run.sentences[test]) for run in again)
            yield task, [first.score(one) - better for one in risks]


def transplanted(paper: Comparison, task: Task, result: Comparison) -> Comparison:
    """Each design's network, on the prospective test rows of patients that neither learned from."""
    key, test = key_of("cnn", result.risks), task.folds[0].test
    fresh = new_to(paper.cohort, task.cohort.rows["patient_id"][test], task.study.seed)
    if not _large_enough(result.rows[fresh]):
        raise Unsupported("Too few test patients are new to the networks of both designs.")
    inputs = task.papers_models()[key].inputs[test[fresh]]
    both = restricted(result, fresh, [])
    for design, source in {"paper": paper, "prospective": result}.items():
        both.add(("cnn", design), predict_risk(source.tuned[key][0].model, inputs))
    return both


def by_time(task: Task, candidates: Mapping[Key, Candidate]) -> tuple[Comparison, Comparison]:
    """The models on late rows, having learned from earlier ones, and from rows of any time.

    Word2vec and the grid search would have seen the late period, so both go without.
    """
    cohort, rules = task.cohort, task.rules
    horizon = timedelta(rules.holdoff_days + rules.window_days) if rules else HORIZON
    early = split_by_time(cohort, horizon)
    folds = {"early": early, "any": from_any_time(cohort, early, task.study.seed)}
    plain = {key: without_vectors(one) for key, one in candidates.items()}
    trials = {name: Trial(cohort, [fold], plain) for name, fold in folds.items()}
    results = run_trials(task.study, trials)
    if len(results) < len(folds):
        raise Unsupported(
            "The records hold too few patients, or too short a period, to split by time."
        )
    return results["early"], results["any"]


def _large_enough(rows: pl.DataFrame) -> bool:
    return rows.select(rarer_outcome()).item() >= MIN_PATIENTS
