"""Why a risk is high, in words that can be handed to a nurse.

A motif's log odds are shared among its words, and words about the same thing are then added up, so
that a code, its category and the motifs that hold it make one reason.
"""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import numpy as np
import polars as pl
from scipy import sparse

from deeprlib.cohorts.episodes import join_episodes
from deeprlib.explain.contributions import Explainer
from deeprlib.explain.names import FAMILIES, Names
from deeprlib.models.channels import terms
from deeprlib.models.fast.threads import own_threads, thread_budget
from deeprlib.records.tables import KEYS, Records
from deeprlib.sentences.corpus import Sentences
from deeprlib.sentences.features import feature_of, feature_values
from deeprlib.sentences.vocabulary import RAREWORD
from deeprlib.sentences.words import GAP_WORDS, KIND_PREFIX, TRANSFER, cut_code, parse_word

REASONS = 3
SMALLEST = 0.005  # log odds
EXPLAINED_AT_ONCE = 4000  # patients; each has hundreds of motifs, of which few are kept
NOTHING = "nothing raises the risk above the usual"
YEAR = timedelta(days=365)


def plain_reasons(
    explainer: Explainer,
    sentences: Sentences,
    records: Records,
    rows: pl.DataFrame,
    names: Names,
    slope: float = 1,
) -> pl.DataFrame:
    """`reasons` and their `log_odds` for each of `rows`, which are one a patient."""
    top = _strongest(explainer, sentences, slope)
    said = {word: _said(word, names) for word in top["word"].unique()}
    facts = pl.concat(_facts(records, rows.with_row_index("row"), top["topic"].unique()))
    top = (
        top.join(facts.cast({"row": pl.Int64}), ["row", "topic"], "left", maintain_order="left")
        .with_columns(
            pl.col("text").fill_null(pl.col("word").replace_strict(said, return_dtype=pl.String))
        )
        .unique(["row", "text"], keep="first", maintain_order=True)
        .group_by("row")
        .agg(
            reasons=pl.col("text").str.join("; "),
            log_odds=pl.col("added").round(2).cast(pl.String).str.join("; "),
        )
    )
    everyone = pl.select(row=pl.int_range(len(sentences)))
    found = everyone.join(top, "row", "left", maintain_order="left")
    return found.select(pl.col("reasons").fill_null(NOTHING), "log_odds")


def _strongest(explainer: Explainer, sentences: Sentences, slope: float) -> pl.DataFrame:
    """`row, topic, word, added`: each row's leading topics, and the strongest word of each."""
    sentences = explainer.model.vocabulary_.encode(sentences)
    words = terms(sentences.lexicon)
    topics, topic_of = np.unique(list(map(_topics(words).__getitem__, words)), return_inverse=True)
    scale = [slope * (word != RAREWORD) for word in words]
    to_topics = sparse.csr_matrix((scale, (np.arange(len(words)), topic_of)))

    def leading(first: int) -> pl.DataFrame:
        by_word = explainer.by_word(sentences[first : first + EXPLAINED_AT_ONCE].cropped())
        sums, parts = (by_word @ to_topics).tocoo(), by_word.tocoo()
        top = (
            pl.DataFrame({"row": sums.row, "topic": sums.col, "added": sums.data})
            .filter(pl.col("added") >= SMALLEST)
            .sort("row", -pl.col("added"), "topic")
            .filter(pl.int_range(pl.len()).over("row") < REASONS)
        )
        found = {"row": parts.row, "topic": topic_of[parts.col], "word": parts.col}
        best = (
            pl.DataFrame(found | {"part": parts.data}, schema_overrides={"topic": pl.Int32})
            .filter(pl.col("word") > 0)  # the first is RAREWORD
            .join(top, ["row", "topic"], "semi")
            .sort("part", "word", descending=True)
            .unique(["row", "topic"], keep="first")
        )
        return top.join(best, ["row", "topic"], maintain_order="left").with_columns(
            pl.col("row").cast(pl.Int64) + first
        )

    firsts = range(0, max(len(sentences), 1), EXPLAINED_AT_ONCE)
    with own_threads(), ThreadPoolExecutor(thread_budget()) as pool:
        top = pl.concat(pool.map(leading, firsts))
    named = {"topic": pl.Series(topics)[top["topic"]], "word": pl.Series(words)[top["word"]]}
    return top.select("row", "added", **named)


def _topics(words: list[str]) -> dict[str, str]:
    """What each word is about."""
    topics, codes = {}, {}
    for word in words:
        prefix, _, value = word.partition(":")
        if name := feature_of(word):
            topics[word] = f"feature:{name}"
        elif prefix in ("*", "stay") or word == "nights:*":
            topics[word] = "stays"
        elif word in GAP_WORDS:
            topics[word] = "gap"
        elif prefix == "visit":
            topics[word] = word if value == "emergency" else "visits"
        elif (code := parse_word(word)) is None:
            topics[word] = prefix
        elif value == "*":
            topics[word] = code[0]
        else:
            codes[word] = code
    table = pl.DataFrame(list(codes.values()), dict.fromkeys(KEYS, pl.String), orient="row")
    categories = table.select(pl.format("{} {} {}", "kind", "system", cut_code())).to_series()
    return topics | dict(zip(codes, categories, strict=True))


def _said(word: str, names: Names) -> str:
    """A reason that needs no count or, for one that does, its stand-in if the count is nil."""
    prefix, _, value = word.partition(":")
    if word in GAP_WORDS:
        months = word.removesuffix("m").replace("-", " to ").replace("12+", "over 12")
        return f"came back {'within a month' if word == GAP_WORDS[0] else f'after {months} months'}"
    if word == TRANSFER:
        return "a transfer between stays"
    if prefix in ("*", "stay") or word == "nights:*":
        return "no hospital stay in the last year"
    if prefix == "visit":
        return f"no {'emergency ' * (value == 'emergency')}visit in the last year"
    if value == "*":
        kind = FAMILIES.get(prefix[:2]) if parse_word(word) else None
        return f"no {kind} in the last year" if kind else prefix.replace("-", " ")
    return names.label(word)


def _facts(records: Records, rows: pl.DataFrame, topics: pl.Series) -> Iterable[pl.DataFrame]:
    """`row, topic, text` for the topics that are told as a count or a value of the patient's."""
    index_time = pl.col("index_time")

    def last_year(table: pl.DataFrame, time: str) -> pl.DataFrame:
        joined = table.join(rows.select("row", "patient_id", "index_time"), on="patient_id")
        return joined.filter(pl.col(time).is_between(index_time - YEAR, index_time))

    def told(topic: str, counts: pl.DataFrame, one: str, many: str = "") -> pl.DataFrame:
        noun = pl.when(len=1).then(pl.lit(one)).otherwise(pl.lit(many or f"{one}s"))
        text = pl.format("{} {} in the last year", "len", noun)
        return counts.select("row", topic=pl.lit(topic), text=text)

    stays = last_year(join_episodes(records.admissions), "end")
    unplanned = stays.filter(pl.col("unplanned") & records.knows_unplanned)
    others = stays.join(unplanned, "row", "anti")
    yield told("stays", unplanned.group_by("row").len(), "unplanned stay")
    yield told("stays", others.group_by("row").len(), "hospital stay")

    events = last_year(records.events.filter(~pl.col("prevalent")), "time")
    outside = events.filter(pl.col("stay").is_null(), pl.col("kind") != "medication")
    visits = outside.unique(["row", "time", "setting", "visit_id"])
    yield told("visits", visits.group_by("row").len(), "visit")
    emergencies = visits.filter(setting="emergency").group_by("row").len()
    yield told("visit:emergency", emergencies, "emergency visit")
    codes = events.drop_nulls("code").unique(["row", *KEYS])
    for kind, prefix in KIND_PREFIX.items():
        counts = codes.filter(kind=kind).group_by("row").len()
        yield told(kind, counts, kind, f"different {FAMILIES[prefix]}")
    for topic in topics.filter(topics.str.starts_with("feature:")):
        name = topic.removeprefix("feature:")
        text = f"{name.replace('_', ' ')}: " + feature_values(records, rows, name)
        yield rows.select("row", topic=pl.lit(topic), text=text)
