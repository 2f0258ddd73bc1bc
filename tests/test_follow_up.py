"""The end of observation depends on the records as a whole, and never on who came back."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from builders import START, day

from deeprlib.cohorts.readmission import readmission_cohort
from deeprlib.errors import UserError
from deeprlib.records.clean import make_records
from deeprlib.records.options import ReadOptions

END = date(2022, 12, 31)
DAYS = (END - START.date()).days + 1


def stays_on(days, seed=0, patients=2500):
    ids = np.random.default_rng([seed, 1]).integers(patients, size=len(days))
    starts = [day(int(n)) for n in days]
    table = pl.DataFrame({"patient_id": ids, "admitted": starts, "discharged": starts})
    return table.with_row_index("admission_id").cast({"patient_id": pl.String})


def steady(seed=0):
    return np.random.default_rng(seed).integers(DAYS, size=5000)


def records(stays, patients=None, **options):
    return make_records(None, stays, patients, options=ReadOptions(**options))


def end_of(found):
    return found.patients["observed_to"].dt.date().unique().item()


def rows(found):
    return readmission_cohort(found).rows.select("patient_id", "index_time", "label")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "extra",
    [
        lambda random: [DAYS + 500, 11_400],
        lambda random: random.integers(-15_000, 0, 300),
        lambda random: random.integers(DAYS, DAYS + 240, 80),
        lambda random: np.full(9000, 40),
    ],
    ids=["strays", "old dates", "a thin tail", "a bulk load"],
)
def test_nothing_but_the_volume_moves_the_end(extra, seed):
    days = np.r_[steady(seed), extra(np.random.default_rng(seed))]
    assert end_of(records(stays_on(days, patients=20_000))) == END


def test_volume_that_ramps_up_before_a_thin_tail():
    random = np.random.default_rng(0)
    days = np.r_[DAYS - 1 - random.exponential(400, 6000), random.integers(DAYS, DAYS + 240, 300)]
    assert end_of(records(stays_on(days))) == END


def test_records_that_stop_in_the_middle_of_a_month():
    days = steady()
    assert end_of(records(stays_on(days[days < DAYS - 11]))) == date(2022, 12, 20)


def test_an_old_date_does_not_start_a_patient_s_observation():
    stays = stays_on(steady())
    old = stays.head(1).with_columns(pl.col("admitted", "discharged") - timedelta(9000))
    found = records(pl.concat([stays, old.with_columns(pl.col("admission_id") + 10**6)]))
    assert found.patients.equals(records(stays).patients)


def test_a_stated_end_is_not_believed_across_a_silence():
    stays = stays_on(steady())
    patients = stays.select("patient_id", observed_to=date(2099, 12, 31)).unique()
    for late in (records(stays, patients), records(stays, data_end="2024-06-30")):
        assert end_of(late) == END
        assert str(END) in late.end_rule
    assert end_of(records(stays, data_end="2023-01-15")) == date(2023, 1, 15)
    assert end_of(records(stays.head(12), data_end="2099-12-31")) == date(2099, 12, 31)


@pytest.mark.parametrize("offsets", [[0], [60], [365], [30, 60, 90], range(90)], ids=str)
def test_an_end_that_follows_the_last_event_is_ignored(offsets):
    stays = stays_on(steady())
    last = stays.group_by("patient_id").agg(pl.max("discharged")).sort("patient_id")
    offset = pl.Series(np.random.default_rng(0).choice(offsets, last.height)) * timedelta(1)
    ends = pl.min_horizontal(pl.col("discharged") + offset, day(DAYS - 1))
    assert rows(records(stays, last.select("patient_id", observed_to=ends))).equals(
        rows(records(stays))
    )


@pytest.mark.parametrize("seed", range(3))
def test_true_ends_of_cover_are_honoured(seed):
    ends = stays_on(steady(seed + 9) + 400, seed + 9).unique("patient_id", keep="first")
    ends = ends.select("patient_id", observed_to=pl.min_horizontal("admitted", day(DAYS - 1)))
    stays = stays_on(steady(seed), seed).join(ends, on="patient_id")
    found = records(
        stays.filter(pl.col("admitted") <= pl.col("observed_to")).drop("observed_to"), ends
    )
    assert found.patients.select(ends.columns).equals(ends.sort("patient_id"))


def test_follow_up_that_doubles_the_rate_is_refused():
    """Those who never came back are given a short cover, of any length."""
    stays, random = stays_on(steady(), patients=20_000), np.random.default_rng(0)
    first = stays.group_by("patient_id").agg(pl.min("admitted"), pl.len()).sort("patient_id")
    short = pl.col("admitted") + pl.Series(random.integers(2, 170, first.height)) * timedelta(1)
    ends = pl.when(pl.col("len") > 1).then(day(DAYS - 1)).otherwise(short.clip(None, day(DAYS - 1)))
    with pytest.raises(UserError, match="doubles the rate"):
        rows(records(stays, first.select("patient_id", observed_to=ends)))


def test_a_discharge_before_observation_starts_is_no_index():
    stays = stays_on([0, 400], patients=1)
    patients = pl.DataFrame({"patient_id": ["0"], "observed_from": [day(300)]})
    assert rows(records(stays, patients, data_end="2025-01-01"))["index_time"].to_list() == [
        day(400)
    ]
