"""Vectors of real diagnoses, learned from MEPS and shipped with the book as aggregates."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import polars as pl
import polars.selectors as cs

from deeprlib.evaluation.privacy import Privacy
from deeprlib.experiments.recorded import SEEDS
from deeprlib.explain.code_space import chapter_agreement
from deeprlib.explain.projection import tsne
from deeprlib.models.word2vec import WordVectors, word_vectors
from deeprlib.paths import DATA
from deeprlib.records.names import code_chapter
from deeprlib.records.tables import Records
from deeprlib.sentences.corpus import Sentences
from deeprlib.sentences.readmission import readmission_sentences, whole_histories
from deeprlib.sentences.words import parse_word, with_words
from deeprlib.study.output import write_csv
from deeprlib.study.session import Study

CODES, RECIPES = "meps_codes.csv", "meps_code_recipes.csv"
FEWEST_PATIENTS = 30  # more than privacy asks, since a rarer code's place is mostly noise
MIN_COUNT = 5  # what Deepr's recipe takes on so few stays
PERPLEXITY = 15  # about the size of a small ICD chapter


class Recipe(NamedTuple):
    """The defaults are Deepr's."""

    text: str = "stays"
    dimension: int = 100
    window: int = 5
    epochs: int = 5
    skip_gram: bool = False


SHIPPED = Recipe("everyone", 32, 20, 15, skip_gram=True)
# Each step keeps the changes before it. The last tells the settings' part from the text's.
STEPS = {
    "Deepr's recipe": Recipe(),
    "reading all of a patient's diagnoses": Recipe("inpatients"),
    "adding people with no stay": Recipe("everyone"),
    "widening the window": Recipe("everyone", window=20),
    "shortening the vectors": Recipe("everyone", 32, 20),
    "switching to skip-gram": Recipe("everyone", 32, 20, skip_gram=True),
    "training for longer": SHIPPED,
    "going back to stays alone": SHIPPED._replace(text="stays"),
}


@dataclass(frozen=True, eq=False, repr=False)
class RecordedCodes:
    """Diagnoses, commonest first, and how well each of `STEPS` sorts them."""

    vectors: WordVectors
    patients: np.ndarray  # rounded to tens
    points: np.ndarray  # by t-SNE
    recipes: pl.DataFrame  # a row for each step, with the mean, lowest and highest of its seeds

    @classmethod
    def read(cls, folder: Path = DATA / "results") -> Self:
        codes = pl.read_csv(folder / CODES)
        vectors = WordVectors(codes["word"].to_list(), codes.select(cs.matches(r"^v\d")).to_numpy())
        points = codes.select("x", "y").to_numpy()
        return cls(vectors, codes["patients"].to_numpy(), points, pl.read_csv(folder / RECIPES))

    @property
    def words(self) -> list[str]:
        return list(self.vectors)

    @property
    def chapters(self) -> list[str | None]:
        return _chapters(self.words)


def record_code_vectors(study: Study, records: Records, folder: Path) -> None:
    """Write what `RecordedCodes` reads. The vectors are those of the study's own seed."""
    diagnoses = with_words(records.events.filter(kind="diagnosis"), records.groups)
    held = diagnoses.select("patient_id", pl.col("word").cast(pl.String)).unique()
    seeds = range(study.seed, study.seed + SEEDS)
    texts = {seed: _texts(records, held, seed) for seed in seeds}
    calls = [
        (texts[seed][r.text], r.dimension, r.window, MIN_COUNT, r.epochs, seed, r.skip_gram)
        for r in STEPS.values()
        for seed in seeds
    ]
    learned = study.cache.map(word_vectors, calls)
    runs = [learned[first : first + SEEDS] for first in range(0, len(learned), SEEDS)]

    codes = (
        held.group_by("word")
        .agg(patients=pl.col("patient_id").len())
        .filter(pl.col("patients") >= FEWEST_PATIENTS)
        # Rounded before sorting, or the order would tell more than the counts do.
        .with_columns(pl.col("patients").map_elements(Privacy().rounded, pl.Int64))
        .sort("patients", "word", descending=[True, False])
    )
    shipped = runs[list(STEPS.values()).index(SHIPPED)][0]
    write_csv(_with_vectors(codes, shipped, study.seed), folder / CODES)

    shared = [word for word in codes["word"] if all(word in one for one in learned)]
    rows = [
        {"step": step}
        | recipe._asdict()
        | _size(texts[study.seed][recipe.text])
        | _agreement(each, shared)
        for (step, recipe), each in zip(STEPS.items(), runs, strict=True)
    ]
    write_csv(pl.DataFrame(rows), folder / RECIPES)


def _texts(records: Records, held: pl.DataFrame, seed: int) -> dict[str, Sentences]:
    """One sentence a person: Deepr's, or else their distinct diagnoses in a random order."""
    histories = whole_histories(records)
    people = held.group_by("patient_id").agg(pl.col("word").sort()).sort("patient_id")
    everyone = Sentences.of(people["word"].to_list()).shuffled(seed)
    stayed = people["patient_id"].is_in(histories["patient_id"].implode()).to_numpy()
    stays = readmission_sentences(records, histories, seed=seed)
    return {"stays": stays, "inpatients": everyone[stayed], "everyone": everyone}


def _with_vectors(codes: pl.DataFrame, vectors: WordVectors, seed: int) -> pl.DataFrame:
    matrix = np.array([vectors[word] for word in codes["word"]], float).round(3)
    names = ["x", "y", *(f"v{column}" for column in range(matrix.shape[1]))]
    numbers = pl.DataFrame(np.hstack([tsne(matrix, seed, PERPLEXITY).round(2), matrix]), names)
    return codes.hstack(numbers.cast(pl.String))  # as text, they are not padded with zeros


def _size(text: Sentences) -> dict[str, int]:
    rounded, lengths = Privacy().rounded, text.lengths
    return {
        "people": rounded(len(text)),
        "words": rounded(int(lengths.sum())),
        "median_words": int(np.median(lengths)),
    }


def _agreement(runs: list[WordVectors], words: list[str]) -> dict[str, float]:
    chapters = _chapters(words)
    found = [chapter_agreement(np.array([run[w] for w in words]), chapters) for run in runs]
    shares, chances = zip(*filter(None, found), strict=True)
    return {
        "codes": len(words),
        "seeds": len(runs),
        "mean": float(np.mean(shares)),
        "lowest": min(shares),
        "highest": max(shares),
        "chance": chances[0].value,
    }


def _chapters(words: list[str]) -> list[str | None]:
    return [code_chapter(*code) if (code := parse_word(word)) else None for word in words]
