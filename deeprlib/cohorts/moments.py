"""The kind of moment at which a label table predicts, so that scoring can use the same."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

import polars as pl

from deeprlib.cohorts.episodes import join_episodes
from deeprlib.records.tables import Records

Anchor = Literal["discharge", "admission", "visit"]
ANCHORS: tuple[Anchor, ...] = ("discharge", "admission", "visit")
USUALLY = 0.8  # of the label table's rows
CLOSE, FURTHEST = timedelta(days=1), timedelta(days=31)


@dataclass(frozen=True)
class Moment:
    """A fixed time after each discharge, admission or visit."""

    anchor: Anchor
    seconds_after: float = 0

    def __str__(self) -> str:
        days = round(self.seconds_after / 86_400)
        shift = f"{abs(days)} day{'s' * (abs(days) > 1)} {'after' if days > 0 else 'before'}"
        return f"{shift if days else 'at'} {'a visit' if self.anchor == 'visit' else self.anchor}"


def anchor_times(records: Records, anchor: Anchor) -> pl.DataFrame:
    """`patient_id, time`, in order of time."""
    if anchor == "visit":
        outside = pl.col("stay").is_null() & (pl.col("kind") != "medication")
        times = (
            records.events.filter(outside, ~pl.col("prevalent"))
            .select("patient_id", "time")
            .unique()
        )
    else:
        column = "end" if anchor == "discharge" else "start"
        times = join_episodes(records.admissions).select("patient_id", time=column)
    return times.drop_nulls().sort("time")


def usual_moment(records: Records, rows: pl.DataFrame) -> Moment | None:
    """The anchor that these rows' times follow most closely, or None if they follow none."""
    fits = []
    for anchor in ANCHORS:
        nearest = rows.sort("index_time").join_asof(
            anchor_times(records, anchor),
            left_on="index_time",
            right_on="time",
            by="patient_id",
            strategy="nearest",
            check_sortedness=False,
        )
        after = (nearest["index_time"] - nearest["time"]).dt.total_microseconds() / 1e6
        if (usual := after.quantile(0.5, "lower")) is None:
            continue
        astray = (after - usual).abs().fill_null(float("inf")).quantile(USUALLY, "higher") or 0
        if astray < CLOSE.total_seconds() and abs(usual) <= FURTHEST.total_seconds():
            fits.append((astray, abs(usual), Moment(anchor, usual)))
    return min(fits, key=lambda fit: fit[:2])[2] if fits else None
