"""Deepr's sentences: a phrase for each admission, joined by gap words (section III-B)."""

import numpy as np
import polars as pl

from deeprlib.cohorts.episodes import link_stays, opens_record
from deeprlib.cohorts.splits import id_hash, mix
from deeprlib.records.tables import Records
from deeprlib.sentences.corpus import Sentences
from deeprlib.sentences.words import joint_word, with_words

MAX_WORDS = 100
STAYS_AT_ONCE = 200_000  # bounds the memory of sorting


def readmission_sentences(
    records: Records, rows: pl.DataFrame, order: str = "shuffled", seed: int = 0
) -> Sentences:
    """For each row, the patient's whole record up to and including its `last_stay`."""
    stays = link_stays(records.admissions)
    coded = _coded(records)
    joints = stays.select("stay", word=joint_word().cast(coded.schema["word"])).drop_nulls()
    # Keyed on patient and admission time, so that a phrase is shuffled the same way whatever
    # else the data holds, and in whatever order its rows come.
    stay_key = mix(
        id_hash(stays["patient_id"], seed, "shuffle"), stays["admitted"].dt.epoch("s").to_numpy()
    )
    pieces, lengths = [], np.zeros(stays.height, np.int64)
    for first in range(0, max(stays.height, 1), STAYS_AT_ONCE):
        block = pl.col("stay").is_between(first, first + STAYS_AT_ONCE, "left")
        phrases = _phrases(coded.filter(block), None if order == "coded" else stay_key)
        piece = pl.concat([joints.filter(block), phrases]).sort("stay", maintain_order=True)
        counts = np.bincount(piece["stay"].to_numpy() - first)
        lengths[first : first + len(counts)] = counts
        pieces.append(piece["word"])

    bounds = np.concatenate([[0], lengths.cumsum()])
    first_stay = stays.select(pl.when(opens_record()).then("stay").forward_fill())[
        "stay"
    ].to_numpy()
    last_stay = rows["last_stay"].to_numpy()
    return Sentences.from_stream(
        pl.concat(pieces), bounds[first_stay[last_stay]], bounds[last_stay + 1]
    )


def whole_histories(records: Records) -> pl.DataFrame:
    """Rows for `readmission_sentences` that cover each patient's every closed stay."""
    closed = records.admissions.drop_nulls("discharged")
    return closed.group_by("patient_id", maintain_order=True).agg(last_stay=pl.col("stay").last())


def _coded(records: Records) -> pl.DataFrame:
    """`stay, rank, word, procedure` for each diagnosis and procedure of a stay."""
    coded = records.events.select("stay", "kind", "system", "code", "rank")
    coded = coded.filter(pl.col("stay").is_not_null(), pl.col("kind") != "medication")
    coded = with_words(coded, records.groups)
    return coded.select("stay", "rank", "word", procedure=pl.col("kind") == "procedure")


def _phrases(coded: pl.DataFrame, stay_key: np.ndarray | None) -> pl.DataFrame:
    """`stay, word`, in the coders' order or, given a key for each stay, shuffled."""
    coded = coded.sort("stay", "procedure", "rank", "word", nulls_last=True).select("stay", "word")
    if stay_key is None:
        return coded
    stay = coded["stay"].to_numpy()
    counts = coded["stay"].rle().struct.field("len").to_numpy().astype(np.int64)
    position = np.arange(len(stay)) - np.repeat(counts.cumsum() - counts, counts)
    return coded.sort("stay", pl.lit(pl.Series(mix(stay_key[stay], position))))
