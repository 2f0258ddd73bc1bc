"""Split a network's log odds, exactly, among the motifs that its filters found."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse

from deeprlib.explain.windows import keep_words, motif_keys, motif_text, separator_mask, windows_at
from deeprlib.models.channels import terms
from deeprlib.models.classifier import DeeprClassifier
from deeprlib.sentences.corpus import Sentences

CORE_SHARE = 0.4  # of the strongest word's term; weaker words are bystanders in the window
ROWS_AT_ONCE = 2000
ABSENT = "(filters that found less than usual)"


@dataclass(frozen=True)
class Explainer:
    """Explains a record by how it differs from the `usual` patient vector.

    With a counting path, `usual_counts` is what each of its terms usually adds to the log odds.
    """

    model: DeeprClassifier
    usual: np.ndarray
    usual_counts: np.ndarray | None = None

    @classmethod
    def around(cls, model: DeeprClassifier, training: Sentences) -> Self:
        """Take as usual the mean of an even sample of the training sentences."""
        sample = training[:: max(len(training) // 5000, 1)]
        counts = None
        if model.counting_:
            shares = model.counting_.shares(model.vocabulary_.encode(sample))
            counts = np.asarray(shares.astype(float).mean(0)).ravel()
        return cls(model, model.transform(sample).mean(0, dtype=float), counts)

    @property
    def bias(self) -> float:
        """The log odds of the usual patient vector."""
        counted = 0 if self.usual_counts is None else self.usual_counts.sum()
        return self.model.network_.attribute(self.usual[None], self.usual)[1] + counted

    def findings(self, sentences: Sentences) -> pl.DataFrame:
        """`row, filter, start, words, contribution`. With `bias`, a row's sum to its log odds.

        Each filter above its usual level has an entry, whose `words` are the core of its winning
        window. The others share one entry, `ABSENT`: no window is to blame for what is not there.
        Each term that a counting path found has an entry too, with no filter.
        """
        firsts = range(0, max(len(sentences), 1), ROWS_AT_ONCE)
        return pl.concat(
            self._findings(sentences[first : first + ROWS_AT_ONCE]).with_columns(
                pl.col("row") + first
            )
            for first in firsts
        )

    def contributions(self, sentences: Sentences) -> pl.DataFrame:
        """`row, words, contribution`: the findings by motif, most risk-raising first."""
        by_motif = self.findings(sentences).group_by("row", "words").agg(pl.sum("contribution"))
        return by_motif.sort("row", -pl.col("contribution"), "words")

    def by_word(self, sentences: Sentences) -> sparse.csr_matrix:
        """Shape (sentences, terms): the findings but for `ABSENT`, each shared among its words."""
        words, sentences = self.model.vocabulary_.words, self.model.vocabulary_.encode(sentences)
        shares, _, raised, cores = self._cores(sentences)
        kept, rows = cores >= 0, np.nonzero(raised)[0]
        sizes = kept.sum(axis=1)
        entries = (shares[raised] / sizes.clip(1)).repeat(sizes), (rows.repeat(sizes), cores[kept])
        found = sparse.csr_matrix(entries, (len(sentences), len(terms(words))))
        if self.model.counting_ and self.usual_counts is not None:
            counted = self.model.counting_.shares(sentences)
            counted.data = counted.data - self.usual_counts[counted.indices]
            found += counted
        return found

    def _cores(self, sentences: Sentences) -> tuple[np.ndarray, ...]:
        """Each filter's share and start, whether it is above its usual level and, if so, its
        core."""
        model, network = self.model, self.model.network_
        encoded = model.encode(sentences)
        pooled, starts = model.winners(sentences)
        shares, _ = network.attribute(pooled, self.usual)
        raised = (pooled > self.usual) & (encoded.lengths > 0)[:, None]
        rows, filters = np.nonzero(raised)

        windows = windows_at(encoded, rows, starts[raised], len(network.taps))
        taps = network.taps[:, filters].T
        present = np.bincount(windows.clip(0).ravel()) > 0
        added = network.table(np.flatnonzero(present))[
            (present.cumsum() - 1)[windows.clip(0)], taps
        ]
        added = np.where((taps >= 0) & (windows >= 0), added, -np.inf)
        strongest = added.max(1, keepdims=True, initial=-np.inf)
        strong = added >= np.minimum(CORE_SHARE * strongest, strongest)
        return shares, starts, raised, keep_words(windows, strong, separator_mask(encoded.lexicon))

    def _findings(self, sentences: Sentences) -> pl.DataFrame:
        lexicon = self.model.vocabulary_.words
        shares, starts, raised, cores = self._cores(sentences)
        (rows, filters), separates = np.nonzero(raised), separator_mask(lexicon)
        _, examples, motif = np.unique(motif_keys(cores, separates), True, True)
        texts = [motif_text(core, lexicon) for core in cores[examples].tolist()]
        found = {
            "row": rows,
            "filter": filters,
            "start": starts[raised],
            "words": pl.Series(texts, dtype=pl.String).gather(motif),
            "contribution": shares[raised],
        }
        rest = {
            "row": np.arange(len(sentences)),
            "words": pl.repeat(ABSENT, len(sentences), eager=True),
            "contribution": np.where(raised, 0, shares).sum(1),
        }
        parts = [pl.DataFrame(found), pl.DataFrame(rest), *self._counted(sentences)]
        return pl.concat(parts, how="diagonal")

    def _counted(self, sentences: Sentences) -> list[pl.DataFrame]:
        path, vocabulary, usual = self.model.counting_, self.model.vocabulary_, self.usual_counts
        if path is None or usual is None:
            return []
        shares = path.shares(vocabulary.encode(sentences)).tocoo()
        rows, names = shares.row.astype(np.int64), pl.Series(terms(vocabulary.words))
        found = {
            "row": rows,
            "words": names.gather(shares.col),
            "contribution": shares.data - usual[shares.col],
        }
        rest = {
            "row": np.arange(len(sentences)),
            "words": pl.repeat(ABSENT, len(sentences), eager=True),
            "contribution": np.bincount(rows, usual[shares.col], len(sentences)) - usual.sum(),
        }
        return [pl.DataFrame(found), pl.DataFrame(rest)]


def deletion_effects(explainer: Explainer, sentences: Sentences, seed: int) -> pl.DataFrame:
    """`row, top, random`: the change in log odds when a motif's words are deleted.

    `top` deletes every occurrence of the words of the most risk-raising motif, and `random` those
    of another of the row's motifs, with as many words.
    """
    model = explainer.model
    encoded = model.encode(sentences)
    motifs = explainer.contributions(sentences).filter(pl.col("words") != ABSENT)
    size = pl.col("words").str.count_matches(" ")
    is_top = pl.col("row").is_first_distinct()
    others = motifs.filter(~is_top, size == size.first().over("row"))
    drawn = others.sample(fraction=1, shuffle=True, seed=seed).filter(is_top)
    pairs = motifs.filter(is_top).join(drawn, on="row", suffix="_drawn").sort("row")
    whole = list(encoded[pairs["row"].to_numpy()])
    effects = {}
    for name, column in (("top", "words"), ("random", "words_drawn")):
        cut = [
            [word for word in sentence if word not in motif]
            for sentence, motif in zip(whole, pairs[column].str.split(" ").to_list(), strict=True)
        ]
        effects[name] = model.decision_function(cut) - model.decision_function(whole)
    return pairs.select("row").with_columns(**effects)
