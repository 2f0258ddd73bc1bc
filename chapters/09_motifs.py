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
# But a network that was trained on noise has filters too, and a doctor can find a story for any
# three codes. In this chapter we collect the patterns that the filters find, and then test them.

# %% tags=["parameters"]
from types import SimpleNamespace

data = None  # a folder of records; without one, they are simulated
config = None  # a YAML file of settings
size = None  # small, default or paper
seed = None
backend = None  # fast or keras
network = SimpleNamespace()  # options of the network, such as network.filters
motif_chapters = None  # such as "Neoplasms"

# %% tags=["hide-input"] mystnb={"code_prompt_show": "Show the imports", "code_prompt_hide": "Hide"}
from dataclasses import replace

import numpy as np
import polars as pl
from scipy.special import expit

from deeprlib.book.page import (
    say,
    say_recorded,
    say_simulated,
    say_source,
    say_unsupported,
    show_figure,
    show_table,
    single_patients,
    where_it_holds,
)
from deeprlib.evaluation import Estimate, mean_by_patient, number
from deeprlib.experiments.inspected import Inspected, inspect_networks, retrained
from deeprlib.experiments.recorded import recorded_motifs
from deeprlib.explain import (
    CORE_SHARE,
    Explainer,
    Names,
    check_held_out,
    deletion_effects,
    mine,
    occurrences,
    strongest,
    strongest_excerpt,
)
from deeprlib.explain import motif_chapters as chapters_of
from deeprlib.plots import contribution_steps, response_bars
from deeprlib.sentences import Sentences
from deeprlib.study import Task, open_study, write_csv

# %%
study = open_study("motifs")
privacy, pages = study.privacy, study.folder / "pages"

# %% [markdown]
# ## What counts as one motif
#
# For each patient, each {term}`filter` has one window that wins its max-pooling. The words in that
# window are a **motif**. To **mine** a network is to collect those motifs from many patients, and
# to rank them by how far they move the risk.
#
# Take diabetes (`E11`) with heart failure (`I50`). Phrases are shuffled, so `E11 I50` and `I50 E11`
# must be the same motif. A gap word between the two makes a different one, which means “first this,
# and later that”. Which of these made-up sentences hold the two codes together, within a window of
# five words?

# %%
toy = ["I50 E11", "E11 Z49 I50", "E11 1-3m I50", "E11 A A A A I50"]
toy_sentences = Sentences.of(text.split() for text in toy)
found = occurrences(toy_sentences, ["E11 I50"], width=5)
show_table(
    {"sentence": text, "holds it": n in found["row"]} for n, text in enumerate(toy)
)

# %% tags=["remove-input"]
say(f"""Another word in between does no harm, as long as one window covers both. A winning window
can hold such bystanders too, so we drop any word that adds less than {CORE_SHARE:.0%} as much to
the response as the strongest word does. That can leave a motif of one word, and then the filter is
only spotting a code.""")

# %% [markdown]
# ## A test with known answers
#
# Before we trust the mining, we should try it where we know the answer. The simulator has a
# setting, `planted`, in which the risk rises when certain pairs of codes share a stay. In another
# setting, `none`, the outcome is pure chance. Mining should find the pairs in the first, and
# nothing that lasts in the second.
#
# We mine the training patients, and check each motif on the test patients. A motif **passes** if
# the outcome there differs between those who have it and those who do not, in the direction that
# the network expects, by more than its 95% interval.


# %%
def mined_from(network):
    sentences, rows = network.part("train")
    patients = rows["patient_id"].rank("dense").to_numpy()
    return study.cache.call(mine, network.model, sentences, patients)


def checked(network, motifs):
    return check_held_out(motifs, network.model, *network.part("test"))


def passing(motifs):
    return sum(motifs.get_column("passes", default=[]))


# %%
say_simulated()
trials = []
for signal in ("planted", "none"):
    for run in range(study.seed, study.seed + 3):
        world = study.simulating(signal=signal, seed=run, patients=6000)
        task = Task(world, "readmission")
        fitted = Inspected.of(task, replace(task.network(start=False), grid={}))
        top = checked(fitted, strongest(mined_from(fitted), 20))
        pairs = world.simulation("hospital").motifs
        planted = {" ".join(sorted(f"dx10:{code}" for code in pair)) for pair in pairs}
        trials.append(
            {"setting": signal, "pairs planted": len(planted)}
            | {"pairs found": len(planted & set(top["words"]))}
            | {"motifs checked": top.height, "motifs that pass": passing(top)}
        )
totals = pl.DataFrame(trials).group_by("setting", maintain_order=True).sum()
show_table(totals, "Totals over three simulated hospitals for each setting.")

# %% tags=["remove-input"]
(_, buried, dug_up, *_), (*_, offered, passed) = totals.rows()
say(f"""Mining found {dug_up} of the {buried} planted pairs. With no signal it still offered
{offered} motifs, which is why a list of motifs proves nothing alone. The number of those that
passed is {passed}, where luck would let about one in 40 through. This is an easy test, since both
codes of a planted pair always fit in one window, and real patterns need not.""")

# %% [markdown]
# ## Table IV: strong and frequent motifs
#
# Now we mine this book's own networks. A motif's strength is what it adds to the **log odds** of
# the outcome, $\log(p / (1 - p))$ for a risk $p$. For a small risk, adding 0.7 about doubles it.

# %%
networks, left_out = inspect_networks(study)
say_unsupported(left_out, anything_left=bool(networks))
say_source([one.task.records for one in networks.values()], privacy)
mined = {name: mined_from(one) for name, one in networks.items()}

results = pl.concat(
    table.select(
        pl.lit(networks[name].task.cohort.task).alias("task"),
        "filter",
        "words",
        (pl.col("strength") > 0).cast(pl.Int8).alias("outcome"),
        "patients",
        pl.col("strength").abs(),
    )
    for name, table in mined.items()
)
write_csv(results, study.folder / "results" / "motifs.csv")

# %% [markdown]
# For each network we list the five strongest motifs for the outcome and the three strongest against
# it. Beside each is the check on test patients: the rate of the outcome with the motif, minus the
# rate without it. That is withheld if it would describe too few real patients. In a motif's name,
# “+” joins its words and “2 ×” means that a word occurs twice. Codes are in any order, but a gap
# word keeps its place between them.


# %%
fewest = privacy.least_of_each_outcome


def show_motifs(title, network, motifs):
    rows = []
    for motif in checked(network, motifs).to_dicts():
        shown = motif["rows_with"] and motif["smallest_cell"] >= fewest
        difference = Estimate(motif["value"], motif["low"], motif["high"])
        rows.append(
            {
                title: study.names.motif(motif["words"]),
                "log odds": number(motif["total"], "+.2f"),
                "test patients": privacy.count(motif["held_out_patients"]),
                "difference in rate": difference if shown else "withheld",
            }
        )
    unchecked = all(row["difference in rate"] == "withheld" for row in rows)
    show_table(rows, "With every rate withheld, this is no evidence." * unchecked)


ranked = {name: strongest(table, table.height) for name, table in mined.items()}
for name, table in ranked.items():
    raising, lowering = (table.filter(pl.col("total") * sign > 0) for sign in (1, -1))
    show_motifs(
        f"motif for {name}", networks[name], pl.concat([raising[:5], lowering[:3]])
    )

# %% [markdown]
# A motif has earned some trust when its difference has the same sign as its log odds, and an
# interval that leaves out zero.
#
# Like the paper, we can ask for one {term}`ICD chapter` at a time. We look for the strongest motifs
# of two or more words in the first network, and they are to be judged in the same way.

# %%
name, inspected = next(iter(networks.items()))
several = ranked[name].filter(pl.col("words").str.contains(" "))
for chapter in study.settings.motif_chapters:
    inside = [
        any(one.lower().startswith(chapter.lower()) for one in chapters_of(words))
        for words in several["words"]
    ]
    if any(inside):
        show_motifs(f"motif in “{chapter}”", inspected, several.filter(inside)[:3])
    else:
        print(f"No frequent motif of two or more words is in {chapter!r}.")

# %% [markdown]
# ## Would another seed tell the same story?
#
# Training is random, so we train each network again from other seeds. A motif **survives** if it is
# among the 50 strongest every time.

# %%
top = {task: checked(networks[task], table[:20]) for task, table in ranked.items()}
survivors = {task: set(table["words"]) for task, table in top.items()}
for shift in range(1, study.size.seeds):
    for task, again in zip(
        networks, retrained([*networks.values()], shift), strict=True
    ):
        survivors[task] &= set(strongest(mined_from(again), 50)["words"])

show_table(
    {
        "network": task,
        "strongest motifs": table.height,
        "of two or more words": table["words"].str.contains(" ").sum(),
        "pass on test patients": passing(table),
        "survive retraining": len(survivors[task]),
    }
    for task, table in top.items()
)
lasting = [
    motif["words"]
    for task, table in top.items()
    for motif in table.to_dicts()
    if motif["passes"] and motif["words"] in survivors[task]
]
mixed = [words for words in lasting if len({w for w in words.split() if ":" in w}) > 1]

# %% tags=["remove-input"]
say(f"""The number of motifs that both pass and survive is {len(lasting)}, out of
{sum(map(len, top.values()))}. The others may be luck, or too rare to check on these test patients.
The paper's claim is that filters find *combinations* of codes which predict the outcome, and the
number of lasting motifs that hold two different codes is {len(mixed)}.""")

# %% [markdown]
# ## Table III: a filter reads a sentence
#
# The paper's Table III shows how a filter responds along a sentence. We take our two strongest
# motifs, each with the filter that responds to it most. Among the test sentences in which that
# motif wins the filter's pooling, we find the one that excites that filter most.

# %%
sentences, rows = inspected.part("test")
model, excerpts = inspected.model, {}
explainer = Explainer.around(model, inspected.part("train")[0])
findings = explainer.findings(sentences[:4000])
for unit, words in ranked[name].select("filter", "words")[:2].rows():
    holders = findings.filter(filter=unit, words=words)["row"].to_numpy()
    if len(holders):
        title = f"Filter {unit}: {study.names.motif(words)}"
        excerpts[title] = strongest_excerpt(model, sentences[holders], unit)

# %% tags=["remove-input"]
with single_patients(privacy, pages / "responses.html"):
    if excerpts:
        show_figure(
            response_bars(excerpts, study.names),
            """Our version of Deepr's Table III. Read each sentence downwards. A bar is the filter's
            response to the window that is centred on that word, and the winning window is shaded
            red. So the longest bar is at that window's middle, which need not be the motif's own
            word.""",
        )

# %% [markdown]
# A filter fires on its motif whatever happens to the patient next. So one vivid sentence proves
# nothing, and only a check on many test patients is evidence.
#
# ## Explaining one prediction
#
# Deepr's last layer is a logistic regression, so its log odds are a plain sum. Write $v_f$ for the
# weight of filter $f$, $\bar z_f$ for its pooled value, and $\mu_f$ for that value's mean over the
# training patients. Then
#
# $$\text{log odds} = \Big(b + \sum_f v_f \mu_f\Big) + \sum_f v_f \, (\bar z_f - \mu_f).$$
#
# The bracket is the log odds of the usual patient. Each further term belongs to one filter. If that
# filter responds more than usual, its winning window names the motif behind the term. Nothing is
# approximated, which we check for a test patient at high risk.

# %%
log_odds = inspected.model.decision_function(sentences)
chosen = np.argsort(log_odds)[int(0.98 * len(log_odds))]
parts = explainer.contributions(sentences[[chosen]])
assert np.isclose(
    explainer.bias + parts["contribution"].sum(), log_odds[chosen], atol=1e-3
)

# %% tags=["remove-input"]
with single_patients(privacy, pages / "explanation.html"):
    show_figure(
        contribution_steps(explainer.bias, parts, study.names),
        f"""Why one test patient's risk of {name} is {expit(log_odds[chosen]):.0%}. Each bar starts
        where the last one ended. The last bar adds up the filters that responded less than usual,
        since no window is to blame for something that is absent.""",
    )

# %% [markdown]
# Che's network has a hidden layer, which mixes its filters, so its log odds are not a plain sum of
# them. There we see how far each unit of that layer is from its value for the usual patient, and
# share that difference among the filters that caused it. The total is still exact, but other
# divisions could be defended.
#
# An exact sum need not be a useful one. If a patient's top motif matters, then deleting its words
# should lower the risk more than deleting those of another of their motifs. We try that on the
# riskiest fifth of each test set.

# %%
deletions = {}
for task, one in networks.items():
    words, rows = one.part("test")
    riskiest = np.argsort(-one.model.decision_function(words))[
        : min(len(words) // 5, 1000)
    ]
    around = Explainer.around(one.model, one.part("train")[0])
    effects = deletion_effects(around, words[riskiest], study.seed)
    ids = rows["patient_id"][riskiest][effects["row"]]
    if ids.n_unique() >= max(privacy.min_patients, 2):
        extra = (effects["random"] - effects["top"]).to_numpy()
        deletions[task] = mean_by_patient(extra, ids)
show_table(
    {"network": task, "extra fall in log odds": v} for task, v in deletions.items()
)

# %% tags=["remove-input"]
if deletions:
    say(f"The claim that the top motif matters more {where_it_holds(deletions)}.")

# %% [markdown] tags=["any-data"]
# ## Motifs in public data
#
# We mined networks for real patients from five seeds each, and kept the motifs that were among the
# 20 strongest in at least three. Here are the six strongest of each study.

# %% tags=["any-data"]
say_recorded(with_chile=True)
real = recorded_motifs().sort(pl.col("log_odds").abs(), descending=True)
for title in sorted(real["study"].unique(), reverse=True):
    show_table(
        {
            title: Names().motif(motif["words"]),
            "log odds": number(motif["log_odds"], "+.2f"),
            "seeds that found it": motif["seeds"],
            "seeds in which it passed": motif["passed"],
        }
        for motif in real.filter(study=title)[:6].to_dicts()
    )
confirmed = real.filter(pl.col("passed") >= 3)
combined = confirmed.filter(pl.col("words").str.count_matches(":") > 1)

# %% tags=["any-data", "remove-input"]
say(f"""In all, {real.height} motifs recur, and {confirmed.height} of them pass on test patients in
three seeds or more. Among those {confirmed.height}, the number that combine two codes is
{combined.height}. The rest are single codes, or gap words that mark earlier returns, and a bag of
words can count those too.""")

# %% [markdown] tags=["any-data"]
# ## What we learned
#
# - A network always offers motifs, even on noise. Check them on new patients, and with new seeds.
# - Deepr's log odds split exactly among its filters, and a filter that responds more than usual
#   points to a motif.
# - A motif describes the model, and at best an association. It is not a cause, since a code can
#   raise the risk because of who is given it.
#
# Together the filters make a vector for each patient. {doc}`10_patients` asks what that vector's
# neighbours are worth.

# %% [markdown]
# ## Exercises
#
# **1.** Which of the toy sentences hold the motif `E11 1-3m I50`? Would `I50 1-3m E11` be the same
# motif?

# %% tags=["solution", "hide-cell"]
show_table(occurrences(toy_sentences, ["E11 1-3m I50", "I50 1-3m E11"], width=5))

# Rows count from 0. The reversed motif occurs nowhere, because order is free within a
# phrase but not across a gap.

# %% [markdown]
# **2.** Check the strongest motifs on the *training* patients. Why does that prove less?

# %% tags=["solution", "hide-cell"]
inside = check_held_out(ranked[name][:20], inspected.model, *inspected.part("train"))
print(f"{passing(inside)} pass, against {passing(top[name])} on test patients")

# The network chose these motifs because they go with the outcome in these very
# patients, so even noise can pass.

# %% [markdown]
# **3.** Take the motifs that are found in the most patients, and not the strongest. Do more of them
# pass?

# %% tags=["solution", "hide-cell"]
frequent = strongest(mined[name].sort("patients", "words", descending=True), 20)
print(f"{passing(checked(inspected, frequent))} pass, against {passing(top[name])}")

# A common motif has a narrow interval, so it can pass with an effect that is too small
# to matter. But its effect can also be too weak to pass.
