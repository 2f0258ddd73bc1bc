"""The tidy tables that every reader produces."""

from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import date, timedelta

import polars as pl

TIME = pl.Datetime("us")
TEXT = pl.String()
FLAG = pl.Boolean()
CATEGORY = pl.Categorical()  # text with few distinct values, in a quarter of the memory
TO_DAY_END = timedelta(days=1, microseconds=-1)  # from midnight to its day's last instant
FEATURE = "feature:"  # starts the name of a further column of the stays
# The `setting` of a `prevalent` diagnosis that was first reported at its `time`. It dates an onset.
INTERVIEW = "interview"
FROM_UNKNOWN_DATE = pl.col("prevalent") & pl.col("setting").ne_missing(INTERVIEW)
KEYS = ["kind", "system", "code"]  # together they identify a code

SCHEMAS: dict[str, dict[str, pl.DataType]] = {
    "events": {
        "patient_id": TEXT,
        "code": TEXT,
        "time": TIME,
        "admission_id": TEXT,
        "kind": CATEGORY,
        "system": CATEGORY,
        "rank": pl.Int32(),
        "setting": CATEGORY,
        "visit_id": TEXT,
        "prevalent": FLAG,
    },
    "admissions": {
        "patient_id": TEXT,
        "admission_id": TEXT,
        "admitted": TIME,
        "discharged": TIME,
        "unplanned": FLAG,
        "transfer": FLAG,
        "transfer_out": FLAG,
    },
    "patients": {
        "patient_id": TEXT,
        "birth": TIME,
        "sex": TEXT,
        "death": TIME,
        "observed_from": TIME,
        "observed_to": TIME,
    },
}
KINDS = {name: name for name in ("diagnosis", "procedure", "medication")}
KINDS_OF = dict.fromkeys(("system", "code", "of_system", "of_code"), TEXT)
REQUIRED = {
    "events": ("patient_id", "code"),
    "admissions": ("patient_id", "admission_id", "admitted", "discharged"),
    "patients": ("patient_id",),
}


def conform(table: str, frame: pl.DataFrame | None) -> pl.DataFrame:
    """Give `frame` every column of the tidy `table`, typed; further columns follow them."""
    schema = SCHEMAS[table]
    if frame is None:
        return pl.DataFrame(schema=schema)
    typed = frame.with_columns(
        (pl.col(name) if name in frame.columns else pl.lit(None)).cast(dtype).alias(name)
        for name, dtype in schema.items()
    )
    return typed.select(*schema, pl.exclude(list(schema)))


def stacked(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """Concatenate frames and empty them, a column at a time, so that no second copy is held."""
    names = list(frames[0].columns)
    return pl.DataFrame(
        [pl.concat([frame.drop_in_place(name) for frame in frames], rechunk=True) for name in names]
    )


def filled(frame: pl.DataFrame, column: str, value: str | bool) -> pl.DataFrame:
    """`fill_null`, with no copy of a column that is all full or all empty."""
    if not frame[column].count():
        return frame.with_columns(pl.lit(value, frame.schema[column]).alias(column))
    return (
        frame.with_columns(pl.col(column).fill_null(value)) if frame[column].has_nulls() else frame
    )


def look_up(frame: pl.DataFrame, table: pl.DataFrame, keys: list[str]) -> pl.Series:
    """For each row of `frame`, the number of the row of `table` with its `keys`, if any.

    A join of the whole frame would copy every column of millions of events.
    """
    rows = table.lazy().select(pl.col(key).cast(frame.schema[key]) for key in keys)
    rows = rows.with_row_index("row")
    found = (
        frame.lazy().select(keys).join(rows, keys, "left", nulls_equal=True, maintain_order="left")
    )
    return found.select("row").collect(engine="streaming").to_series()


def code_counts(events: pl.DataFrame) -> pl.DataFrame:
    """`kind, system, code` as text, and `len`, for each distinct code."""
    counts = events.lazy().group_by(KEYS).len().collect(engine="streaming")
    return counts.cast({"kind": TEXT, "system": TEXT}).drop_nulls("code")


def code_table(column: str) -> pl.DataFrame:
    """An empty table that says one thing of each code."""
    return pl.DataFrame(schema=dict.fromkeys((*KEYS, column), TEXT))


@dataclass
class Ledger:
    """What reading did to the rows, by reason, so that nothing changes uncounted."""

    dropped: Counter[str] = field(default_factory=Counter)
    repaired: Counter[str] = field(default_factory=Counter)

    def drop(self, frame: pl.DataFrame, unwanted: pl.Expr, reason: str) -> pl.DataFrame:
        marked = frame.select(unwanted.fill_null(False)).to_series()
        if not marked.any():
            return frame
        kept = frame.filter(~marked)
        self.dropped[reason] += frame.height - kept.height
        return kept

    def note(self, frame: pl.DataFrame, affected: pl.Expr, reason: str) -> None:
        self.repaired += Counter({reason: frame.select(affected.sum()).item()})


@dataclass(frozen=True, eq=False, repr=False)
class Records:
    """Checked tables, made by `deeprlib.records.clean.make_records`.

    `admissions` is sorted by patient and time, and `stay` numbers its rows. An event of an
    admission has that `stay` for an id, and its `time` is the discharge, when it became known.
    A stay whose `end_lost` is closed at its start. With `bare_midnights`, 00:00 means the day
    alone. `patients` has everyone, sorted; `observed_to` is their administrative end of
    observation, found by `end_rule`, and is empty only where the data has no end.
    """

    events: pl.DataFrame
    admissions: pl.DataFrame
    patients: pl.DataFrame
    ledger: Ledger
    end_rule: str
    knows_unplanned: bool
    source: str
    remarks: tuple[str, ...]  # a reader's assumptions, such as a proxy for "unplanned"
    names: pl.DataFrame  # `kind, system, code, name`, where the data brings a dictionary
    # `kind, system, code, group`, for each code of the events that `code_groups` covers
    groups: pl.DataFrame = field(default_factory=lambda: code_table("group"))
    # `system, code, of_system, of_code`: a diagnosis, and one that it is known to be a kind of
    kinds_of: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=KINDS_OF))
    files: dict[str, str] = field(default_factory=dict)  # that each table came from, for messages
    data_end: date | None = (
        None  # the last day that the records cover, if it was stated and is believed
    )
    stays_dated_to: date | None = None  # later stays are dated too roughly to study readmission
    # For each column that the input's admissions and patients had, the patients with a value
    stated: dict[str, pl.Series] = field(default_factory=dict)

    @property
    def outcome(self) -> str:
        """What a readmission is called on this data."""
        return "unplanned readmission" if self.knows_unplanned else "all-cause readmission"

    def up_to_data_end(self) -> Records:
        """The records as they stood on `data_end`, for designs that ask for no follow-up.

        Each stay keeps its number, so the result is for choosing rows and not for sentences.
        """
        if self.data_end is None:
            return self

        def by_then(column: str) -> pl.Expr:
            return pl.col(column).dt.date() <= self.data_end

        stays = self.admissions.filter(by_then("admitted"))
        stays = stays.with_columns(pl.when(by_then("discharged")).then("discharged"))
        events = self.events.filter(by_then("time") | FROM_UNKNOWN_DATE)
        return replace(self, admissions=stays, events=events)

    def __repr__(self) -> str:
        return f"<Records: {self.source}>"
