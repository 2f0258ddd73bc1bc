# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Real patients, in public data
#
# Does any of this hold on real people, in data that anyone can check?
#
# Here the whole comparison runs on three public data sets. The results are recorded with the book,
# so this chapter is the same whatever records the others were run on. You will see which of the
# papers' claims survive, and whether Deepr+ is any better than a plain regression.

# %% tags=["parameters"]
from types import SimpleNamespace

data = None  # a folder of records; None simulates them
config = None  # a YAML file of settings
size = None  # small, default or paper
seed = None
backend = None  # fast or keras
network = SimpleNamespace()  # options of the network, such as network.filters
public_data = None  # a folder of the three data sets; None reads the recorded results

# %% tags=["hide-input"] mystnb={"code_prompt_show": "Show the set-up", "code_prompt_hide": "Hide"}
import polars as pl

from deeprlib.book.page import say, show_figure, show_table, standing, where_it_holds
from deeprlib.experiments.diseases import FEWEST_CASES
from deeprlib.experiments.public import LAST_EARLY_PANEL, compute_record
from deeprlib.experiments.recorded import (
    LATER_PANELS,
    MEAN_OF_DISEASES,
    NOISE,
    Record,
    at_holdoff,
)
from deeprlib.plots import intervals
from deeprlib.sentences import uci
from deeprlib.study import BAGS_OF_WORDS, MODEL_NAMES, open_study

study = open_study("public_data")

# %% [markdown]
# ## The data
#
# - **`meps`** is real: the [Medical Expenditure Panel Survey](https://meps.ahrq.gov), from the
#   Agency for Healthcare Research and Quality. Each year it enrols a new **panel** of households,
#   who report their care for two years. A stay has few codes, and counts as unplanned if it began
#   in the emergency room. Readmission uses 2005 to 2012, whose stays have days, and no age or sex.
#   Onset uses 2005 to 2015, with age and sex, but only the panels whose files are all there. Its
#   outcome is that a disease is **first recorded**, at a visit or in an interview. Our copy has no
#   deaths, drugs or dates of leaving, and lacks two years' office visits.
# - **`uci-diabetes-130`** is real: [Diabetes 130-US Hospitals](https://doi.org/10.24432/C5230J), by
#   Clore, Cios, DeShazo and Strack (2014), under CC BY 4.0, and described by
#   {cite:t}`strack2014hba1c`. Its label is the publisher's own, readmission within 30 days.
# - **`de-synpuf`** is synthetic: sample 1 of DE-SynPUF, from the Centers for Medicare & Medicaid
#   Services, who warn that it supports little inference. Planned stays cannot be told from
#   unplanned ones, so any readmission counts, and both designs read only up to the end of 2009,
#   after which its claims thin out.
#
# Given a folder that holds these three, the next cell computes everything again.
# `deepr fetch all --out FOLDER` makes such a folder, and `deepr record FOLDER` stores its results
# in `data/results`.

# %%
folder = study.settings.public_data
record = compute_record(study, folder) if folder else Record.read()
read = record.about["rows"] | {"meps, for onset": record.about["onset_rows"]}
show_table({"data": name} | rows for name, rows in read.items())

# %% [markdown]
# One seed can be lucky, so every study runs from five. A seed decides who is sampled, how the
# patients are split, and how training starts. MEPS has few cases, so each of its seeds has five
# folds by patient; the two larger sets have one split for each seed. Vocabulary, word vectors,
# tuning and early stopping never see the patients who are being tested.
#
# We compute each score within its fold, and report the mean over folds and seeds. Each fold has a
# model of its own, and one model's risks may be squeezed or shifted beside another's, so ranking
# all the folds' risks together would punish a model for the wrong thing. An interval comes from
# drawing both patients and seeds again, so it covers the luck of each.
#
# ## A UCI stay, by hand
#
# UCI has no dates, so its sentences have no gap words. Here are two made-up stays of one patient.
# The file has lost its leading zeros, so `38` is the category 038.

# %%
stays = pl.DataFrame(
    {
        "patient_id": ["made up"] * 2,
        "diag_1": ["250.83", "428"],
        "diag_2": ["38", "250.01"],
        "diag_3": [None, "V45"],
    }
)
print(*uci.histories(stays, uci.code_words()), sep="\n")

# %% [markdown]
# The paper's network and the bags of words read those sentences. The other three also get a word
# for each other fact of the stay, such as `nights:3-4` or `past-stays:2`, but not race or weight.
# Stays that end in death or a hospice are never predicted from.
#
# ## The papers' claim
#
# Both papers say that their network beats bag of words. We test that on patients sampled as each
# paper describes, and again prospectively. A model that knows only the length of the record shows
# how much of a score the sampling alone can supply.

# %% tags=["remove-input"]
both_designs = [
    (name, design)
    for name in record.studies()
    for design in ("paper", "prospective")
    if name in record.studies(design)
]
show_table(
    [
        {"study": f"{name}, {design}"}
        | {
            title: record.estimates(name, design)[model].value
            for model, title in {
                "length": "length alone",
                "bow_lr": "counts",
                "bow_binary": "binary",
                "cnn": "network",
            }.items()
        }
        | {"network minus the better bag": record.lead(name, design)}
        for name, design in [*both_designs, (NOISE, "paper"), (NOISE, "prospective")]
    ],
    """AUROC of the two bags of words and the paper's network, and their paired difference with its
    95% interval. The onset studies ask for 10 events, where the paper asks for 50. The last two
    rows are the audit's simulated patients, whose outcomes are pure chance.""",
)
claim = {
    design: where_it_holds({n: record.lead(n, design) for n in record.studies(design)})
    for design in ("paper", "prospective")
}
say(f"""In the papers' own designs the claim {claim["paper"]}. The median MEPS discharge has a
sentence of length {record.about["meps_median_words"]:g}, so a convolution has little to read
there.""")

# %% [markdown]
# ### Would another seed, or another score, agree?
#
# The next table takes the same leads apart. It gives the least and the greatest that any one seed
# found, and scores the same predictions in two other ways.


# %% tags=["remove-input"]
def least_lead(name, design, metric, better=min):
    leads = (
        record.estimates(name, design, metric, bag)["cnn"] for bag in BAGS_OF_WORDS
    )
    return better(leads)


show_table(
    [
        {
            "study": f"{name}, {design}",
            "AUROC, worst seed": seeds.low,
            "AUROC, best seed": seeds.high,
            "AUPRC": least_lead(name, design, "auprc"),
            "log loss": least_lead(name, design, "log_loss", max),
        }
        for name, design in both_designs
        for seeds in [least_lead(name, design, "auroc_range_of_seeds")]
    ],
    """The network minus whichever bag of words does better by that score. Less log loss is better,
    so in the last column a negative number favours the network.""",
)

# %% [markdown]
# ### Che's order of events, and tanh
#
# Che et al. also say that their network captures the order of events, and that tanh suits it better
# than other activations. If so, it should lose by reading shuffled records, or by using ReLU.

# %% tags=["remove-input"]
diseases = [name for name in record.studies("paper") if "readmission" not in name]
gains = {
    title: {name: record.lead(name, "paper", over=variant) for name in diseases}
    for title, variant in {"order": "cnn_shuffled", "tanh": "cnn_relu"}.items()
}
show_table(
    [
        {"study": name} | {f"gain from {part}": gains[part][name] for part in gains}
        for name in diseases
    ],
    "Paired differences in AUROC, in the paper design, with 95% intervals.",
)
say(f"""The claim that order helps {where_it_holds(gains["order"])}. The claim for tanh
{where_it_holds(gains["tanh"])}.""")

# %% [markdown]
# ### Many diseases
#
# Che's two diseases have few new cases here, so we add more, by a rule that was fixed before any
# was scored. We took the chronic conditions on a list of the US Department of Health and Human
# Services {cite:p}`goodman2013chronic`, and kept each that has enough new cases in the prospective
# design. Each seed has one split. {doc}`06_onset` draws the results, and {doc}`07_early_prediction`
# has the hold-offs.

# %% tags=["remove-input"]
at_once = at_holdoff("prospective", 0)
show_table(
    [
        {
            "first recorded": name.removeprefix("MEPS").strip(", "),
            "cases tested": record.size(name, at_once)[1],
        }
        | {
            MODEL_NAMES[model]: record.estimates(name, at_once)[model]
            for model in (*BAGS_OF_WORDS, "cnn")
        }
        for name in [*record.diseases(), MEAN_OF_DISEASES]
    ],
    f"""Prospective AUROC for each disease with at least {FEWEST_CASES} cases, of whom a seed tests
    about a fifth. The last row is of the {record.averaged} that have enough cases at every
    hold-off, and totals their cases.""",
)

# %% [markdown]
# ## Deepr+ and its rivals
#
# From here on every study is prospective. Deepr+ was designed after an exploration of all these
# years of MEPS, so none of them is a fresh test of it, and our choices may flatter it there.


# %% tags=["remove-input"]
def by_model(name):
    found = record.estimates(name)
    return {
        title: found[model] for model, title in MODEL_NAMES.items() if model in found
    }


names = record.studies()
for outcome, chosen in {
    "readmission": [name for name in names if name.endswith("readmission")],
    "onset in the year after a landmark": [
        n for n in names if not n.endswith("readmission")
    ],
}.items():
    show_figure(
        intervals(
            {name.removesuffix(" readmission"): by_model(name) for name in chosen},
            "AUROC",
        ),
        caption=f"Prospective AUROC for {outcome}, as the mean of five seeds.",
        alt=f"AUROC with intervals for seven models of {outcome}.",
    )
rivals = {"utilisation_lr": "logistic regression", "boosted_trees": "LightGBM"}
show_table(
    [
        {"study": name, "cases tested": record.size(name)[1]}
        | {
            f"minus {title}": record.lead(name, model="deepr_plus", over=rival)
            for rival, title in rivals.items()
        }
        for name in [*names, LATER_PANELS]
    ],
    "Deepr+ against two rivals with the same information, as paired differences in AUROC.",
)
say(f"""The last row learns from the panels
enrolled up to {1995 + LAST_EARLY_PANEL} and tests on those enrolled later. The later panels were
held out from training and tuning, so that row shows whether a model lasts, but we had seen them
before.""")

# %% [markdown]
# ### Can the risks be taken at their word?
#
# A calibration **slope** above 1 means that a model's risks lie too close together, and below 1
# that they are too extreme. An **intercept** above 0 means that they are too low overall. These are
# the models as they were fitted, before the calibration that a saved model gets.

# %% tags=["remove-input"]
for metric, ideal in {"slope": 1, "intercept": 0}.items():
    found = {name: record.estimates(name, metric=metric) for name in names}
    for chosen in (["bow_lr", "bow_binary", "cnn"], [*rivals, "deepr_plus"]):
        show_table(
            [
                {metric: name} | {MODEL_NAMES[m]: found[name][m] for m in chosen}
                for name in names
            ],
            f"The calibration {metric}, which should be {ideal}, with 95% intervals.",
        )

# %% [markdown]
# ### What carries Deepr+?
#
# This is the ablation of {doc}`12_beyond` again.

# %% tags=["remove-input"]
losses = record.estimates("MEPS readmission", "ablation")
show_figure(
    intervals(
        {
            "MEPS readmission": {
                f"without {part}": loss for part, loss in losses.items()
            }
        },
        "change in AUROC",
        reference={"MEPS readmission": ("Deepr+, whole", 0)},
    ),
    caption="What Deepr+ loses on MEPS without each part, as paired differences.",
    alt="The change in AUROC, with an interval, for each part taken away.",
)
say(f"""Deepr+ is almost wholly its counting path. Their log odds have a correlation of
{record.about["meps_likeness_to_counting"]:.3f}, and removing the convolutions changes AUROC by
{losses["the convolutions"]}.""")

# %% [markdown]
# ### Did it meet its goals?
#
# We set goals for Deepr+, as least leads in AUROC.

# %% tags=["remove-input"]
goals = [
    (LATER_PANELS, "boosted_trees", 0),
    (LATER_PANELS, "boosted_trees", 0.01),
    (LATER_PANELS, record.better_bag(LATER_PANELS), 0.05),
    ("MEPS readmission", record.better_bag("MEPS readmission"), 0.05),
    ("UCI readmission", "boosted_trees", -0.005),
]
show_table(
    [
        {
            "study": name,
            "Deepr+ minus": MODEL_NAMES[model],
            "goal": float(goal),
            "found": found,
            "met": "yes" if found.value >= goal else f"no, by {goal - found.value:.3f}",
        }
        for name, model, goal in goals
        for found in [record.estimates(name, minus=model)["deepr_plus"]]
    ],
    "Each goal is a least difference in AUROC, judged by the estimate and not by its interval.",
)

# %% [markdown]
# While designing it we also tried
# learning from extra prediction points at ordinary visits, words for ICD chapters, smooth
# interactions between the counts, other half-lives, other filter widths, a shorter memory for the
# convolutions, and training them on the counting path's errors. None gained enough to be kept.
#
# ## What we learned

# %% tags=["remove-input"]
say(f"""**The papers' claim,** that the network beats bag of words, {claim["paper"]}, in their own
designs. In the prospective design it {claim["prospective"]}.""")
for name in names:
    leads = {
        title: record.lead(name, model="deepr_plus", over=rival)
        for rival, title in rivals.items()
    }
    say(f"**{name}.** Given the same information, {standing('Deepr+', leads)}.")

# %% [markdown]
# These sets are not the papers'. A household's report is far thinner than a hospital's coding, and
# MEPS has few new cases of either disease. A claim that fails here could still hold on richer
# records, which is the reason to run the book on yours: {doc}`own_data` shows how.
#
# ## Exercises
#
# **1.** An interval narrows with the square root of the number of cases. About how many cases of
# heart failure would it take to measure the network's lead over bag of words to within 0.01?

# %% tags=["solution", "hide-cell"]
lead = record.lead("MEPS heart failure")
cases = record.size("MEPS heart failure")[1]
needed = cases * ((lead.high - lead.low) / 2 / 0.01) ** 2
say(f"About {round(needed, -2):,.0f}, where MEPS has {cases}.")

# %% [markdown]
# **2.** AUROC cares about the whole ranking, and AUPRC mostly about its top. Do they choose the
# same model in each study?


# %% tags=["solution", "hide-cell"]
def best(name, metric):
    found = record.estimates(name, metric=metric)
    return MODEL_NAMES[max(found, key=lambda model: found[model].value)]


show_table(
    {"study": name, "by AUROC": best(name, "auroc"), "by AUPRC": best(name, "auprc")}
    for name in record.studies()
)

# %% [markdown]
# **3.** Change the method: call a goal met only if the whole interval clears it. Which goals
# survive?

# %% tags=["solution", "hide-cell"]
show_table(
    {"study": name, "Deepr+ minus": MODEL_NAMES[model], "goal": float(goal)}
    | {"met": record.estimates(name, minus=model)["deepr_plus"].low >= goal}
    for name, model, goal in goals
)
