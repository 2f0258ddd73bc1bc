"""From an export to a decision: training, the summary, validation and the worklist."""

import re
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from builders import day, event, frame, records_of, stay
from commands import deepr

from deeprlib.cohorts.moments import Moment, usual_moment
from deeprlib.cohorts.scorable import latest_moments
from deeprlib.commands.train import train, validate
from deeprlib.errors import UserError
from deeprlib.evaluation.metrics import score
from deeprlib.records.clean import make_records
from deeprlib.records.options import ReadOptions
from deeprlib.records.readers import read_records
from deeprlib.sentences.features import feature_words, learn_bands
from deeprlib.study.known_patients import fingerprints, recognised
from deeprlib.study.saved import SavedModel
from deeprlib.study.scoring import as_in_training, score_patients
from deeprlib.study.settings import load_settings
from deeprlib.study.task_data import TaskData

COLUMNS = {"patient_id": "id", "admitted": "in", "discharged": "out", "diagnoses": "dx"}
COLUMNS |= {"birth": "born", "diagnosis_system": "icd10"}


def export(path, first, patients, level=-2.0):
    """A return within 30 days depends on the stay's lab value and on heart failure alone."""
    random, rows = np.random.default_rng(first), []
    for patient in range(first, first + patients):
        start = int(random.integers(700))
        while start < 730:
            lab, code = random.normal(), random.choice(["I50.9", "J18.9", "K35.8", "N39.0"])
            dates = {"in": day(start).date(), "out": day(start + 2).date()}
            rows.append({"id": f"p{patient}", "born": "1950-01-01", "dx": code, "Lab": lab} | dates)
            odds = level + lab + (code == "I50.9")
            start += 12 if random.random() < 1 / (1 + np.exp(-odds)) else 400
    pl.DataFrame(rows).write_csv(path)
    return path


def settings_for(path, **more):
    usual = {"data": path, "columns": COLUMNS, "size": "small", "data_end": day(731).date()}
    return load_settings(None, usual | more)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("decisions")
    options = {"readmission_days": 30, "features": "lab", "data_name": "St <b>Elsewhere</b>"}
    settings = settings_for(export(folder / "stays.csv", 0, 2000), **options)
    train(settings, "readmission", folder / "model")
    return folder / "model", settings


def metric(folder, name, variant="saved"):
    return pl.read_csv(folder / "metrics.csv").filter(variant=variant, metric=name)["value"].item()


def test_the_summary_is_of_the_saved_model_on_its_test_patients(trained):
    folder, settings = trained
    saved, task = (
        SavedModel.load(folder),
        TaskData(read_records(settings.data, settings), settings, "readmission"),
    )
    test = task.cohort.split.test
    rows, risks = task.cohort.rows[test], saved.risks(task.timelines[test])
    auroc = score(rows["label"].to_numpy(), risks, rows["patient_id"], 10)["auroc"].value
    assert metric(folder, "auroc") == pytest.approx(auroc, abs=1e-5)
    page = (folder / "report.html").read_text()
    assert f"{auroc:.3f}" in page and "within 30 days" in page
    assert "St &lt;b&gt;Elsewhere" in page and "withheld" not in page
    flagged = rows["label"].to_numpy()[np.argsort(-risks)[: round(0.3 * len(risks))]]
    shown = re.search(r"30%</span></td><td>(?:<[^>]+>)?(\d+) ", page)[1]
    assert int(shown) == pytest.approx(100 * flagged.mean(), abs=3)  # ties are drawn by lot
    assert all(path.stat().st_mode & 0o077 == 0 for path in folder.glob("[!.]*"))


def test_a_feature_is_found_by_deepr_plus_and_its_rivals_alone(trained):
    found = pl.read_csv(trained[0] / "metrics.csv").filter(metric="auroc")
    aurocs = dict(found.select("model", "value").rows())
    for model in ("deepr_plus", "utilisation_lr", "boosted_trees"):
        assert aurocs[model] > aurocs["bow_binary"] + 0.07


def test_the_worklist(trained, tmp_path):
    folder, settings = trained
    config, out = tmp_path / "map.yml", tmp_path / "top.csv"
    config.write_text(f"columns: {COLUMNS}\ndata_end: {day(731).date()}")
    arguments = ["score", folder, settings.data, "--config", config, "--out", out]
    deepr(*arguments)
    everyone = pl.read_csv(out, try_parse_dates=True)
    scored = everyone.drop_nulls("risk")
    assert everyone.height == 2000 and scored["index_time"].min() >= day(731 - 30)
    assert "at discharge" in deepr(*arguments, "--top", 5, "--since", day(720).date())
    expected = scored.filter(pl.col("index_time") >= day(720)).sort("risk", descending=True)[:5]
    assert pl.read_csv(out)["risk"].to_list() == expected["risk"].to_list()
    reasons = scored["reasons"].str.split("; ")
    assert (reasons.list.len() == reasons.list.n_unique()).all()
    assert not scored["reasons"].str.contains(r"\[\+|I50.*I50|band").any()
    assert "lab: " in scored["reasons"][0] and "(I50" in scored["reasons"][0]


def test_validation_leaves_out_who_was_learned_from(trained, tmp_path):
    folder, settings = trained
    found = validate(folder, settings_for(settings.data), tmp_path)  # with no horizon or feature
    assert set(found.result.rows["split"]) == {"test"}
    assert metric(tmp_path, "auroc") == pytest.approx(metric(folder, "auroc"), abs=1e-5)


def test_recalibration_repairs_a_shifted_rate(trained, tmp_path):
    sicker, later = (export(tmp_path / f"{n}.csv", n, 1500, level=-1) for n in (10_000, 20_000))
    validate(trained[0], settings_for(sicker), tmp_path / "first", tmp_path / "mended")
    assert metric(tmp_path / "first", "intercept") > 0.7
    assert "too low overall" in (tmp_path / "first/report.html").read_text()
    validate(tmp_path / "mended", settings_for(later), tmp_path / "second")
    assert abs(metric(tmp_path / "second", "intercept")) < 0.15
    with pytest.raises(UserError, match="too few"):  # it has now learned from these
        validate(tmp_path / "mended", settings_for(sicker), tmp_path / "third")


def test_a_failed_training_keeps_the_earlier_model(trained, tmp_path):
    folder, before = trained[0], (trained[0] / "weights.npz").read_bytes()
    with pytest.raises(UserError, match="too small"):
        train(settings_for(export(tmp_path / "few.csv", 0, 40)), "readmission", folder)
    assert (folder / "weights.npz").read_bytes() == before
    assert not list(folder.glob(".working*"))


def test_a_model_asks_for_its_features(trained, tmp_path):
    saved, path = SavedModel.load(trained[0]), tmp_path / "thin.csv"
    with pytest.raises(UserError, match="reads the column lab"):
        score_patients(saved, read_records(trained[1].data, settings_for(trained[1].data)))
    pl.read_csv(trained[1].data).drop("Lab").write_csv(path)
    with pytest.raises(UserError, match="lab"):
        read_records(path, as_in_training(settings_for(path), saved.card))


def test_features_come_from_the_last_stay_that_had_ended():
    values = [" Private  plan", "1,5", None, "0", "2,000"]
    stays = frame("admissions", [stay(str(n), day(10 * n), day(10 * n + 2)) for n in range(5)])
    records = make_records(
        None, stays.with_columns(x=pl.Series(values)), options=ReadOptions(features=("x",))
    )
    times = [day(1), day(2), day(11), day(12), day(22), day(32), day(42)]
    rows = pl.DataFrame({"patient_id": "p", "index_time": times})
    assert learn_bands(records, rows, ["x"]) == {"x": ()}
    (words,) = feature_words(records, rows, {"x": (0.0, 10.0)})
    private = "has-x:_private_plan"
    assert list(words) == [None, private, private, "band-x:2", None, "band-x:1", "band-x:3"]


@pytest.mark.parametrize(
    ("after_start", "expected"),
    [(5, Moment("discharge")), (1, Moment("admission", 86_400)), (None, None)],
)
def test_the_moment_of_a_label_table(after_start, expected):
    # Only the kind of moment that was planted is a fixed time from its anchor.
    ends = [5 + 3 * n * (after_start == 1) for n in range(20)]
    starts = [-3 * n * (after_start == 5) for n in range(20)]
    records = records_of(
        [stay("1", day(starts[n]), day(ends[n]), patient=str(n)) for n in range(20)]
    )
    times = [day(after_start or 9 * n) for n in range(20)]
    rows = pl.DataFrame({"patient_id": map(str, range(20)), "index_time": times})
    assert usual_moment(records, rows) == expected


def test_an_outcome_trained_at_discharge_does_not_score_the_long_gone():
    spans = {"recent": (90, 95), "gone": (0, 5), "inside": (98, 105)}
    stays = [stay("1", day(a), day(b), patient=name) for name, (a, b) in spans.items()]
    records = records_of(stays, [event("I10", time=day(99), patient="gone")])

    def scored(moment):
        rows = latest_moments(records, day(100).date(), moment, 30).filter(
            pl.col("reason").is_null()
        )
        return dict(rows.select("patient_id", "index_time").rows())

    assert scored(Moment("discharge")) == {"recent": day(95)}
    next_day = Moment("admission", timedelta(1).total_seconds())
    assert scored(next_day) == {"recent": day(91), "inside": day(99)}


def test_another_sites_patients_with_the_same_ids_are_not_taken_for_ours():
    def patients(years):
        return pl.DataFrame({"patient_id": list("abcd"), "birth": [day(365 * y) for y in years]})

    known = fingerprints(patients([-50, -40, -30, -20])[:3])
    assert list(recognised(known, patients([-50, -41, -10, -20]))) == [True, True, False, False]
    assert not recognised(known, patients([-50, -5, -10, -20])).any()


def test_an_own_outcome_at_discharge_is_scored_at_discharge(trained, tmp_path):
    settings = trained[1]
    records = read_records(settings.data, settings)
    rows = TaskData(records, settings, "readmission").cohort.rows
    labels = rows.select(
        subject_id="patient_id", prediction_time="index_time", boolean_value="label"
    )
    labels.write_csv(tmp_path / "labels.csv")
    own = settings_for(
        settings.data, labels=tmp_path / "labels.csv", outcome_days=14, features="lab"
    )
    train(own, "own_outcome", tmp_path / "model")
    table = score_patients(SavedModel.load(tmp_path / "model"), records, day(500).date()).table
    scored = table.drop_nulls("risk")
    assert scored["index_time"].is_between(day(486), day(500)).all() and scored.height > 20
    assert scored.join(rows, ["patient_id", "index_time"], "anti").is_empty()
