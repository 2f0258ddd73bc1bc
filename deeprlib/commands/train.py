"""`deepr train` and `deepr validate`: a model and its summary, with no book."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from deeprlib.book.summary import write_report
from deeprlib.cohorts.folds import require_enough, too_small
from deeprlib.commands.reading import read_aloud
from deeprlib.errors import Unsupported
from deeprlib.study.contenders import PLUS
from deeprlib.study.evidence import Evidence, on_test_patients
from deeprlib.study.output import claim, publish, refuse_inside, sole_use, write_csv
from deeprlib.study.saved import FILES, SavedModel
from deeprlib.study.saving import best_model
from deeprlib.study.scoring import as_in_training
from deeprlib.study.session import Study
from deeprlib.study.settings import Settings
from deeprlib.study.tasks import Task
from deeprlib.study.validation import on_new_records, recalibrated

REPORT = ["metrics.csv", "report.html"]


def train(settings: Settings, task: str, out: Path | str) -> SavedModel:
    """Fit Deepr+ and its rivals to the records in `settings.data`, and save Deepr+."""
    with _replacing(Path(out), [*FILES, *REPORT], settings) as staging:
        records = read_aloud(settings) if settings.data else None
        chosen = Task(Study("train", settings, records, root=staging), task)
        require_enough(chosen.cohort, chosen.folds)
        if not too_small(chosen.cohort, chosen.folds[:1]):  # only the first fold's model is saved
            chosen.folds = chosen.folds[:1]
        models = chosen.bags_of_words() | chosen.care_models()
        result = chosen.compare(models)
        saved = best_model(chosen, result.tuned[PLUS][0])
        if isinstance(saved, str):
            raise Unsupported(saved)
        saved.save(staging)
        _write_report(on_test_patients(chosen, saved, result), staging)
    return saved


def validate(
    model_dir: Path | str, settings: Settings, out: Path | str, new_model: Path | str | None = None
) -> Evidence:
    """Test a saved model on the records in `settings.data`, and recalibrate it to `new_model`."""
    saved, out = SavedModel.load(model_dir), Path(out)
    for folder in filter(None, (out, new_model)):
        refuse_inside(Path(folder), Path(model_dir))
    with _replacing(out, REPORT, settings, ".validated-by-deepr") as staging:
        settings = as_in_training(settings, saved.card)
        evidence = on_new_records(saved, read_aloud(settings), settings)
        if new_model:
            mended, risks = recalibrated(saved, evidence)
            evidence.result.add((saved.card.model, "recalibrated"), risks)
        _write_report(evidence, staging)
    if new_model:
        with _replacing(Path(new_model), list(FILES), settings, stale=REPORT) as staging:
            mended.save(staging)
    return evidence


def _write_report(evidence: Evidence, folder: Path) -> None:
    metrics = evidence.result.metrics()
    if evidence.validating:  # its rivals have points, and no risks
        ranks = pl.col("metric").is_in(["auroc", "auprc"])
        metrics = metrics.filter(ranks | (pl.col("model") == evidence.card.model))
    write_csv(metrics, folder / "metrics.csv")
    write_report(evidence, folder / "report.html")


@contextmanager
def _replacing(
    out: Path,
    names: list[str],
    settings: Settings,
    marker: str = ".trained-by-deepr",
    stale: list[str] | None = None,
) -> Iterator[Path]:
    """A private folder to work in. Once all is done its `names` replace those in `out`."""
    refuse_inside(out, *settings.inputs.values())
    with sole_use(out, mode=0o700):
        claim(out, names, marker, mark=False)
        with TemporaryDirectory(prefix=".working-", dir=out) as staging:
            yield Path(staging)
            # A report that `train` wrote here would describe the model that is being replaced.
            outdated = [out / name for name in stale or () if (out / marker).exists()]
            claim(out, [], marker)
            moves = {Path(staging, name): out / name for name in names}
            publish(moves, out / "previous", outdated)
