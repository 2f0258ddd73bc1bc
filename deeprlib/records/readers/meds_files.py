"""Find and scan MEDS files, of which most rows, such as laboratory results, are never loaded."""

from pathlib import Path

import polars as pl

from deeprlib.errors import UserError
from deeprlib.records.dates import DateReader
from deeprlib.records.limits import refuse_oversized
from deeprlib.records.options import ReadOptions
from deeprlib.records.tables import Ledger
from deeprlib.records.values import as_choice, as_id

# Spelled here, since importing the `meds` package would slow every command.
DATA, METADATA = "data", "metadata"
# MEDS allows other names too. Such subjects were kept from training for some reason.
SPLITS = {"train*": "train", "tun*": "dev", "val*": "dev", "dev*": "dev", "*": "test"}
SUBJECT = ("subject_id", "patient_id")  # the second up to MEDS 0.3.0
BIRTH, DEATH = ["MEDS_BIRTH", "SNOMED/184099003"], ["MEDS_DEATH", "SNOMED/419620001"]
EXTRAS = ("hadm_id", "visit_id", "end", "table")


def _root(path: Path) -> Path:
    """The data set's folder, even when given its `data` folder."""
    path = path.resolve()
    return path.parent if path.name == DATA and (path.parent / METADATA).is_dir() else path


def shards_in(path: Path) -> list[Path]:
    """The Parquet files of events at `path`; none if it is not MEDS."""
    root = _root(path)
    below = (root / DATA).rglob("*.parquet")
    sharded = sorted(shard for shard in below if not _is_hidden(shard.relative_to(root)))
    if sharded and ((root / METADATA).is_dir() or _holds_events(sharded[0])):
        return sharded
    loose = [root] if root.is_file() else sorted(root.glob("[!.]*.parquet"))
    return [file for file in loose if _holds_events(file)]


def _is_hidden(path: Path) -> bool:
    return any(part.startswith(".") for part in path.parts)


def _holds_events(file: Path) -> bool:
    try:
        return {"subject_id", "time", "code"} <= set(_scan(file, ()).collect_schema())
    except UserError:
        return False


def _scan(file: Path, required: tuple[str, ...]) -> pl.LazyFrame:
    rows = pl.scan_parquet(file, glob=False, hive_partitioning=False)
    try:
        names = rows.collect_schema().names()
        if required:
            refuse_oversized(file)
    except pl.exceptions.PolarsError, OSError:
        raise UserError(f"{file.name} is not a whole Parquet file. Copy it again.") from None
    subject = next((name for name in SUBJECT if name in names), None)
    if required and subject:
        rows, names = rows.rename({subject: "subject"}), [*names, "subject"]
    if absent := [name.replace("subject", SUBJECT[0]) for name in required if name not in names]:
        raise UserError(f"{file.name} has no column named {absent[0]}, which MEDS requires.")
    return rows


def scan_events(shards: list[Path]) -> pl.LazyFrame:
    columns = pl.col("subject", "time"), pl.col("code").cast(pl.String)
    scans = (_scan(shard, ("subject", "time", "code")) for shard in shards)
    extras = pl.col(f"^({'|'.join(EXTRAS)})$")
    return pl.concat([scan.select(*columns, extras) for scan in scans], how="diagonal_relaxed")


def load_events(
    rows: pl.LazyFrame, file: str, options: ReadOptions, ledger: Ledger
) -> pl.DataFrame:
    """`patient_id, time, code, visit_id, end, table`, typed."""
    raw, dates = rows.collect(engine="streaming"), DateReader.of(options, ledger)
    raw = raw.with_columns(pl.lit(None, pl.String).alias(n) for n in EXTRAS if n not in raw.columns)
    born = raw["code"].is_in(BIRTH)
    births = dates.read(raw["time"].set(~born, None), file, birth=True)
    return raw.select(
        "code",
        pl.col("table").cast(pl.String),
        patient_id=as_id(raw["subject"], file),
        visit_id=as_id(raw["hadm_id"], file).fill_null(as_id(raw["visit_id"], file)),
        time=pl.when(born).then(births).otherwise(dates.read(raw["time"].set(born, None), file)),
        end=dates.read(raw["end"], file),
    )


def stated_splits(path: Path) -> pl.DataFrame | None:
    """`patient_id, split`, if the data set divides its subjects."""
    file = _root(path) / METADATA / "subject_splits.parquet"
    file = file if file.exists() else file.with_name("patient_splits.parquet")
    if not file.exists():
        return None
    listed = _scan(file, ("subject", "split")).collect()
    return pl.DataFrame(
        {
            "patient_id": as_id(listed["subject"], file.name),
            "split": as_choice(listed["split"], SPLITS, file.name),
        }
    )


def descriptions(path: Path) -> pl.DataFrame:
    """`code, name` from the data set's own list of codes."""
    file = _root(path) / METADATA / "codes.parquet"
    if file.exists() and "description" in (listed := _scan(file, ("code",))).collect_schema():
        return listed.select("code", name="description").cast(pl.String).drop_nulls().collect()
    return pl.DataFrame(schema={"code": pl.String, "name": pl.String})
