"""Write the made-up records that `pipeline.py` times.

python benchmarks/pipeline_inputs.py {mimic,claims,one-patient} SIZE FOLDER
"""

import gzip
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import polars as pl

from deeprlib.commands.simulate import write_simulation
from deeprlib.records.names import full_codes
from deeprlib.records.simulator import simulate

STAYS_A_PATIENT = 590 / 300
DIAGNOSES, PROCEDURES, DRUGS = 12, 1.3, 3  # a stay, on average
ICD9_SHARE = 0.3  # of stays
PATIENTS_AT_ONCE = 100_000
FIRST_DAY = np.datetime64("2110-01-01", "ms")
DAY = 86_400_000  # milliseconds


def code_lists() -> dict[str, tuple[pl.Series, pl.Series]]:
    """ICD-10 and ICD-9 codes of each kind, the commonest first."""
    events = simulate("hospital", 5000).events
    counts = events.group_by("kind", "code").len().sort("len", "code", descending=True)
    ten = counts.with_columns(pl.col("code").str.replace(".", "", literal=True))
    nine = {
        "diagnosis": pl.Series(sorted(full_codes("diagnosis", "icd9"))),
        "procedure": pl.int_range(100, 10_000, 4, eager=True).cast(pl.String).str.zfill(4),
    }
    return {kind: (ten.filter(kind=kind)["code"], nine[kind].shuffle(0)) for kind in nine}


def zipf(words: pl.Series, n: int, rng: np.random.Generator) -> pl.Series:
    return words.gather(((len(words) + 1) ** rng.random(n)).astype(int) - 1)


def is_frail(subject_ids: np.ndarray) -> np.ndarray:
    """A third of the patients have more diagnoses and come back sooner, for a model to find."""
    return subject_ids % 3 == 0


def admissions(first: int, stays: np.ndarray, rng: np.random.Generator) -> pl.DataFrame:
    """Patient `first + i` has `stays[i]` admissions, spread over at most some decades."""
    n = stays.sum()
    who = np.repeat(np.arange(len(stays)), stays)
    scale = np.minimum(1, 50 / stays[who])
    length, gap = (rng.exponential(days, n) * scale * DAY for days in (4, 300))
    gap *= np.where(is_frail(10_000_000 + first + who), 0.3, 1.35)
    end = pl.col("step").cum_sum().over("subject_id")
    times = pl.DataFrame({"subject_id": 10_000_000 + first + who, "step": length + gap})
    ends = times.select(end).to_series().to_numpy()
    return times.select("subject_id").with_columns(
        hadm_id=20_000_000 + 3 * first + rng.permutation(n),
        admittime=FIRST_DAY + (ends - length).astype("m8[ms]"),
        dischtime=FIRST_DAY + ends.astype("m8[ms]"),
        admission_type=zipf(pl.Series(["EW EMER.", "ELECTIVE", "URGENT"]), n, rng),
        admission_location=zipf(pl.Series(["EMERGENCY ROOM", "TRANSFER FROM HOSPITAL"]), n, rng),
        discharge_location=pl.lit("HOME"),
        insurance=pl.lit("Other"),
        language=pl.lit("ENGLISH"),
        marital_status=pl.lit("SINGLE"),
        race=pl.lit("UNKNOWN"),
        hospital_expire_flag=0,
    )


def coded(
    stays: pl.DataFrame, counts: np.ndarray, codes: tuple[pl.Series, ...], rng: np.random.Generator
) -> pl.DataFrame:
    stay = np.repeat(np.arange(stays.height), counts)
    old = pl.col("hadm_id") % 10 < 10 * ICD9_SHARE
    ten, nine = (zipf(words, len(stay), rng) for words in codes)
    return stays.select("subject_id", "hadm_id")[stay].with_columns(
        seq_num=np.arange(len(stay)) - np.repeat(counts.cumsum() - counts, counts) + 1,
        icd_code=pl.when(old).then(nine).otherwise(ten),
        icd_version=pl.when(old).then(9).otherwise(10),
    )


def mimic_tables(
    first: int, stays_each: np.ndarray, codes: dict[str, tuple[pl.Series, pl.Series]]
) -> dict[str, pl.DataFrame]:
    rng = np.random.default_rng([1, first])
    stays = admissions(first, stays_each, rng)
    n, people = stays.height, len(stays_each)
    ids = ["subject_id", "hadm_id"]
    patients = stays.select(pl.col("subject_id").unique(maintain_order=True)).with_columns(
        gender=pl.Series(rng.choice(["F", "M"], people)),
        anchor_age=rng.integers(18, 92, people),
        anchor_year=2110,
        anchor_year_group=pl.lit("2017 - 2019"),
        dod=None,
    )
    drugs = stays.select(*ids, starttime="admittime", stoptime="dischtime")
    drugs = drugs[np.repeat(np.arange(n), rng.poisson(DRUGS, n))]
    drug = zipf(pl.int_range(2000, eager=True).cast(pl.String), drugs.height, rng)
    further = DIAGNOSES - 1 + np.where(is_frail(stays["subject_id"].to_numpy()), 4, -2)
    units = dict.fromkeys(["prod_strength", "dose_val_rx", "dose_unit_rx", "route"], 1)
    care_units = dict.fromkeys(["first_careunit", "last_careunit"], pl.lit("MICU"))
    return {
        "hosp/patients": patients,
        "hosp/admissions": stays,
        "hosp/diagnoses_icd": coded(stays, 1 + rng.poisson(further), codes["diagnosis"], rng),
        "hosp/procedures_icd": coded(stays, rng.poisson(PROCEDURES, n), codes["procedure"], rng),
        "hosp/prescriptions": drugs.with_columns(
            drug_type=pl.lit("MAIN"), drug="Drug " + drug, ndc=drug.str.zfill(11), **units
        ),
        # PyHealth requires this table.
        "icu/icustays": stays.head(1).select(
            *ids, stay_id="hadm_id", intime="admittime", outtime="dischtime", **care_units
        ),
    }


def write_mimic(stays_each: np.ndarray, folder: Path) -> None:
    codes, files = code_lists(), {}
    with ExitStack() as stack:
        for first in range(0, len(stays_each), PATIENTS_AT_ONCE):
            block = stays_each[first : first + PATIENTS_AT_ONCE]
            for name, table in mimic_tables(first, block, codes).items():
                if not first:
                    path = folder / f"{name}.csv.gz"
                    path.parent.mkdir(parents=True, exist_ok=True)
                    files[name] = stack.enter_context(gzip.open(path, "wb", compresslevel=1))
                text = table.write_csv(include_header=not first, datetime_format="%F %T")
                files[name].write(text.encode())


def main(kind: str, size: int, folder: Path) -> None:
    if kind == "claims":
        write_simulation("claims", size, 0, "realistic", folder)
    elif kind == "one-patient":
        write_mimic(np.array([size]), folder)
    else:
        write_mimic(np.random.default_rng(0).geometric(1 / STAYS_A_PATIENT, size), folder)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]))
