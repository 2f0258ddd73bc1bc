"""Read dates however they are spelled, and stop where the spelling is ambiguous."""

from dataclasses import dataclass, field
from datetime import date, datetime, timedelta

import polars as pl

from deeprlib.records.options import ReadOptions
from deeprlib.records.tables import TIME, Ledger
from deeprlib.records.values import as_text, refuse

CLOCK = (
    r"(?i)^(?<day>.*?)(?:[T ,:]+(?<hour>\d{1,2}):(?<minute>\d\d)(?::(?<second>\d\d(?:\.\d+)?))?"
    r" ?(?<half>[AP]M)? ?(?<zone>Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?)?$"
)
DAY_AND_MONTH = r"^(?<first>\d{1,2})-(?<second>\d{1,2})-(?<year>\d{4})$"
SPELLINGS = {  # a format is tried only on its own shape, since formats match loosely
    r"^\d{4}-\d{1,2}-\d{1,2}$": "%Y-%m-%d",
    r"^\d{8}$": "%Y%m%d",
    r"^\d{1,2}-[a-z]+-\d{4}$": "%d-%B-%Y",
    r"^\d{1,2}[a-z]+\d{4}$": "%d%B%Y",
    r"^[a-z]+-\d{1,2}-\d{4}$": "%B-%d-%Y",
    r"^\d{4}-[a-z]+-\d{1,2}$": "%Y-%B-%d",
}
ORIGINS = {  # day 0, where dates are saved as numbers
    "excel": datetime(1899, 12, 30),
    "sas": datetime(1960, 1, 1),
    "unix": datetime(1970, 1, 1),
}
SURELY_EXCEL = 29_221  # 1980 there, and 2040 or later from the other origins
NO_DATE = r"^(0[0-]*|9[9-]{5,}|1900-0?1-0?0|0?0-0?1-1900|0?1-0?0-1900|0000-.*)$"
DAYS_ZERO = [datetime(year, 1, 1) for year in (1901, 1904, 1960, 1970)]
YEAR_ONE, CENTURY = datetime(1, 1, 1), datetime(1900, 1, 1)
NO_BIRTH = [datetime(1858, 11, 17), ORIGINS["excel"], datetime(1899, 12, 31), CENTURY]
NO_BIRTH += [datetime(year, 1, 1) for year in (1753, 1800, 1801)]


@dataclass
class DateReader:
    """Reads the date columns of one data set, which share a day order, an origin and a zone."""

    order: str | None = None
    origin: str | None = None
    ledger: Ledger = field(default_factory=Ledger)
    minutes_east: int | None = None

    @classmethod
    def of(cls, options: ReadOptions, ledger: Ledger) -> DateReader:
        return cls(options.date_order, options.date_origin, ledger)

    def read(self, values: pl.Series, file: str, birth: bool = False) -> pl.Series:
        """Times without a zone. A date that stands for "none", such as 1900-01-01, becomes null.

        A `birth` may be a year alone, and needs its century.
        """
        birth = birth or values.name == "birth"
        if isinstance(values.dtype, pl.Datetime):
            times = values.dt.replace_time_zone(None).cast(TIME)
            if values.dtype.time_zone:
                east = (values.dt.base_utc_offset() + values.dt.dst_offset()).dt.total_minutes()
                ahead = self._minutes_ahead(east, times != times.dt.truncate("1d"))
                times -= (ahead * 60_000_000).cast(pl.Duration("us"))
        elif values.dtype == pl.Date:
            times = values.cast(TIME)
        else:
            times = self._read_text(as_text(values), file, birth)
        if times.is_between(datetime(1971, 1, 1), datetime(2299, 1, 1)).all():
            return times
        none = _placeholders(times, birth)
        self.ledger.note(times.to_frame("time"), none, "date that stands for none, taken as empty")
        return times.to_frame("time").select(pl.when(~none).then("time"))["time"].alias(values.name)

    def _read_text(self, text: pl.Series, file: str, birth: bool) -> pl.Series:
        for length, spelling in ((19, "%Y-%m-%d %H:%M:%S"), (10, "%Y-%m-%d")):
            if (text.str.len_bytes() == length).all():
                times = text.str.to_datetime(spelling, time_unit="us", strict=False)
                if times.null_count() == text.null_count():
                    return times
        distinct = text.drop_nulls().unique(maintain_order=True)
        parts = distinct.str.extract_groups(CLOCK).struct.unnest()
        times = self._days(parts["day"].alias(text.name), file, birth) + self._clocks(parts)
        if times.has_nulls():
            raise refuse(
                file,
                text.name,
                distinct.filter(times.is_null())[0],
                "is not a date. Write dates as 2020-03-31 or 2020-03-31 14:05.",
            )
        return text.replace_strict(distinct, times, default=None, return_dtype=TIME)

    def _days(self, spelled: pl.Series, file: str, birth: bool) -> pl.Series:
        day = spelled.str.to_lowercase().str.replace(r"^(mon|tue|wed|thu|fri|sat|sun)\w*,? ", "")
        day = day.str.replace(r"(\d)(st|nd|rd|th)\b", "$1").str.replace_all(r"[ ,./-]+", "-")
        number = spelled.str.extract(r"^(-?\d{1,5}(?:\.\d+)?)$").cast(pl.Float64)
        if birth and number.filter(number != 0).is_between(1850, date.today().year).all():
            day, number = day.str.replace(r"^(\d{4})(-0)?$", "$1-07-01"), number.clear(len(day))
        none = day.str.contains(NO_DATE)
        day = day.set(none, None)
        day = self._year_first(_with_century(day, spelled, file, birth), spelled, file)
        text = pl.col("day")
        readings = [
            pl.when(text.str.contains(shape))
            .then(text)
            .str.to_datetime(spelling, time_unit="us", strict=False)
            for shape, spelling in SPELLINGS.items()
        ]
        origin = self._origin(number.filter(~none).drop_nulls(), file, birth)
        readings.append(origin + pl.duration(seconds=(pl.lit(number) * 86_400).round()))
        days = pl.coalesce(pl.when(none).then(YEAR_ONE), *readings).alias("day")
        return day.to_frame("day").select(days)["day"]

    def _origin(self, numbers: pl.Series, file: str, birth: bool) -> datetime:
        doubtful = numbers < 0 if birth else numbers.filter(numbers > 2) < SURELY_EXCEL
        if self.origin is None and doubtful.sum() > (0 if birth else len(doubtful) / 2):
            problem = (
                "is a number of days, which programs count from different dates. Say which with "
                "--set date_origin=sas (1960, as in Stata too), unix (1970, as in R) or excel."
            )
            raise refuse(file, numbers.name, f"{numbers.sort()[len(numbers) // 2]:g}", problem)
        return ORIGINS[self.origin or "excel"]

    def _year_first(self, day: pl.Series, spelled: pl.Series, file: str) -> pl.Series:
        numbers = day.str.extract_groups(DAY_AND_MONTH).struct.unnest().cast(pl.Int32)
        first, second = numbers["first"], numbers["second"]
        if self.order is None and (first > 12).any() != (second > 12).any():
            self.order = "dmy" if (first > 12).any() else "mdy"
        if self.order is None and (first != second).any():
            raise refuse(
                file,
                spelled.name,
                spelled.filter(first != second)[0],
                "is in a column that does not settle whether the day or the month comes first. "
                "Say which with --set date_order=dmy or --set date_order=mdy.",
            )
        swap = "$year-$first-$second" if self.order == "mdy" else "$year-$second-$first"
        return day.str.replace(DAY_AND_MONTH, swap)

    def _clocks(self, parts: pl.DataFrame) -> pl.Series:
        """Time since midnight, in the data set's zone. Null where the clock is impossible."""
        hour, minute, second = (
            pl.col(name).cast(pl.Float64).fill_null(0) for name in ("hour", "minute", "second")
        )
        afternoon = pl.col("half").str.to_lowercase() == "pm"
        hour = pl.when(afternoon.is_null()).then(hour).otherwise(hour % 12 + 12 * afternoon)
        zone = pl.col("zone")
        east = zone.str.extract(r"(\d\d)").cast(pl.Int32).fill_null(0) * 60
        east += zone.str.extract(r"\d\d:?(\d\d)").cast(pl.Int32).fill_null(0)
        clocks = parts.select(
            seconds=pl.when(hour <= 24, minute < 60).then(hour * 3600 + minute * 60 + second),
            east=east * (1 - 2 * zone.str.starts_with("-").cast(pl.Int32)),
        )
        seconds = clocks["seconds"]
        seconds -= self._minutes_ahead(clocks["east"], seconds != 0) * 60
        return (seconds * 1e6).round().cast(pl.Int64).cast(pl.Duration("us"))

    def _minutes_ahead(self, offsets: pl.Series, has_clock: pl.Series) -> pl.Series:
        """How far each time's zone is ahead of the data set's, which is the first one met."""
        # Midnights are bare dates, and moving them to another zone would change the day.
        if not (offsets.count() and has_clock.any()):
            return pl.zeros(len(offsets), pl.Int64, eager=True)
        if self.minutes_east is None:
            self.minutes_east = offsets.drop_nulls().mode().sort()[0]
        return (offsets - self.minutes_east).fill_null(0)


def _placeholders(times: pl.Series, birth: bool) -> pl.Expr:
    """Whether each `time` is what some program writes for a date that it does not have."""
    time = pl.col("time")
    none = (time.dt.year() >= 4000) | (
        (time.dt.year() >= 2300) & time.dt.ordinal_day().is_in([1, 365, 366])
    )
    if birth:
        return none | (time < datetime(1000, 1, 1)) | time.is_in(NO_BIRTH)
    none |= time < CENTURY + timedelta(2)
    # Day 0 of some program, perhaps in another time zone, with no true date anywhere near it
    for origin in DAYS_ZERO:
        distance = (time - origin).abs()
        lonely = ~distance.is_between(timedelta(2), timedelta(365)).any()
        none |= (distance < timedelta(2)) & lonely
    return none


def _with_century(day: pl.Series, spelled: pl.Series, file: str, birth: bool) -> pl.Series:
    """Read a two-digit year as the latest one that is not in the future."""
    shape = r"^(\d{1,2}-\w+-|[a-z]+-\d{1,2}-|\d{1,2}[a-z]+)(\d\d)$"
    year = day.str.extract(shape, 2).cast(pl.Int32)
    if not year.count():
        return day
    if birth:
        example = spelled.filter(year.is_not_null())[0]
        raise refuse(file, spelled.name, example, "has no century. Export four-digit years.")
    full = 2000 + year - 100 * (year > date.today().year % 100).cast(pl.Int32)
    return (day.str.extract(shape, 1) + full.cast(pl.String)).fill_null(day)
