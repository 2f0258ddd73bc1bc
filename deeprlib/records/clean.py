"""Check typed tables against one another, and count every row that cannot be used."""

import polars as pl

from deeprlib.errors import UserError
from deeprlib.records.codes import normalise_codes
from deeprlib.records.covering import with_covering_stays
from deeprlib.records.observation import with_observation
from deeprlib.records.options import ReadOptions
from deeprlib.records.possible import (
    SHIFTED,
    dates_are_shifted,
    possible_lives,
    possible_stays,
    to_come,
)
from deeprlib.records.stays import STAY, numbered_bills, stays_of
from deeprlib.records.tables import (
    CATEGORY,
    FEATURE,
    INTERVIEW,
    KEYS,
    SCHEMAS,
    Ledger,
    Records,
    code_table,
    conform,
    filled,
    look_up,
)
from deeprlib.records.values import refuse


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
    given = [(t, name) for t in (admissions, patients) if t is not None for name in t.columns]
    stated = {name: t["patient_id"].filter(t[name].is_not_null()) for t, name in given}
    for name in options.feature_columns:
        if name in {*SCHEMAS["admissions"], *SCHEMAS["patients"]}:
            raise UserError(f"The column {name} is read already. Take it out of `features`.")
        if not len(stated.get(name, ())):
            raise UserError(
                f"Neither {file['admissions']} nor {file['patients']} has values in a column named "
                f"{name}. Add it, or correct `features`."
            )
        if admissions is not None and name in admissions.columns:
            admissions = admissions.rename({name: FEATURE + name})
    if "transfer_out" in stated:
        stated["transfer"] = stated["transfer_out"]
    patients, clash = _without_repeats(
        conform("patients", patients), ["patient_id"], "patient", ledger
    )
    if clash:
        clashes = patients.filter(pl.col("patient_id").is_duplicated())
        problem = "is on several rows that disagree. Keep one row for each patient."
        raise refuse(file["patients"], "patient_id", clashes["patient_id"][0], problem)
    listed, ids_repeat = _without_repeats(
        conform("admissions", admissions), STAY, "admission", ledger
    )
    events = ledger.drop(
        conform("events", events), pl.col("patient_id").is_null(), "event has no patient_id"
    )
    times = listed["admitted"] if listed.height else events["time"]
    if dates_are_shifted(times, options):
        options, remarks = options.model_copy(update={"shifted_dates": True}), (*remarks, SHIFTED)

    bills = possible_stays(listed, options, file["admissions"], ledger)
    bills, patients = _within_lives(bills, patients, file["patients"], ledger)
    bills = numbered_bills(bills, ids_repeat, file["admissions"])
    knows_unplanned = listed["unplanned"].count() > 0
    if knows_unplanned and bills["unplanned"].has_nulls():
        _refuse_untyped(bills, file["admissions"])
    stays = stays_of(bills, ledger)
    events = normalise_codes(events, options, file["events"], ledger)
    events = _place_events(events, listed, bills, stays, ledger, file, ids_repeat)
    events = ledger.drop(events, to_come("time", times, options), "event dated in the future")

    activity = pl.concat(
        [
            stays.select("patient_id", start="admitted", end="discharged"),
            events.select("patient_id", start="time", end="time").filter(
                events["stay"].is_null() & events["setting"].ne_missing(INTERVIEW)
            ),
        ]
    )
    seen = activity.lazy().select("patient_id").unique().collect(engine="streaming")
    if patients.height and seen.height and seen.join(patients, on="patient_id").is_empty():
        problem = "matches no stay or event, nor does any other id. Export ids as text everywhere."
        raise refuse(file["patients"], "patient_id", patients["patient_id"][0], problem)
    everyone = patients.join(seen, on="patient_id", how="full", coalesce=True).sort("patient_id")
    everyone, end_rule, data_end = with_observation(everyone, activity, options)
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
        files=file,
        data_end=data_end,
        stated=stated,
    )


def _without_repeats(
    frame: pl.DataFrame, key: list[str], noun: str, ledger: Ledger
) -> tuple[pl.DataFrame, bool]:
    """The distinct rows that have a `key`, and whether any two still share one."""
    for name in key:
        frame = ledger.drop(frame, pl.col(name).is_null(), f"{noun} has no {name}")
    if frame.n_unique(key) == frame.height:
        return frame, False
    frame = ledger.drop(frame, ~pl.struct(pl.all()).is_first_distinct(), f"repeated {noun} row")
    return frame, frame.n_unique(key) < frame.height


def _refuse_untyped(bills: pl.DataFrame, file: str) -> None:
    if (unknown := bills.filter(pl.col("unplanned").count().over("stay") == 0)).height:
        raise UserError(
            f"{file}, column unplanned: empty for {unknown.height:,} stays, such as admission "
            f"{unknown['admission_id'][0]!r}. Fill it in, or remove the column to study all-cause "
            "readmission. A column map can list `empty` among the types."
        )


def _within_lives(
    stays: pl.DataFrame, patients: pl.DataFrame, file: str, ledger: Ledger
) -> tuple[pl.DataFrame, pl.DataFrame]:
    spans = stays.group_by("patient_id").agg(first=pl.min("admitted"), last=pl.max("admitted"))
    lives = patients.select("patient_id", "birth", "death")
    lives = lives.join(spans, on="patient_id", how="left", maintain_order="left")
    patients = patients.with_columns(possible_lives(lives, file, ledger).select("birth", "death"))
    stays = stays.join(patients.select("patient_id", "death"), on="patient_id", how="left")
    after_death = pl.col("admitted").dt.date() > pl.col("death").dt.date()
    stays = ledger.drop(stays, after_death, "stay starts after the day of death")
    return stays.drop("death"), patients


def _place_events(
    events: pl.DataFrame,
    listed: pl.DataFrame,
    bills: pl.DataFrame,
    stays: pl.DataFrame,
    ledger: Ledger,
    file: dict[str, str],
    ids_repeat: bool,
) -> pl.DataFrame:
    """Tie events to stays, and date them at discharge."""
    named, in_stay = pl.col("admission_id").is_not_null(), pl.col("stay").is_not_null()
    if ids_repeat:
        listed, bills = (
            rows.unique(STAY, keep="first", maintain_order=True) for rows in (listed, bills)
        )
    row = look_up(events, listed, STAY)
    bill = look_up(listed, bills, STAY).gather(row)
    events = events.with_columns(stay=bills["stay"].gather(bill), listed=row.is_not_null())
    if bills.height > stays.height or "line" in events.columns:
        events = _each_code_once(events.with_columns(bill=bill), bills, ledger)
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
    inpatient, events = pl.lit("inpatient", CATEGORY), events.drop("admission_id")
    if not events["stay"].has_nulls():
        return events.with_columns(time=discharged, setting=inpatient)
    return events.with_columns(
        time=pl.when(in_stay).then(discharged).otherwise("time"),
        setting=pl.when(in_stay).then(inpatient).otherwise("setting"),
    )


def _each_code_once(events: pl.DataFrame, bills: pl.DataFrame, ledger: Ledger) -> pl.DataFrame:
    """A code that a stay's later rows repeat counts once, and their new codes rank after the rest.

    Rows that share an id are told apart by their `line` in the file.
    """
    line = pl.col("line").fill_null(0) if "line" in events.columns else 0
    source = pl.col("source")
    stays = bills["stay"].filter(bills["stay"].is_duplicated())
    if "line" in events.columns:
        stays = pl.concat([stays, events.drop_nulls("line")["stay"]])
    joined = pl.col("stay").is_in(stays.implode()).fill_null(False)
    mixed = events.filter(joined).with_columns(source=pl.col("bill").cast(pl.Int64) * 2**31 + line)
    again = source > source.min().over("stay", *KEYS)
    mixed = ledger.drop(mixed, again, "code repeated by a further row of its stay")
    place = pl.int_range(1, pl.len() + 1, dtype=pl.Int32).over("stay", "kind")
    mixed = (
        mixed.sort("source", "rank", "code", nulls_last=True)
        .with_columns(rank=place)
        .drop("source")
    )
    return pl.concat([events.filter(~joined), mixed]).drop("bill", "line", strict=False)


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
