"""Mine strong and frequent motifs in training patients, and check them in others."""

import numpy as np
import polars as pl

from deeprlib.cohorts.folds import MIN_PATIENTS
from deeprlib.evaluation.rates import rate_difference
from deeprlib.explain.contributions import ABSENT, Explainer
from deeprlib.explain.windows import occurrences
from deeprlib.models.classifier import DeeprClassifier
from deeprlib.sentences.corpus import Sentences
from deeprlib.sentences.vocabulary import RAREWORD

MINED_ROWS = 8000
FREQUENT_SHARE = 0.005  # of the patients mined


def mine(model: DeeprClassifier, sentences: Sentences, patient_ids: np.ndarray) -> pl.DataFrame:
    """`filter, words, patients, strength, total`, strongest motif first.

    `strength` is the mean log odds that the filter adds where this motif is what it found, and
    `total` the same over all filters. `patients` counts those in whom the filter found it.
    """
    step = -(-len(sentences) // MINED_ROWS)
    owners = pl.Series(patient_ids[::step]).rank("dense")
    found = Explainer.around(model, sentences).findings(sentences[::step])
    words = pl.col("words")
    found = found.filter(words != ABSENT, ~words.str.contains(RAREWORD))
    found = found.with_columns(patient=owners.gather(found["row"]))
    frequent = pl.col("patients") >= max(MIN_PATIENTS, FREQUENT_SHARE * owners.n_unique())
    patients, added = pl.n_unique("patient").alias("patients"), pl.sum("contribution")
    overall = found.group_by("words").agg(patients, total=added / pl.n_unique("row"))
    by_filter = found.group_by("filter", "words").agg(patients, strength=added / pl.len())
    return (
        by_filter.filter(frequent)
        .join(overall.drop("patients"), on="words")
        .with_columns(pl.col("strength", "total").round(6))  # sums vary in their last bits
        .sort(-pl.col("total").abs(), "words", -pl.col("strength").abs(), "filter")
    )


def strongest(mined: pl.DataFrame, count: int = 20) -> pl.DataFrame:
    """One row for each of the strongest motifs, with the filter that responds to it most."""
    return mined.filter(pl.col("words").is_first_distinct()).head(count)


def check_held_out(
    motifs: pl.DataFrame, model: DeeprClassifier, sentences: Sentences, rows: pl.DataFrame
) -> pl.DataFrame:
    """Add the outcome in held-out `rows` with and without each motif, wherever it occurs.

    A motif `passes` when the 95% interval of the difference is wholly on the side that the
    network expects, which one with no meaning does once in 40 times.
    """
    held = occurrences(model.encode(sentences), motifs["words"].to_list(), max(model.widths))
    checks = []
    for words, total in motifs.select("words", "total").rows():
        has = np.zeros(rows.height, bool)
        has[held.filter(words=words)["row"].to_numpy()] = True
        groups = rows.filter(has), rows.filter(~has)
        difference = rate_difference(*groups)
        people = [g.filter(label=y)["patient_id"].n_unique() for g in groups for y in (0, 1)]
        checks.append(
            {
                "held_out_patients": groups[0]["patient_id"].n_unique(),
                "smallest_cell": min(people),
                "rows_with": groups[0].height,
                "positives_with": int(groups[0]["label"].sum()),
                "rows_without": groups[1].height,
                "positives_without": int(groups[1]["label"].sum()),
                **difference._asdict(),
                "passes": difference.sign == (1 if total > 0 else -1),
            }
        )
    return motifs.hstack(pl.DataFrame(checks)) if checks else motifs
