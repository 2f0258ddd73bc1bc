# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Motifs
#
# What are the filters looking for, and should we believe them?
#
# The Deepr paper's boldest claim is that its network can be read {cite:p}`nguyen2017deepr`. Its
# Tables III and IV show filters that respond to kidney dialysis, or to diabetes with heart failure.
# But a network trained on noise has filters too, and a clinician can find a story for any three
# codes. Here we mine motifs as the paper does, and then make them earn our trust.

# %% tags=["parameters"]
from types import SimpleNamespace

data = None  # a folder of records; None simulates them
config = None  # a YAML file of settings
size = None  # small, default or paper
seed = None
backend = None  # fast or keras
network = SimpleNamespace()  # options of the network, such as network.filters
motif_chapters = None  # such as "Respiratory, Neoplasms"

# %% tags=["hide-input"] mystnb={"code_prompt_show": "Show the set-up", "code_prompt_hide": "Hide"}
from dataclasses import replace

import numpy as np
import polars as pl
from scipy.special import expit
from scipy.stats import binom

from deeprlib.book.page import (
    say,
    say_source,
    say_unsupported,
    show_figure,
    show_table,
    single_patients,
)
from deeprlib.evaluation import Estimate, mean_by_patient
from deeprlib.experiments.inspected import Inspected, inspect_networks, retrained
from deeprlib.explain import (
    ABSENT,
    CORE_SHARE,
    Explainer,
    check_held_out,
    deletion_effects,
    mine,
    occurrences,
    strongest,
    strongest_excerpt,
)
from deeprlib.explain import motif_chapters as chapters_of
from deeprlib.plots import contribution_steps, response_heights
from deeprlib.sentences import Sentences
from deeprlib.study import Task, open_study, write_csv

study = open_study("motifs")

# %% [markdown]
# ## One motif, by hand
#
# Take diabetes (`E11`) with heart failure (`I50`). Phrases are shuffled, so `E11 I50` and `I50 E11`
# must be the same motif. A gap word between the two makes a different one: first this, later that.
# Which of these sentences hold the two codes together?

# %%
toy = ["I50 E11", "E11 Z49 I50", "E11 1-3m I50", "E11 A A A A I50"]
found = occurrences(Sentences.of(text.split() for text in toy), ["E11 I50"], width=5)
show_table(
    {"sentence": text, "holds it": row in found["row"]} for row, text in enumerate(toy)
)

# %% tags=["remove-input"]
say(f"""A bystander in between does no harm, as long as one window covers both. For the same reason
we strip a winning window to its **core**: the words that add at least {CORE_SHARE:.0%} as much as
its strongest. If that leaves one word, the filter is only spotting a code, and we say so.""")

# %% [markdown]
# ## A test with known answers
#
# Before trusting a miner, bury something. The simulator's `planted` setting raises the risk when
# certain pairs of codes share a stay. Its `none` setting has no signal at all. For each we train
# on fresh patients, and take the 20 strongest motifs.
#
# A motif **passes** if, in patients that the network never saw, the outcome differs with it in
# the direction that the network expects, beyond a 95% interval.


# %%
def mined_from(networks):
    """Each network's motifs, in its training patients."""
    parts = [(one.model, *one.part("train")) for one in networks]
    calls = [
        (model, words, rows["patient_id"].rank("dense").to_numpy())
        for model, words, rows in parts
    ]
    return study.cache.map(mine, calls)


def checked(network, motifs):
    return check_held_out(motifs, network.model, *network.part("test"))


def known_answers(signal):
    seeds = range(study.seed, study.seed + 3)
    worlds = [
        study.simulating(signal=signal, seed=seed, patients=6000) for seed in seeds
    ]
    tasks = [Task(world, "readmission") for world in worlds]
    networks = Inspected.each(
        [(one, replace(one.network(start=False), grid={})) for one in tasks]
    )
    for world, network, motifs in zip(
        worlds, networks, mined_from(networks), strict=True
    ):
        top, buried = (
            checked(network, strongest(motifs)),
            world.simulation("hospital").motifs,
        )
        spelled = {" ".join(sorted(f"dx10:{code}" for code in pair)) for pair in buried}
        yield {
            "seed": world.seed,
            "planted": len(buried),
            "found": len(spelled & set(top["words"])),
            "checked": top.height,
            "passed": sum(top.get_column("passes", default=[])),
        }


planted, empty = (pl.DataFrame(known_answers(signal)) for signal in ("planted", "none"))

# %% tags=["remove-input"]
show_table(
    [
        {"setting": name, "seed": str(row["seed"]), "planted": row["planted"]}
        | {
            "among the 20 strongest": row["found"],
            "passed": f"{row['passed']} of {row['checked']}",
        }
        for name, table in {"planted": planted, "none": empty}.items()
        for row in table.to_dicts()
    ],
    """Simulated patients, whatever the book's data. In the planted setting more motifs can pass
    than were planted, since mismatched pairs really do mark a low risk.""",
)
passed, tried = empty["passed"].sum(), empty["checked"].sum()
allowed = int(binom.ppf(0.99, tried, 0.025))
say(f"""The miner found {planted["found"].sum()} of {planted["planted"].sum()} planted motifs. With
no signal it still offered {tried} motifs, and the number that passed is {passed}. By chance alone
about {tried * 0.025:.1f} would, and 99 times in 100 no more than {allowed}.""")

# %% [markdown]
# ## Table IV: strong and frequent motifs
#
# Now the book's own networks, from the prospective design. We mine their training patients. A
# motif's strength is the log odds that it adds, over all the filters that find it.

# %%
networks, left_out = inspect_networks(study)
say_unsupported(left_out, anything_left=bool(networks))
mined = dict(zip(networks, mined_from(list(networks.values())), strict=True))

# %% tags=["remove-input"]
write_csv(
    pl.concat(
        table.select(
            pl.lit(networks[name].task.cohort.task).alias("task"),
            "filter",
            "words",
            (pl.col("strength") > 0).cast(pl.Int8).alias("outcome"),
            "patients",
            pl.col("strength").abs(),
        )
        for name, table in mined.items()
    ),
    study.folder / "results" / "motifs.csv",
)


def motif_rows(motifs):
    """Without the rates that would reveal a small count."""
    rows = []
    for motif in motifs.to_dicts():
        row = {
            "filter": str(motif["filter"]),
            "motif": study.names.motif(motif["words"]),
            "log odds": f"{motif['total']:+.2f}".replace("-", "−"),
            "test patients": study.privacy.count(motif["held_out_patients"]),
            "outcome with / without": "withheld" if motif["rows_with"] else "none",
            "difference": None,
        }
        if motif["rows_with"] and motif["smallest_cell"] >= study.privacy.min_patients:
            rates = (
                study.privacy.rate(motif[f"positives_{k}"], motif[f"rows_{k}"])
                for k in ("with", "without")
            )
            row["outcome with / without"] = " / ".join(rates)
            row["difference"] = Estimate(motif["value"], motif["low"], motif["high"])
        rows.append(row)
    return rows


# %% tags=["remove-input"]
privacy = study.privacy
say_source([one.task.records for one in networks.values()], privacy)
top = {name: checked(networks[name], strongest(table)) for name, table in mined.items()}
rounding = ""
if not privacy.simulated:
    rounding = """The two rates come from rounded counts, so they need not match the difference.
    They are withheld where a count behind them is small."""
for name, table in mined.items():
    ranked = strongest(table, table.height)
    both = [
        ranked.filter(pl.col("total") > 0).head(5),
        ranked.filter(pl.col("total") < 0).head(3),
    ]
    show_table(
        motif_rows(checked(networks[name], pl.concat(both))),
        f"""{name.capitalize()}: the strongest motifs for the outcome, then against it, each with
        the filter that responds most. Rates and their 95% intervals are from test patients.
        {rounding}""",
    )

# %% [markdown]
# Like the paper, we can ask for one ICD chapter at a time. Here are each chapter's strongest
# motifs of two or more words, in the first of the networks.

# %%
name, network = next(iter(networks.items()))
several = strongest(mined[name], mined[name].height).filter(
    pl.col("words").str.contains(" ")
)


def in_chapter(chapter):
    keep = [
        any(one.lower().startswith(chapter.lower()) for one in chapters_of(words))
        for words in several["words"]
    ]
    return checked(network, several.filter(pl.Series(keep, dtype=pl.Boolean)).head(3))


# %% tags=["remove-input"]
by_chapter = {chapter: in_chapter(chapter) for chapter in study.settings.motif_chapters}
for chapter, table in by_chapter.items():
    if table.height:
        show_table(
            motif_rows(table),
            f"{name.capitalize()}: frequent motifs with a diagnosis from the ICD chapter “{chapter}”.",
        )
if bare := [chapter for chapter, table in by_chapter.items() if not table.height]:
    show_table(
        {"ICD chapter with no frequent motif of two or more words": c} for c in bare
    )

# %% [markdown]
# ## Would another seed tell the same story?
#
# We retrain each network from other seeds, and give Deepr freshly shuffled phrases. A motif
# **survives** if it is among the 50 strongest every time.

# %%
survivors = {other: set(table["words"]) for other, table in top.items()}
rankings = []
for shift in range(1, study.size.seeds):
    again = mined_from(retrained(list(networks.values()), shift))
    rankings.append(strongest(again[0], 50)["words"].to_list())
    for other, table in zip(networks, again, strict=True):
        survivors[other] &= set(strongest(table, 50)["words"])

# %% tags=["remove-input"]
show_table(
    [
        {"motif": study.names.motif(words), "rank": rank}
        | {
            f"rank in rerun {run}": ranking.index(words) + 1
            if words in ranking
            else "over 50"
            for run, ranking in enumerate(rankings, 1)
        }
        for rank, words in enumerate(top[name]["words"], 1)
    ],
    f"{name.capitalize()}: where each of the strongest motifs ranks after retraining.",
)

# %% [markdown]
# ## Table III: a filter reads a sentence
#
# Take the two filters behind the strongest motifs. For each, we find the test sentence of either
# class that excites it most, and draw each word as tall as the response centred on it.

# %%
sentences, rows = network.part("test")
labels = rows["label"].to_numpy()
excerpts, tallest = {}, {}
for number in mined[name]["filter"].unique(maintain_order=True).head(2):
    pair = {
        f"filter {number}, {title}": strongest_excerpt(
            network.model, sentences[labels == label][:5000], number
        )
        for label, title in ((1, name), (0, f"no {name}"))
    }
    excerpts |= pair
    tallest |= dict.fromkeys(pair, max(one.heights.max() for one in pair.values()))

# %% tags=["remove-input"]
with single_patients(privacy, study.folder / "pages" / "responses.html"):
    if excerpts:
        show_figure(
            response_heights(excerpts, tallest, study.names),
            caption="""Deepr's Table III. Height is in proportion to the filter's response, with a
            floor so that every word can be read. The winning window is red, and named below.""",
            alt="Sentences whose codes are stretched in proportion to a filter's response.",
        )

# %% [markdown]
# A filter fires on its motif whatever happens next, so both classes can have tall words. A single
# vivid sentence proves nothing; the rates in Table IV are the evidence.
#
# ## One prediction, exactly
#
# Deepr's last layer is linear. So, with $v_f$ for a filter's weight and $\mu_f$ for its usual
# pooled value,
#
# $$\text{log odds} = \underbrace{b + \sum_f v_f \mu_f}_{\text{the usual patient}} + \sum_f v_f \,
# (\bar z_f - \mu_f).$$
#
# Each $\bar z_f$ comes from one window, so each term belongs to a motif. Nothing is approximated.
# Filters that found *less* than usual are added together, since no window is to blame for an
# absence.

# %%
explainer = Explainer.around(network.model, network.part("train")[0])
log_odds = network.model.decision_function(sentences)
chosen = np.argsort(log_odds)[[int(0.98 * len(log_odds))]]
parts = explainer.contributions(sentences[chosen])
assert abs(explainer.bias + parts["contribution"].sum() - log_odds[chosen][0]) < 1e-4

# %% tags=["remove-input"]
named = parts.filter(pl.col("words") != ABSENT).sort(-pl.col("contribution").abs())
steps = {study.names.motif(words): value for _, words, value in named.head(6).rows()}
steps["all other motifs"] = named[6:]["contribution"].sum()
steps[ABSENT.strip("()")] = parts.filter(words=ABSENT)["contribution"].sum()
with single_patients(privacy, study.folder / "pages" / "explanation.html"):
    show_figure(
        contribution_steps(explainer.bias, steps),
        caption=f"""Why one high-risk test patient's risk of {name} is
        {expit(log_odds[chosen][0]):.0%}. The steps add up to the prediction exactly.""",
        alt="A waterfall chart from the usual log odds, through each motif, to this patient's.",
    )

# %% [markdown]
# Che's network has a layer of tanh units under its output, so its filters interact. There we
# divide each unit's change among the filters in proportion to what they put in. The total is
# still exact. The division is a convention, and others could be defended.
#
# An exact sum need not be a useful one. If the top motif matters, deleting its words should lower
# the risk more than deleting another motif's. We try that on the riskiest fifth of each test set.


# %%
def deletion_test(one):
    sentences, rows = one.part("test")
    riskiest = np.argsort(-one.model.decision_function(sentences))[
        : min(len(sentences) // 5, 1000)
    ]
    around = Explainer.around(one.model, one.part("train")[0])
    effects = deletion_effects(around, sentences[riskiest], study.seed)
    ids = rows["patient_id"][riskiest][effects["row"]]
    if ids.n_unique() < max(privacy.min_patients, 2):
        return {}
    effects = effects.select(
        "top", "random", difference=pl.col("top") - pl.col("random")
    )
    return {column.name: mean_by_patient(column.to_numpy(), ids) for column in effects}


deletions = {other: deletion_test(one) for other, one in networks.items()}

# %% tags=["remove-input"]
show_table(
    [{"network": other} | effects for other, effects in deletions.items() if effects],
    """Mean change in log odds on deleting the top motif's words, or those of a random motif of the
    same size, with 95% intervals by patient.""",
)

# %% [markdown]
# ## What we learned

# %% tags=["remove-input"]
for other, table in top.items():
    if table.height:
        say(f"""**{other.capitalize()}.** Of its {table.height} strongest motifs,
        {table["words"].str.contains(" ").sum()} have more than one word, {table["passes"].sum()}
        pass on test patients, and {len(survivors[other])} survive retraining.""")

# %% [markdown]
# A motif describes the model, and at best an association. It is not a cause: a code can raise the
# risk because of who is given it.
#
# Together the filters make a vector for each patient. {doc}`10_patients` asks what its neighbours
# are worth.
#
# ## Exercises
#
# **1.** Which of the toy sentences hold the motif `E11 1-3m I50`? Would `I50 1-3m E11` be the
# same motif?

# %% tags=["solution", "hide-cell"]
toy_sentences = Sentences.of(text.split() for text in toy)
show_table(occurrences(toy_sentences, ["E11 1-3m I50", "I50 1-3m E11"], width=5))
say(
    "The reversed motif occurs nowhere. Order is free within a phrase, but not across a gap."
)

# %% [markdown]
# **2.** Check the strongest motifs on *training* patients. Why does that prove less?

# %% tags=["solution", "hide-cell"]
inside = check_held_out(strongest(mined[name]), network.model, *network.part("train"))
say(f"""Now {sum(inside.get_column("passes", default=[]))} of {inside.height} pass. There are more
patients here, but the network chose these motifs *because* they go with the outcome in these very
patients, so even noise can pass.""")

# %% [markdown]
# **3.** Change the method: take the motifs that a filter finds in the most patients, not the
# strongest. Do more of them pass?

# %% tags=["solution", "hide-cell"]
frequent = mined[name].sort("patients", "words", descending=True)
for kind, table in {
    "strongest": top[name],
    "commonest": checked(network, strongest(frequent)),
}.items():
    say(
        f"Of the {table.height} {kind}, {sum(table.get_column('passes', default=[]))} pass."
    )
say(
    "A common motif has a narrow interval, so it can pass with an effect too small to matter."
)
