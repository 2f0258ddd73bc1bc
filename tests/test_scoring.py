import json
import shutil
from dataclasses import replace
from datetime import date
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from builders import day, event, frame, records_of, stay
from commands import deepr

from deeprlib.cohorts.episodes import link_stays
from deeprlib.cohorts.onset import OnsetRules
from deeprlib.cohorts.scorable import free_of_target, latest_discharges
from deeprlib.cohorts.targets import TARGETS
from deeprlib.errors import UserError
from deeprlib.records.clean import make_records
from deeprlib.records.readers import read_records
from deeprlib.sentences.sequencing import Sequencing
from deeprlib.study.contenders import PLUS
from deeprlib.study.record_kinds import EARLIER, LATEST, VISITS, needed_sources, source_shares
from deeprlib.study.saved import SavedModel
from deeprlib.study.saving import keep_model
from deeprlib.study.scoring import score_patients
from deeprlib.study.session import Study
from deeprlib.study.settings import Settings
from deeprlib.study.tasks import Task

RELEASED = Path(__file__).parent / "saved_models"


def reasons(rows):
    return dict(rows.select("patient_id", "reason").rows())


def test_who_has_a_discharge_to_score():
    stays = [
        stay("1", day(0), day(20), patient="edge"),
        stay("2", day(0), day(19), patient="long ago"),
        stay("3", day(190), day(201), patient="inside"),
        stay("4", day(100), day(101), patient="dead"),
        stay("5", day(100), day(101), patient="dies later"),
        stay("6", day(150), day(151), patient="dies later"),
        stay("7", day(201), day(202), patient="dies later"),
        stay("8", day(201), day(202), patient="not yet"),
    ]
    deaths = [{"patient_id": "dead", "death": day(200)}]
    deaths.append({"patient_id": "dies later", "death": day(202)})
    rows = latest_discharges(records_of(stays, patients=deaths), day(200).date())
    assert reasons(rows) == {
        "edge": None,
        "long ago": "discharged over 180 days ago",
        "inside": "still in hospital",
        "dead": "dead",
        "dies later": None,
        "not yet": "has had no hospital stay",
    }
    assert rows.filter(patient_id="dies later")["index_time"][0] == day(151)


def test_who_is_free_of_the_target():
    events = [event("I10", patient=name, time=day(d)) for name in "abc" for d in (1, 10)]
    events += [event("E11", patient="a", time=day(10)), event("E11", patient="b", time=day(11))]
    events += [event("E11", patient="c", prevalent=True), event("I10", patient="d", time=day(1))]
    rules = OnsetRules(TARGETS["diabetes"], min_events=2)
    assert reasons(free_of_target(records_of(events=events), day(10).date(), rules)) == {
        "a": "already diagnosed",
        "b": None,
        "c": "already diagnosed",
        "d": "has under 2 events",
    }


def test_a_stray_date_does_not_move_the_day_but_the_newest_discharges_do():
    stays = [stay(str(n), day(n), day(n + 1), patient=str(n)) for n in range(95)]
    stays.append(stay("typo", day(9000), day(9001), patient="typo"))
    rows = latest_discharges(records_of(stays, data_end=None), None)
    assert rows["today"].unique().to_list() == [day(95).date()]


def test_a_quiet_month_of_one_patient_is_not_taken_for_a_stray_date():
    visits = [event("I10", time=day(n)) for n in range(50)]
    stays = [stay("1", day(5), day(6)), stay("2", day(150), day(151))]
    rows = latest_discharges(records_of(stays, visits, data_end=None), None)
    assert rows["index_time"].to_list() == [day(151)]


def test_cover_that_is_still_open_does_not_move_the_day_into_the_future():
    patients = [{"patient_id": "p", "observed_to": day(100_000)}]
    rows = latest_discharges(records_of([stay("1", day(0), day(1))], patients=patients), None)
    assert rows.select("today", "reason").rows() == [(day(1).date(), None)]


def test_an_onset_model_gives_no_risk_where_it_would_read_nothing():
    saved = SavedModel.load(RELEASED / "format_1_che")
    events = [
        event("4019", patient=name, system="icd9", time=day(last))
        for name, last in {"edge": 1, "gone": 0}.items()
    ]
    table = score_patients(saved, records_of(events=events * 10), day(365).date()).table
    assert table["risk"].is_null().to_list() == [False, True]
    assert table["reasons"][1] == "Not scored: has no events in the last 365 days"


def test_records_that_lost_every_row_are_refused():
    records = records_of(events=[event("I10", "of a table that is missing")])
    with pytest.raises(UserError, match="Every row"):
        score_patients(SavedModel.load(RELEASED / "format_1_deepr"), records)


@pytest.fixture(scope="module", params=["cnn", "deepr_plus"])
def trained(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    deepr("simulate", "--patients", 1500, "--out", folder / "records")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        study = Study("test", Settings(data=folder / "records", size="small"))
    task = Task(study, "readmission")
    candidate = task.network() if request.param == "cnn" else task.contenders()[PLUS]
    (tuned,) = task.compare({("", ""): candidate}).tuned["", ""]
    return task, keep_model(task, tuned), study.folder / "models" / "readmission", candidate.inputs


def test_another_process_gives_the_risks_of_the_cohort_rows(trained, tmp_path):
    task, saved, folder, inputs = trained
    as_of = task.cohort.rows["index_time"].median().date()
    data, out = task.study.settings.data, tmp_path / "risks.csv"
    said = deepr("score", folder, data, "--out", out, "--as-of", as_of)
    scores = pl.read_csv(out, try_parse_dates=True, schema_overrides={"patient_id": pl.String})
    assert scores.columns == ["patient_id", "index_time", "risk", "reasons", "log_odds"]
    assert scores.height == task.records.patients.height
    assert "unknown to the model" in said
    expected = task.cohort.rows.with_columns(expected=saved.risks(inputs))
    both = scores.join(expected, on=["patient_id", "index_time"])
    assert both.height > 50
    np.testing.assert_allclose(both["risk"], both["expected"], atol=1e-6)


def test_contributions_sum_to_the_log_odds(trained):
    _, saved, _, inputs = trained
    explainer, some = saved.explainer, inputs[:200]
    sums = explainer.contributions(some).group_by("row").agg(pl.sum("contribution")).sort("row")
    odds = explainer.model.decision_function(some)
    np.testing.assert_allclose(sums["contribution"] + explainer.bias, odds, atol=1e-4)


def test_a_day_on_which_nobody_can_be_scored(trained):
    task, saved, *_ = trained
    table = score_patients(saved, task.records, date(1900, 1, 1)).table
    assert table["risk"].count() == 0
    assert table["reasons"].str.starts_with("Not scored").all()


def test_another_code_system_is_refused(trained):
    records = records_of([stay("1", day(0), day(1))], [event("428.0", "1", system="icd9")])
    with pytest.raises(UserError, match="another code system, icd9"):
        score_patients(trained[1], records)


@pytest.mark.parametrize("folder", sorted(RELEASED.glob("format*")), ids=lambda path: path.name)
def test_released_formats_give_the_risks_they_gave(folder):
    """Never regenerate these folders: they stand for the models that users have saved."""
    expected = json.loads((folder / "expected.json").read_bytes())
    records = read_records(RELEASED / expected["records"])
    scored = score_patients(SavedModel.load(folder), records, date.fromisoformat(expected["as_of"]))
    found = dict(scored.table.drop_nulls("risk").select("patient_id", "risk").rows())
    assert found == pytest.approx(expected["risks"], abs=1e-5)


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("model.json", '{"format_version": 99}', "Upgrade"),
        ("model.json", "{", "damaged"),
        ("weights.npz", "PK", "damaged"),
    ],
)
def test_a_model_that_cannot_be_opened(trained, tmp_path, file, content, message):
    folder = shutil.copytree(trained[2], tmp_path / "model")
    (folder / file).write_text(content)
    with pytest.raises(UserError, match=message):
        SavedModel.load(folder)


def ward(patients, *more, codes=({"code": "I10"}, {"code": "3E03305", "kind": "procedure"})):
    """Each patient has one stay, with the `codes` and an event for each of `more`."""
    names = [str(n) for n in range(patients)]
    events = [
        event(None, "1", patient=name, rank=1) | code for name in names for code in (*codes, *more)
    ]
    facts = {"birth": day(-20_000), "sex": "F", "observed_from": day(-400)}
    stays = [stay("1", day(0), day(1), patient=name) for name in names]
    return records_of(stays, events, [facts | {"patient_id": name} for name in names])


DRUG = {"code": "warfarin", "kind": "medication", "system": "drug"}
VISIT = {"code": "E11", "admission_id": None, "time": day(-9), "setting": "office"}
TODAY = day(2).date()


def relying(shares, needs=None, name="deepr_plus"):
    saved = SavedModel.load(RELEASED / f"format_1_{name}")
    fields = {"sources": saved.card.sources | shares, "needs": tuple(needs or shares)}
    return SavedModel(saved.card.model_copy(update=fields), saved.explainer)


def unscored(saved, records, today=TODAY):
    table = score_patients(saved, records, today).table
    return dict(table.filter(pl.col("risk").is_null()).select("patient_id", "reasons").rows())


def lacks(source):
    return f"Not scored: lacks {source}, which the model relies on"


def test_shares_count_only_what_was_known_and_only_those_who_could_have_it():
    stays = [stay("1", day(0), day(1), patient=name) for name in "ab"]
    stays.append(stay("2", day(90), day(91), patient="b"))
    events = [event("I10", "1", patient=name) for name in "ab"]
    events.append(event(patient="a", time=day(200), **DRUG))
    rows = pl.DataFrame({"patient_id": list("abbc"), "index_time": [day(1)] * 2 + [day(91)] * 2})
    records = records_of(stays, events, [{"patient_id": "a"}, {"patient_id": "c", "sex": "F"}])
    shares = source_shares(records, Sequencing(style="care", moment="discharge"), rows)
    assert {name: share for name, share in shares.items() if share} == pytest.approx(
        {"diagnoses": 2 / 3, "hospital stays": 2 / 3, "`sex`": 1 / 3}
        | {LATEST: 0.5, EARLIER: 1, "`unplanned`": 1}
    )


def test_a_model_needs_only_the_sources_that_move_its_risks():
    card = SavedModel.load(RELEASED / "format_1_deepr").card

    def by_diagnoses(sentences):
        return np.array([0.1 + 0.1 * ("dx10:I10" in words) for words in sentences])

    records = ward(3)
    model = SimpleNamespace(card=card, risks=by_diagnoses)
    rows = latest_discharges(records, TODAY)
    assert needed_sources(model, records, rows) == ("diagnoses", LATEST)


@pytest.mark.parametrize("patients", [1, 19, 40])
@pytest.mark.parametrize("source", ["drugs", VISITS])
def test_what_nearly_all_had_is_asked_of_each_patient(source, patients):
    found = unscored(relying({source: 0.99}), ward(patients))
    assert list(found.values()) == [lacks(source)] * patients
    assert not unscored(relying({source: 0.99}, ["diagnoses"]), ward(patients))


@pytest.mark.parametrize(("source", "code"), [("drugs", DRUG), (VISITS, VISIT)])
def test_what_many_lacked_is_missed_only_once_chance_cannot_explain_it(source, code):
    saved, full = relying({source: 0.5}), ward(40, code)
    assert not unscored(saved, ward(13))
    with pytest.raises(UserError, match=f"relies on {source}, which 50%"):
        score_patients(saved, ward(14), TODAY)

    def given_to(patients):
        kept = (pl.col("patient_id").cast(int) < patients) | (pl.col("code") == "I10")
        return replace(full, events=full.events.filter(kept))

    assert not unscored(saved, given_to(10))
    reason = lacks(source) + ", as do 95% here, against 50% in training"
    assert unscored(saved, given_to(2)) == {str(n): reason for n in range(2, 40)}


def test_a_source_that_the_model_never_saw_changes_no_risk(trained):
    saved = trained[1]
    plain = score_patients(saved, ward(3), TODAY)
    more = score_patients(saved, ward(3, DRUG, VISIT), TODAY)
    assert plain.table["risk"].count() == 3
    assert more.table.equals(plain.table)
    assert more.unread == ({"drugs": 3, VISITS: 3} if saved.card.model == "deepr_plus" else {})


def test_stays_that_are_not_coded_yet_cost_only_their_patients_a_risk(trained):
    task, saved, *_ = trained
    records, today = task.records, task.cohort.rows["index_time"].median().date()
    before = score_patients(saved, records, today).table.sort("patient_id")
    since = before["index_time"].median()
    thin = replace(records, events=records.events.filter(pl.col("time") < since))
    after = score_patients(saved, thin, today).table.sort("patient_id")
    recent = (before["index_time"] >= since).fill_null(False)
    assert after.filter(~recent).equals(before.filter(~recent))
    assert set(after.filter(recent)["reasons"]) == {lacks("diagnoses"), lacks(LATEST)}
    assert after.filter(recent)["risk"].count() == 0


def test_an_uncoded_stay_is_ordinary_where_many_were():
    stays = [stay("1", day(-90), day(-89)), stay("2", day(0), day(1))]
    records = records_of(stays, [event("I10", "1")])
    assert not unscored(relying({LATEST: 0.6}), records)
    assert unscored(SavedModel.load(RELEASED / "format_1_deepr"), records) == {"p": lacks(LATEST)}


def tables_of(task):
    folder = task.study.settings.data
    names = ("events", "admissions", "patients")
    files = {name: next(folder.glob(f"{name}.*")) for name in names}
    return {
        name: pl.read_csv(file, try_parse_dates=True)
        if file.suffix == ".csv"
        else pl.read_parquet(file)
        for name, file in files.items()
    }


@pytest.mark.parametrize(
    "column", ["observed_from", "transfer", "rank", "birth", "sex", "unplanned"]
)
def test_a_missing_column_is_refused_or_changes_nothing(trained, column):
    task, saved, *_ = trained
    tables = {name: table.drop(column, strict=False) for name, table in tables_of(task).items()}
    # A day on which someone is scored whose stays only `transfer` links.
    linked = link_stays(task.records.admissions).filter(
        "transfer", pl.col("gap").dt.total_hours() >= 12
    )
    today = linked["discharged"].max().date()
    if saved.card.model == "deepr_plus" or column in ("transfer", "rank"):
        with pytest.raises(UserError, match=f"Add the `{column}` column"):
            score_patients(saved, make_records(**tables), today)
    else:
        found = score_patients(saved, make_records(**tables), today).table
        assert found.equals(score_patients(saved, task.records, today).table)


@pytest.mark.parametrize("column", ["birth", "sex", "observed_from"])
def test_an_empty_cell_costs_only_its_patient_a_risk(column):
    stays = [stay("1", day(0), day(1), patient=name) for name in "ab"]
    facts = {"birth": day(-20_000), "sex": "F", "observed_from": day(-400)}
    patients = [facts | {"patient_id": "a"}, facts | {"patient_id": "b", column: None}]
    records, source = records_of(stays, patients=patients), f"`{column}`"
    assert unscored(relying({source: 1.0}), records) == {"b": lacks(source)}
    assert not unscored(relying({source: 0.7}), records)


def test_a_column_that_some_left_empty_may_be_empty_but_not_left_out():
    saved, stays = relying({"`birth`": 0.7}), [stay("1", day(0), day(1))]
    assert not unscored(saved, records_of(stays))
    with pytest.raises(UserError, match="Add the `birth` column to the patients"):
        score_patients(saved, make_records(None, frame("admissions", stays)), TODAY)


def test_visits_need_their_setting():
    saved = relying({VISITS: 0.5, "`setting` for visits": 1.0})
    assert not unscored(saved, ward(1)) | unscored(saved, ward(1, VISIT))
    with pytest.raises(UserError, match="Add the `setting` column to the events"):
        score_patients(saved, ward(1, VISIT | {"setting": None}), TODAY)


def test_the_code_system_is_judged_on_what_is_read_of_each_patient():
    stays = [stay("1", day(-90), day(-89), patient=name) for name in ("fine", "switched")]
    stays += [stay("2", day(0), day(1), patient=name) for name in ("fine", "switched", "other")]
    events = [event("I10", "1", patient=name) for name in ("fine", "switched")] * 3
    events += [event("I10", "2", patient="fine")]
    events += [event("4019", "2", patient=name, system="icd9") for name in ("switched", "other")]
    for name in ("fine", "outpatient"):
        events += [event("4019", patient=name, system="icd9", time=day(-5))] * 50
    other = "Not scored: has diagnoses in another code system, icd9, and the model knows icd10"
    assert unscored(SavedModel.load(RELEASED / "format_1_deepr"), records_of(stays, events)) == {
        "switched": other,
        "other": other,
        "outpatient": "Not scored: has had no hospital stay",
    }


def test_a_year_without_drugs_is_believed_of_one_who_had_them_but_not_of_everyone():
    def taking(**days):
        events = [event("4019", patient=name, system="icd9", time=day(0)) for name in days] * 10
        events += [event(patient=name, time=day(d), **DRUG) for name, d in days.items()]
        return unscored(relying({"drugs": 1.0}, name="che"), records_of(events=events))

    assert taking(now=0, once=-400, later=9) == {"later": lacks("drugs")}
    assert not taking(once=-400)
    assert taking(**dict.fromkeys("abcd", -400)) == dict.fromkeys("abcd", lacks("drugs"))


def test_format_1_is_migrated_with_what_its_card_gives_away(tmp_path):
    saved = SavedModel.load(RELEASED / "format_1_deepr_plus")
    assert saved.card.format_version == 2
    assert saved.card.needs == ("diagnoses", "`birth`", "`sex`", "`unplanned`", LATEST)
    saved.save(tmp_path)
    assert SavedModel.load(tmp_path).card == saved.card
