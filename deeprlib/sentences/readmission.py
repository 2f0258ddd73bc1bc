"""Deepr's sentences: a phrase for each admission, joined by gap words (section III-B)."""

import numpy as np
import polars as pl

from deeprlib.cohorts.episodes import link_stays
from deeprlib.cohorts.splits import id_hash, mix
from deeprlib.records.tables import Records
from deeprlib.sentences.corpus import Sentences
from deeprlib.sentences.words import joint_word, with_words

MAX_WORDS = 100


def readmission_sentences(
    records: Records, rows: pl.DataFrame, order: str = "shuffled", seed: int = 0
) -> Sentences:
    """For each row, the patient's whole record up to and including its `last_stay`."""
    stays = link_stays(records.admissions)
    codes = _phrases(records, order, seed)
    words = codes.schema["word"]
    joints = stays.select("stay", word=joint_word().cast(words)).drop_nulls()
    stream = pl.concat([joints, codes]).sort("stay", maintain_order=True)

    first_stay = stays.select(pl.col("stay").first().over("patient_id")).to_series().to_numpy()
    stay_of_word, last_stay = stream["stay"].to_numpy(), rows["last_stay"].to_numpy()
    return Sentences.from_stream(
        stream["word"],
        np.searchsorted(stay_of_word, first_stay[last_stay], "left"),
        np.searchsorted(stay_of_word, last_stay, "right"),
    )


def whole_histories(records: Records) -> pl.DataFrame:
    """Rows for `readmission_sentences` that cover each patient's every closed stay."""
    closed = records.admissions.drop_nulls("discharged")
    return closed.group_by("patient_id", maintain_order=True).agg(last_stay=pl.col("stay").last())


def _phrases(records: Records, order: str, seed: int) -> pl.DataFrame:
    """`stay, word` for each diagnosis and procedure, in order within its stay."""
    coded = records.events.filter(pl.col("stay").is_not_null(), pl.col("kind") != "medication")
    coded = with_words(coded.select("stay", "kind", "system", "code", "rank"), records.groups)
    coded = coded.select("stay", "rank", "word", procedure=pl.col("kind") == "procedure")
    coded = coded.sort("stay", "procedure", "rank", "word", nulls_last=True).select("stay", "word")
    if order == "coded":
        return coded
    # Keyed on patient, admission time and position, so that a phrase is shuffled the same way
    # whatever else the data holds, and in whatever order its rows come.
    stays = records.admissions
    stay_key = mix(
        id_hash(stays["patient_id"], seed, "shuffle"), stays["admitted"].dt.epoch("s").to_numpy()
    )
    stay = coded["stay"].to_numpy()
    position = np.arange(len(stay)) - np.searchsorted(stay, stay)
    return coded.sort("stay", pl.lit(pl.Series(mix(stay_key[stay], position))))
