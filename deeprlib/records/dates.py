"""Read dates however they are spelled, and stop where the spelling is ambiguous."""

from dataclasses import dataclass
from datetime import date, datetime

import polars as pl

from deeprlib.records.tables import TIME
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
SPREADSHEET_EPOCH = datetime(1899, 12, 30)


@dataclass
class DateReader:
    """Reads the date columns of one data set, which share a day order and a time zone."""

    order: str | None = None
    minutes_east: int | None = None

    def read(self, values: pl.Series, file: str, birth: bool = False) -> pl.Series:
        """Times without a zone. The year 9999, a common mark for "not yet", becomes null.

        A `birth` may be a year alone, and needs its century.
        """
        if isinstance(values.dtype, pl.Datetime):
            times = values.dt.replace_time_zone(None).cast(TIME)
            if values.dtype.time_zone:
                east = (values.dt.base_utc_offset() + values.dt.dst_offset()).dt.total_minutes()
                ahead = self._minutes_ahead(east, times != times.dt.truncate("1d"))
                times -= (ahead * 60_000_000).cast(pl.Duration("us"))
        elif values.dtype == pl.Date:
            times = values.cast(TIME)
        else:
            times = self._read_text(as_text(values), file, birth or values.name == "birth")
        return times.set((times.dt.year() == 9999).fill_null(False), None)  # type: ignore[arg-type]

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
        day = self._year_first(_with_century(day, spelled, file, birth), spelled, file)
        if birth:
            day = day.str.replace(r"^(\d{4})(-0)?$", "$1-07-01")
        text = pl.col("day")
        serial = pl.col("spelled").str.extract(r"^(\d{5}(?:\.\d+)?)$").cast(pl.Float64)
        readings = [
            pl.when(text.str.contains(shape))
            .then(text)
            .str.to_datetime(spelling, time_unit="us", strict=False)
            for shape, spelling in SPELLINGS.items()
        ]
        readings.append(SPREADSHEET_EPOCH + pl.duration(seconds=(serial * 86_400).round()))
        return pl.DataFrame({"day": day, "spelled": spelled}).select(pl.coalesce(readings))["day"]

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
