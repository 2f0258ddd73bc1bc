"""The LACE index of readmission risk (van Walraven et al. 2010), from 0 to 19 points."""

from datetime import timedelta

import polars as pl

from deeprlib.cohorts.episodes import join_episodes
from deeprlib.cohorts.targets import TARGETS
from deeprlib.errors import Unsupported
from deeprlib.records.tables import Records

HEART_FAILURE = TARGETS["heart_failure"]
NIGHT_POINTS = {14: 7, 7: 5, 4: 4}  # from this many nights; under four, a point a night
LOOK_BACK = timedelta(days=180)
DAY = timedelta(days=1)
# Disease, LACE's weight, and the starts of its ICD-9 and ICD-10 codes (Quan et al. 2005).
# Of the grades of one disease, only the worst counts.
CHARLSON = (
    ("infarction", 1, "41[02]", "I2[12]|I252"),
    (
        "peripheral vascular",
        1,
        "44[01]|0930|4373|443[1-9]|4471|557[19]|V434",
        "I7[01]|I73[189]|I771|I79[02]|K55[189]|Z95[89]",
    ),
    ("cerebrovascular", 1, "43[0-8]|36234", "G4[56]|I6|H340"),
    ("diabetes", 1, "250", "E1[0-4]"),
    ("diabetes", 2, "250[4-7]", "E1[0-4][2-57]"),
    ("heart failure", 2, "|".join(HEART_FAILURE.icd9), "|".join(HEART_FAILURE.icd10)),
    ("lung", 2, "49|50[0-5]|416[89]|5064|508[18]", "J4[0-7]|J6[0-7]|I27[89]|J684|J70[13]"),
    (
        "liver",
        2,
        "57[01]|070[69]|070[23][23]|070[45]4|573[3489]|V427",
        "B18|K7[34]|K70[0-39]|K71[3-57]|K76[02-489]|Z944",
    ),
    ("liver", 4, "456[0-2]|572[2-8]", "I85[09]|I864|I982|K704|K711|K72[19]|K76[5-7]"),
    (
        "cancer",
        2,
        "1[4-68]|17[0-24-9]|19[0-5]|20[0-8]|2386",
        "C[0156]|C2[0-6]|C3[0-47-9]|C4[0135-9]|C7[0-6]|C8[1-58]|C9[0-7]",
    ),
    ("cancer", 6, "19[6-9]", "C7[7-9]|C80"),
    ("dementia", 3, "290|2941|3312", "F0[0-3]|F051|G30|G311"),
    ("connective tissue", 3, "725|4465|710[0-4]|714[0-28]", "M0[56]|M3[2-4]|M315|M35[13]|M360"),
    ("HIV", 4, "04[2-4]", "B2[0-24]"),
)


def lace_points(records: Records, rows: pl.DataFrame) -> pl.DataFrame:
    """The columns `L, A, C, E` for each row of a readmission cohort. The index is their sum."""
    diagnoses = records.events.lazy().filter(
        pl.col("system").is_in(["icd9", "icd10"]), ~pl.col("prevalent"), kind="diagnosis"
    )
    if not records.knows_unplanned:
        raise Unsupported("LACE needs to know which stays were unplanned, and the records do not.")
    if diagnoses.head(1).collect().is_empty():
        raise Unsupported("LACE needs ICD diagnoses, and the records hold none.")
    stays = join_episodes(records.admissions)
    index = rows.select("episode").join(stays, on="episode", maintain_order="left")
    for points in (_comorbidity(diagnoses, index), _emergencies(records, stays, index)):
        index = index.join(points, on="episode", how="left", maintain_order="left")
    nights = (pl.col("end").dt.date() - pl.col("start").dt.date()).dt.total_days()
    long_stay = [pl.when(nights >= least).then(points) for least, points in NIGHT_POINTS.items()]
    return index.select(
        L=pl.coalesce(*long_stay, nights),
        A=pl.col("unplanned") * 3,
        C=pl.when(pl.col("charlson") >= 4).then(5).otherwise("charlson").fill_null(0),
        E=pl.col("emergencies").fill_null(0).clip(upper_bound=4),
    ).cast(pl.Int64)


def _comorbidity(diagnoses: pl.LazyFrame, index: pl.DataFrame) -> pl.DataFrame:
    """`episode, charlson`, from all that was known at discharge."""
    codes = diagnoses.select("system", "code").unique().collect()
    weighted = pl.concat(
        codes.filter(pl.col("code").str.contains(f"^(?:{starts})"), system=system).with_columns(
            disease=pl.lit(disease), weight=weight
        )
        for disease, weight, *patterns in CHARLSON
        for system, starts in zip(("icd9", "icd10"), patterns, strict=True)
    )
    # A visit on the day of discharge may have come after it.
    next_day = pl.col("time").dt.truncate("1d") + DAY
    known = pl.when(pl.col("stay").is_null()).then(next_day).otherwise("time")
    return (
        diagnoses.join(weighted.lazy(), on=["system", "code"])
        .group_by("patient_id", "disease", "weight")
        .agg(known=known.min())
        .join(index.lazy(), on="patient_id")
        .filter(pl.col("known") <= pl.col("end"))
        .group_by("episode", "disease")
        .agg(pl.max("weight"))
        .group_by("episode")
        .agg(charlson=pl.sum("weight"))
        .collect()
    )


def _emergencies(records: Records, stays: pl.DataFrame, index: pl.DataFrame) -> pl.DataFrame:
    """`episode, emergencies`: recent days with an emergency visit or an unplanned admission."""
    visits = records.events.filter(setting="emergency").select("patient_id", "time").unique()
    visits = visits.sort("time").join_asof(
        stays.select("patient_id", "start").sort("start"),
        left_on="time",
        right_on="start",
        by="patient_id",
        strategy="forward",
        check_sortedness=False,
    )
    # A visit up to a day before an admission led to it, and the two are one emergency.
    time, start = pl.col("time"), pl.col("start")
    day_only = time == time.dt.truncate("1d")
    led_to_it = pl.when(day_only).then(start.dt.truncate("1d")).otherwise(start) - time <= DAY
    days = pl.concat(
        [
            visits.select("patient_id", day=pl.when(led_to_it).then(start).otherwise(time)),
            stays.filter("unplanned").select("patient_id", day=start),
        ]
    )
    days = days.with_columns(pl.col("day").dt.date()).unique().sort("day")
    days = days.with_columns(so_far=pl.col("day").cum_count().over("patient_id"))
    index = index.unique("episode").sort("start")

    def before(day: pl.Expr) -> pl.Series:
        """Running totals, since pairing each stay with each day grows with their product."""
        eves = index.select("patient_id", day=day.dt.date() - DAY)
        found = eves.join_asof(days, on="day", by="patient_id", check_sortedness=False)
        return found["so_far"].fill_null(0)

    return index.select("episode", emergencies=before(start) - before(start - LOOK_BACK))
