"""Check typed tables against one another, and count every row that cannot be used."""

import polars as pl

from deeprlib.errors import UserError
from deeprlib.records.codes import normalise_codes
from deeprlib.records.covering import is_bare, with_covering_stays
from deeprlib.records.observation import with_observation
from deeprlib.records.options import ReadOptions
from deeprlib.records.tables import CATEGORY, Ledger, Records, code_table, conform, filled, look_up
from deeprlib.records.values import refuse

STAY = ["patient_id", "admission_id"]


def make_records(
    events: pl.DataFrame | None,
    admissions: pl.DataFrame | None = None,
    patients: pl.DataFrame | None = None,
    *,
    options: ReadOptions | None = None,
    ledger: Ledger | None = None,
    source: str = "tidy tables",
    files: dict[str, str] | None = None,
    remarks: tuple[str, ...] = (),
    names: pl.DataFrame | None = None,
) -> Records:
    """Records from tidy frames with typed columns. `files` names each table in messages."""
    options, ledger = options or ReadOptions(), ledger or Ledger()
    file = {name: name for name in ("events", "admissions", "patients")} | (files or {})
    patients = _one_row_each(
        conform("patients", patients), ["patient_id"], "patient", file["patients"], ledger
    )
    listed = _one_row_each(
        conform("admissions", admissions), STAY, "admission", file["admissions"], ledger
    )
    knows_unplanned = listed["unplanned"].count() > 0
    stays = _clean_stays(listed, patients, ledger)
    if knows_unplanned and (unknown := stays.filter(pl.col("unplanned").is_null())).height:
        raise UserError(
            f"{file['admissions']}, column unplanned: empty for {unknown.height:,} stays, such as "
            f"admission {unknown['admission_id'][0]!r}. Fill it in, or remove the column to "
            "study all-cause readmission. A column map can list `empty` among the types."
        )
    stays = stays.with_columns(
        pl.col("unplanned").fill_null(True), pl.col("transfer").fill_null(False)
    )
    events = ledger.drop(
        conform("events", events), pl.col("patient_id").is_null(), "event has no patient_id"
    )
    events = normalise_codes(events, options, file["events"])
    events = _place_events(events, listed, stays, ledger, file).drop("admission_id")

    activity = pl.concat(
        [
            stays.select("patient_id", start="admitted", end="discharged"),
            events.select("patient_id", start="time", end="time").filter(events["stay"].is_null()),
        ]
    )
    seen = activity.lazy().select("patient_id").unique().collect(engine="streaming")
    if patients.height and seen.height and seen.join(patients, on="patient_id").is_empty():
        problem = "matches no stay or event, nor does any other id. Export ids as text everywhere."
        raise refuse(file["patients"], "patient_id", patients["patient_id"][0], problem)
    everyone = patients.join(seen, on="patient_id", how="full", coalesce=True).sort("patient_id")
    everyone, end_rule = with_observation(everyone, activity, options)
    names = code_table("name") if names is None else names
    return Records(
        events,
        stays,
        everyone,
        ledger,
        end_rule,
        knows_unplanned,
        source,
        remarks,
        names,
        data_end=options.data_end,
    )


def _one_row_each(
    frame: pl.DataFrame, key: list[str], noun: str, file: str, ledger: Ledger
) -> pl.DataFrame:
    for name in key:
        frame = ledger.drop(frame, pl.col(name).is_null(), f"{noun} has no {name}")
    if frame.n_unique(key) == frame.height:
        return frame
    frame = ledger.drop(frame, ~pl.struct(pl.all()).is_first_distinct(), f"repeated {noun} row")
    if (clashes := frame.filter(pl.struct(key).is_duplicated())).height:
        problem = f"is on several rows that disagree. Keep one row for each {noun}."
        raise refuse(file, key[-1], clashes[key[-1]][0], problem)
    return frame


def _clean_stays(stays: pl.DataFrame, patients: pl.DataFrame, ledger: Ledger) -> pl.DataFrame:
    admitted, discharged = pl.col("admitted"), pl.col("discharged")
    stays = ledger.drop(stays, admitted.is_null(), "stay has no start")
    # Hours cannot be compared between a column of bare dates and one with clock times.
    bare = [stays.select(is_bare(name).all()).item() for name in ("admitted", "discharged")]
    if any(bare) and not all(bare) and stays["discharged"].count():
        ledger.note(stays, admitted.is_not_null(), "clock time ignored: the other end has none")
        stays = stays.with_columns(admitted.dt.truncate("1d"), discharged.dt.truncate("1d"))
    stays = ledger.drop(stays, discharged < admitted, "stay ends before it starts")
    stays = stays.join(patients.select("patient_id", "death"), on="patient_id", how="left")
    after_death = admitted.dt.date() > pl.col("death").dt.date()
    stays = ledger.drop(stays, after_death, "stay starts after the day of death")
    # Ids only break ties that nothing else does.
    order = ["patient_id", "admitted", "discharged", "transfer", "admission_id"]
    return stays.drop("death").sort(order, nulls_last=True).with_row_index("stay")


def _place_events(
    events: pl.DataFrame,
    listed: pl.DataFrame,
    stays: pl.DataFrame,
    ledger: Ledger,
    file: dict[str, str],
) -> pl.DataFrame:
    """Tie events to stays, and date them at discharge."""
    named, in_stay = pl.col("admission_id").is_not_null(), pl.col("stay").is_not_null()
    row = look_up(events, listed, STAY)
    stay = look_up(listed, stays, STAY).gather(row)
    events = events.with_columns(stay=stay, listed=row.is_not_null())
    if listed.height and events["admission_id"].count() and not row.count():
        problem = (
            f"matches no row of {file['admissions']}, nor does any other. Export patient_id and "
            "admission_id as text, spelled alike in both files."
        )
        example = events["admission_id"].drop_nulls()[0]
        raise refuse(file["events"], "admission_id", example, problem)
    events = ledger.drop(events, pl.col("listed") & ~in_stay, "event of a dropped stay")
    events = _join_by_time(events.drop("listed"), stays, ledger)

    events = filled(events, "prevalent", False)
    undated = pl.col("time").is_null() & ~in_stay & ~pl.col("prevalent")
    events = ledger.drop(events, undated & named, "event has no time and an unknown admission")
    events = ledger.drop(events, undated, "event has neither time nor admission")
    ledger.note(events, named & ~in_stay, "event of an unknown admission, kept by its time")
    discharged = pl.lit(stays["discharged"].extend_constant(None, 1)).gather(pl.col("stay"))
    inpatient = pl.lit("inpatient", CATEGORY)
    if not events["stay"].has_nulls():
        return events.with_columns(time=discharged, setting=inpatient)
    return events.with_columns(
        time=pl.when(in_stay).then(discharged).otherwise("time"),
        setting=pl.when(in_stay).then(inpatient).otherwise("setting"),
    )


def _join_by_time(events: pl.DataFrame, stays: pl.DataFrame, ledger: Ledger) -> pl.DataFrame:
    """An inpatient event that names no admission belongs to the stay that covers its time."""
    inpatient = (pl.col("setting") == "inpatient").fill_null(not events["admission_id"].count())
    loose = inpatient & pl.col("admission_id").is_null() & pl.col("time").is_not_null()
    if stays.is_empty() or not events["time"].count() or not events.select(loose.any()).item():
        return events
    # Codes are often entered later on the day of discharge.
    whole_days = stays.with_columns(pl.col("discharged").dt.truncate("1d"))
    events = with_covering_stays(events, whole_days, loose, ledger, key="stay")
    astray = loose & (pl.col("setting") == "inpatient") & pl.col("stay").is_null()
    ledger.note(events, astray, "inpatient event outside every stay, kept by its time")
    return events
