"""What a model learned from, which each new patient's record must match.

A model takes missing codes or visits for good health, and a kind that it never saw for a flood of
rare codes. A source is a kind of record or an optional column. Training and scoring both ask
`holdings` who has each, with one row a patient.
"""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl
from scipy.special import bdtr

from deeprlib.cohorts.episodes import ALWAYS_LINKED, LINKED_BY_TRANSFER, link_stays
from deeprlib.errors import UserError
from deeprlib.records.tables import Records, code_counts
from deeprlib.sentences.sequencing import Sequencing
from deeprlib.sentences.words import parse_word
from deeprlib.study.saved import Card, SavedModel

# Cards hold these names, so renaming one changes the format.
KINDS = {"diagnoses": "diagnosis", "procedures": "procedure", "drugs": "medication"}
VISITS, STAYS = "visits outside hospital", "hospital stays"
VISIT_CODES = "diagnoses from visits"
LATEST, EARLIER = "diagnoses for the latest stays", "diagnoses for earlier stays"
COLUMNS = {  # the table and column of each source that is one
    "`birth`": ("patients", "birth"),
    "`sex`": ("patients", "sex"),
    "`observed_from`": ("patients", "observed_from"),
    "`unplanned`": ("admissions", "unplanned"),
    "`transfer`": ("admissions", "transfer"),
    "`rank` for the codes of stays": ("events", "rank"),
    "`rank` for the codes of visits": ("events", "rank"),
    "`setting` for visits": ("events", "setting"),
    "`visit_id` for visits": ("events", "visit_id"),
}

NOTICEABLE = 0.05  # mean change in risk, as a share of the mean risk
NEARLY_ALL = 0.95  # of training patients
FAR_FEWER = 1 / 3  # of the training share; another population may well differ by less
BY_CHANCE = 1e-4
CODING_LAG = timedelta(days=30)  # stays this close to the last one count among the latest

KIND, IN_STAY = pl.col("kind"), pl.col("stay").is_not_null()
CODED = pl.col("code").is_not_null() & pl.col("time").is_not_null()
DIAGNOSIS = CODED & (KIND == "diagnosis")
VISIT = ~IN_STAY & (KIND != "medication") & ~pl.col("prevalent")


def holdings(records: Records, sequencing: Sequencing, rows: pl.DataFrame) -> pl.DataFrame:
    """For each row, whether its input has each source; null where it would have no use for it."""
    events, stays = _read(records, sequencing, rows), _stays(records, sequencing, rows)
    of_events = {name: has.any() for name, has in _events_of(sequencing).items() if name != STAYS}
    kinds = list(of_events)
    coded, latest = pl.col("coded"), pl.col("latest")
    of_stays = {LATEST: coded.filter(latest).all(), EARLIER: coded.filter(~latest).mean() >= 0.5}
    facts = {}

    def filled(column: str, among: pl.Expr, fewest: int = 1) -> pl.Expr:
        return pl.when(among.sum() >= fewest).then((among & pl.col(column).is_not_null()).any())

    if sequencing.style != "deepr":
        of_events[VISIT_CODES] = (VISIT & DIAGNOSIS).any()
        kinds.append(VISIT_CODES)
    if sequencing.style != "che":
        of_events["`rank` for the codes of stays"] = filled("rank", IN_STAY & CODED, 2)
        # An empty cell means no transfer, so only a whole column can be missing.
        in_doubt = pl.col("gap").is_between(ALWAYS_LINKED, LINKED_BY_TRANSFER).any()
        of_stays["`transfer`"] = pl.when(in_doubt).then(
            _has_values(records, "admissions", "transfer")
        )
    if sequencing.style == "care":
        of_events["`rank` for the codes of visits"] = filled("rank", VISIT & CODED, 2)
        of_events["`setting` for visits"] = filled("setting", VISIT)
        of_events["`visit_id` for visits"] = filled("visit_id", VISIT, 2)
        of_stays |= {STAYS: pl.len() > 0, "`unplanned`": pl.lit(records.knows_unplanned)}
        kinds.append(STAYS)
        observed = records.stated.get("observed_from", pl.Series()).cast(pl.String)
        facts = {
            "`birth`": pl.col("birth").is_not_null(),
            "`sex`": pl.col("sex").is_in(["F", "M"]).fill_null(False),
            "`observed_from`": pl.col("patient_id").is_in(observed.implode()),
        }

    diagnosed = events.filter(DIAGNOSIS, IN_STAY).select("stay").unique().with_columns(coded=True)
    stays = stays.join(diagnosed, on="stay", how="left").with_columns(coded.fill_null(False))
    held = rows.lazy().select("patient_id")
    for part in (
        events.group_by("patient_id").agg(**of_events),
        stays.group_by("patient_id").agg(**of_stays),
        records.patients.lazy().select("patient_id", **facts),
    ):
        held = held.join(part, on="patient_id", how="left", maintain_order="left")
    return held.drop("patient_id").with_columns(pl.col(kinds).fill_null(False)).collect()


def source_shares(records: Records, sequencing: Sequencing, rows: pl.DataFrame) -> dict[str, float]:
    """The share of these cohort rows' patients who have each source, of those who could."""
    held = holdings(records, sequencing, last_of_each(rows))
    shares = held.mean().row(0, named=True)
    return {name: share for name, share in shares.items() if share is not None}


def needed_sources(saved: SavedModel, records: Records, rows: pl.DataFrame) -> tuple[str, ...]:
    """Every column that training had, and the kinds of record that move these rows' risks."""
    sequencing, rows = saved.card.sequencing, last_of_each(rows)
    theirs = pl.col("patient_id").is_in(rows["patient_id"].implode())
    records = replace(records, events=records.events.filter(theirs))
    held = holdings(records, sequencing, rows)
    whole = saved.risks(sequencing.sentences(records, rows))
    stays = _stays(records, sequencing, rows).collect()
    latest = pl.col("stay").is_in(stays.filter("latest")["stay"].implode()).fill_null(False)
    events = _events_of(sequencing) | {
        VISIT_CODES: VISIT & DIAGNOSIS,
        LATEST: latest,
        EARLIER: IN_STAY & ~latest,
    }

    def matters(name: str) -> bool:
        has = held[name].fill_null(False).to_numpy()
        if not has.any():
            return False
        risks = saved.risks(sequencing.sentences(_without(records, name, events[name]), rows))
        return np.abs(risks - whole)[has].mean() >= NOTICEABLE * whole[has].mean()

    sources = saved.card.sources.items()
    return tuple(name for name, share in sources if share and (name in COLUMNS or matters(name)))


def why_unfit(card: Card, records: Records, whole: Records, rows: pl.DataFrame) -> pl.Series:
    """For each row, why the model would misread it, or null.

    `records` are as the model would read them. Only the `whole` file is ever refused, and only for
    holding none of something, so that a model's own training data never is.
    """
    reasons = _other_systems(card, records, whole, rows)
    held = holdings(records, card.sequencing, rows)
    ever = holdings(whole, card.sequencing, rows) if card.history_days else held
    # A patient with no codes has no ranks either, and should hear of the codes.
    for name in sorted(card.needs, key=lambda name: name in COLUMNS):
        share, has = card.sources[name], held[name].set(reasons.is_not_null(), None)
        found, could = int(has.sum()), has.count()
        chance = bdtr(found, could, min(share, NEARLY_ALL))  # one patient is never a trend
        implausible = found < FAR_FEWER * share * could and chance < BY_CHANCE
        table, column = COLUMNS.get(name, ("", ""))
        # Empty cells may be ordinary, but a column that was left out says nothing of anyone.
        left_out = table in ("admissions", "patients") and column not in whole.stated
        if found == could or not (share >= NEARLY_ALL or implausible or left_out):
            continue
        if column and not _has_values(whole, table, column):
            raise UserError(
                f"The model reads {name}, and these records have none, so the risks would be "
                f"wrong. Add the `{column}` column to the {table}, or train on records without it."
            )
        reason = f"lacks {name}, which the model relies on"
        if share < NEARLY_ALL:
            if name in _events_of(card.sequencing) and not _count(whole, card.sequencing, name):
                raise UserError(
                    f"The model relies on {name}, which {share:.0%} of its training patients had. "
                    f"These records have none, so the risks would be wrong. Add the {name}, or "
                    "train on records without them."
                )
            reason += f", as do {1 - found / could:.0%} here, against {1 - share:.0%} in training"
        if not implausible and name not in (*COLUMNS, LATEST, EARLIER):
            has |= ever[name] | has.is_null()  # older drugs show that a year without any is real
        reasons = reasons.set(~has.fill_null(True), reason)
    return reasons


def without_new_sources(card: Card, records: Records) -> tuple[Records, dict[str, int]]:
    """The records less any kind that no training patient had, and the rows left out of each."""
    left_out = {}
    for name, events in _events_of(card.sequencing).items():
        if card.sources.get(name) == 0 and (rows := _count(records, card.sequencing, name)):
            records, left_out[name] = _without(records, name, events), rows
    return records, left_out


def _other_systems(card: Card, records: Records, whole: Records, rows: pl.DataFrame) -> pl.Series:
    """A reason for each row whose codes of one kind are mostly in systems new to the model."""
    codes = [code for word in card.vocabulary if (code := parse_word(word))]
    systems = {(kind, system) for kind, system, *_ in (*codes, *card.groups) if system != "group"}
    given = set(code_counts(whole.events).select("kind", "system").rows())
    reasons = pl.repeat(None, rows.height, dtype=pl.String, eager=True)
    for name, kind in KINDS.items():
        known = sorted(system for of, system in systems if of == kind)
        here = {system for of, system in given if of == kind}
        if not known or here <= set(known) or not (kind == "diagnosis" or name in card.needs):
            continue
        events = _read(records, card.sequencing, rows).filter(CODED)
        if card.max_words and card.model == "cnn":
            place = pl.col("time").rank("min", descending=True).over("patient_id")
            events = events.filter(place <= card.max_words)
        system = pl.col("system").cast(pl.String)
        strange = ~system.is_in(known)
        mostly = strange.mean() > 0.5
        if kind == "diagnosis" and LATEST in card.needs:
            latest = _stays(records, card.sequencing, rows).select("stay", "latest")
            events = events.join(latest, on="stay", how="left")
            mostly |= strange.filter("latest").mean() > 0.5
        commonest = system.filter(strange).mode().min()
        found = (
            events.filter(kind == KIND).group_by("patient_id").agg(mostly=mostly, system=commonest)
        )
        other = rows.join(
            found.filter("mostly").collect(), "patient_id", "left", maintain_order="left"
        )
        knows = f"and the model knows {' and '.join(known)}"
        if kind == "diagnosis" and other["system"].count() and here.isdisjoint(known):
            raise UserError(
                f"These diagnoses are in another code system, {other['system'].min()!s}, {knows}. "
                "Train one on data like this."
            )
        reasons = reasons.fill_null(
            f"has {name} in another code system, " + other["system"] + f", {knows}"
        )
    return reasons


def last_of_each(rows: pl.DataFrame) -> pl.DataFrame:
    """Each patient's last row, since that is the one that would be scored."""
    return rows.sort("patient_id", "index_time").unique(
        "patient_id", keep="last", maintain_order=True
    )


def _known(
    table: pl.DataFrame, time: str, sequencing: Sequencing, rows: pl.DataFrame
) -> pl.LazyFrame:
    """The rows of `table` that were known at their patient's `index_time`."""
    joined = table.lazy().join(rows.lazy().select("patient_id", "index_time"), on="patient_id")
    before = pl.col(time).lt if sequencing.moment == "landmark" else pl.col(time).le
    return joined.filter(before(pl.col("index_time")))


def _read(records: Records, sequencing: Sequencing, rows: pl.DataFrame) -> pl.LazyFrame:
    read = KIND.is_in(sequencing.kinds) & ~pl.col("prevalent")
    if sequencing.style == "deepr":
        read = IN_STAY & (KIND != "medication")
    return _known(records.events, "time", sequencing, rows).filter(read)


def _stays(records: Records, sequencing: Sequencing, rows: pl.DataFrame) -> pl.LazyFrame:
    stays = _known(link_stays(records.admissions), "discharged", sequencing, rows)
    discharged = pl.col("discharged")
    return stays.with_columns(latest=discharged >= discharged.max().over("patient_id") - CODING_LAG)


def _events_of(sequencing: Sequencing) -> dict[str, pl.Expr]:
    """The events of each kind of record that `sequencing` reads."""
    if sequencing.style == "deepr":
        return {
            name: CODED & IN_STAY & KIND.eq(KINDS[name]) for name in ("diagnoses", "procedures")
        }
    sources = {name: CODED & KIND.eq(of) for name, of in KINDS.items() if of in sequencing.kinds}
    return sources | ({VISITS: VISIT, STAYS: IN_STAY} if sequencing.style == "care" else {})


def _without(records: Records, name: str, events: pl.Expr) -> Records:
    stays = records.admissions.clear() if name == STAYS else records.admissions
    return replace(records, events=records.events.filter(~events), admissions=stays)


def _count(records: Records, sequencing: Sequencing, name: str) -> int:
    if name == STAYS:
        return records.admissions.height
    return records.events.select(_events_of(sequencing)[name].sum()).item()


def _has_values(records: Records, table: str, column: str) -> bool:
    if table != "events":
        return len(records.stated.get(column, ())) > 0
    values = pl.col(column).filter(VISIT) if column == "setting" else pl.col(column)
    return records.events.select(values.count()).item() > 0
