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
# This chapter runs the whole comparison on four public data sets. The results are recorded with the
# book, so they are the same whatever records the other chapters were run on. You will see which of
# the papers' claims survive, and whether Deepr+ is any better than a plain regression.

# %% tags=["parameters"]
from types import SimpleNamespace

data = None  # a folder of records; without one, they are simulated
config = None  # a YAML file of settings
size = None  # small, default or paper
seed = None
backend = None  # fast or keras
network = SimpleNamespace()  # options of the network, such as network.filters
public_data = None  # a folder of the public data sets; without one, the record is read

# %% tags=["hide-input"] mystnb={"code_prompt_show": "Show the imports", "code_prompt_hide": "Hide"}
from deeprlib.book.page import (
    how_it_fares,
    listed,
    say,
    show_figure,
    show_table,
    standing,
    where_it_holds,
)
from deeprlib.experiments.diseases import FEWEST_CASES
from deeprlib.experiments.public import LAST_EARLY_PANEL, compute_record
from deeprlib.experiments.public_data import PublicData
from deeprlib.experiments.recorded import (
    LATER_PANELS,
    MEAN_OF_DISEASES,
    NOISE,
    PRETRAINING,
    UNSEEN_YEARS,
    Record,
)
from deeprlib.plots import intervals
from deeprlib.study import BAGS_OF_WORDS, MODEL_NAMES, open_study

# %%
study = open_study("public_data")

# %% [markdown]
# ## The data
#
# - **MEPS** is the [Medical Expenditure Panel Survey](https://meps.ahrq.gov), from the US Agency
#   for Healthcare Research and Quality. Each year it enrols a new **panel** of households, who
#   report their care for two years. A stay has few codes, counts as unplanned if it began in the
#   emergency room, and is never marked as a transfer. We study readmission in 2005 to 2012, when
#   most stays have exact dates. We study onset in 2005 to 2015, in the panels whose files we have in
#   full, and there the outcome is that a disease is **first recorded**, at a visit or in an
#   interview. Our copy has no drugs, deaths or dates of leaving the survey.
# - **Chile** is one hospital's discharges in 2023, from the open file *Grupos Relacionados por el
#   Diagnóstico* of the national health fund, FONASA. It is the only set here whose stays are coded
#   as richly as Deepr's were, but it is small.
# - **UCI** is [Diabetes 130-US Hospitals](https://doi.org/10.24432/C5230J), by Clore, Cios, DeShazo
#   and Strack (2014), under CC BY 4.0, and described by {cite:t}`strack2014hba1c`. Its label is the
#   publisher's own, readmission within 30 days. It has no dates, so it has no gap words and no
#   pre-training. Its full timeline adds a word for each other fact of a stay, except race and
#   weight.
# - **DE-SynPUF** is synthetic, from the Centers for Medicare & Medicaid Services, who warn that it
#   supports little inference. It does not tell planned stays from unplanned ones, so any return
#   counts. We read it up to the end of 2009, after which its claims thin out.
#
# Given a folder of these data sets, the next cell computes everything again, which takes over an
# hour. {doc}`commands` shows how to fetch all but the Chilean one.

# %%
folder = study.settings.public_data
record = compute_record(PublicData(study, folder)) if folder else Record.read()
show_table(
    ({"data": name} | rows for name, rows in record.about["rows"].items()),
    "The rows of each set. UCI has its codes in the rows of its admissions.",
)

# %% [markdown]
# Every study is run from five seeds. A seed decides who is sampled, how the patients are split, and
# how training starts. For the papers' own tasks in MEPS and Chile, which have few cases, each seed
# tests everyone once, in five {term}`folds <fold>`. The other studies have one split for each seed.
# We report the mean, and its interval comes from drawing both the patients and the seeds again.
#
# ## The papers' main claim
#
# Both papers say that their network beats {term}`bag of words`. We test that in each paper's own
# design, and again in the prospective one. A ranking by the length of the record alone shows how
# much of a score needs no knowledge of which codes the record holds.

# %%
designs = ("paper", "prospective")
studies = [
    (name, d) for name in record.studies() for d in designs if name in record.studies(d)
]
columns = {
    "length": "length alone",
    "bow_lr": "counts",
    "bow_binary": "binary",
    "cnn": "network",
}
show_table(
    {"AUROC": f"{name}, {design}"}
    | {title: record.estimates(name, design)[m].value for m, title in columns.items()}
    | {"network minus the better bag": record.lead(name, design)}
    for name, design in [*studies, (NOISE, "paper"), (NOISE, "prospective")]
)
leads = {d: {name: record.lead(name, d) for name in record.studies(d)} for d in designs}
words = record.about["median_words"]

# %% tags=["remove-input"]
say(f"In the papers' own designs, the claim {where_it_holds(leads['paper'])}.")
say(f"In the prospective design, it {where_it_holds(leads['prospective'])}.")
say(f"""The last two rows are the simulated patients whose outcomes are pure chance, where only the
paper's design gives scores well above 0.5. DE-SynPUF's patients are not real either. Bear in mind
that the median sentence for readmission has length {words["MEPS readmission"]:g} in MEPS, so a
convolution has little to read there.""")

# %% [markdown]
# ### Would another seed, or another score, agree?
#
# The next table takes the same leads apart. It gives the least and the greatest lead that any one
# seed found. It also scores the same predictions by {term}`AUPRC` and by {term}`log loss`. Less log
# loss is better, so in the last column a negative number favours the network.


# %%
def over_both_bags(name, design, metric):
    return [record.estimates(name, design, metric, bag)["cnn"] for bag in BAGS_OF_WORDS]


ranges = {key: min(over_both_bags(*key, "auroc_range_of_seeds")) for key in studies}
show_table(
    {
        "the network's lead": ", ".join(key),
        "AUROC, worst seed": ranges[key].low,
        "AUROC, best seed": ranges[key].high,
        "AUPRC": min(over_both_bags(*key, "auprc")),
        "log loss": max(over_both_bags(*key, "log_loss")),
    }
    for key in studies
)
flips = sum(seeds.low < 0 < seeds.high for seeds in ranges.values())
by_loss = {
    " in the ".join(key) + " design": -max(over_both_bags(*key, "log_loss"))
    for key in studies
}
ahead, behind = (
    [key for key, one in by_loss.items() if one.sign == sign] for sign in (1, -1)
)

# %% tags=["remove-input"]
say(
    f"""In {flips} of these {len(ranges)} studies, the choice of seed decides which model wins."""
)
say(f"""By log loss, the network is clearly better for {listed(ahead) or "none of them"}. It is
clearly worse for {listed(behind) or "none of them"}.""")

# %% [markdown]
# ### Che's claims about order and tanh
#
# Che et al. also say that their network captures the order of events, and that tanh suits it best.
# If so, it should lose by reading shuffled records, or by using ReLU.

# %%
diseases = [name for name in record.studies("paper") if "readmission" not in name]
gains = {
    part: {name: record.lead(name, "paper", over=variant) for name in diseases}
    for part, variant in {"order": "cnn_shuffled", "tanh": "cnn_relu"}.items()
}
show_table(
    {"study": name}
    | {f"gain in AUROC from {part}": gains[part][name] for part in gains}
    for name in diseases
)

# %% tags=["remove-input"]
say(f"""The claim that order helps {where_it_holds(gains["order"])}. The claim for tanh
{where_it_holds(gains["tanh"])}.""")

# %% [markdown]
# ## Deepr+ and its rivals
#
# From here on every study is prospective. We had explored all these years of MEPS before we built
# Deepr+, so our choices may flatter it there.
#
# ### Readmission

# %%
names = record.studies()
readmissions = [name for name in names if name.endswith("readmission")]
shown = ["bow_binary", "cnn", "utilisation_lr", "boosted_trees", "deepr_plus"]
panels = {
    name: {MODEL_NAMES[model]: record.estimates(name)[model] for model in shown}
    for name in readmissions
}
rivals = {"utilisation_lr": "the regression", "boosted_trees": "LightGBM"}
with_bag = rivals | {"bow_binary": "the binary bag"}
over_rivals = {
    name: {
        title: record.lead(name, model="deepr_plus", over=m)
        for m, title in (rivals if name == LATER_PANELS else with_bag).items()
    }
    for name in [*readmissions, LATER_PANELS]
}

# %% tags=["remove-input"]
show_figure(
    intervals(panels, "AUROC"),
    "Prospective AUROC for readmission in each data set. DE-SynPUF is synthetic.",
)

# %%
show_table(
    {"study": name, "cases tested by a seed": record.size(name)[1]}
    | {f"Deepr+ minus {title}": lead for title, lead in found.items()}
    for name, found in over_rivals.items()
)

# %% tags=["remove-input"]
for name in over_rivals:
    say(f"For {name}, {standing('Deepr+', over_rivals[name])}.")
say(f"""The last row learns from the households that MEPS enrolled up to {1995 + LAST_EARLY_PANEL},
and tests on those that it enrolled later.""")

# %% [markdown]
# ### Many diseases
#
# Che's two diseases have few new cases in MEPS, so we add more, by a rule that we fixed before
# scoring any. We took the long-term conditions on a list of the US Department of Health and Human
# Services {cite:p}`goodman2013chronic`, and kept each that has enough new cases. {doc}`06_onset`
# has the paper's network on the same diseases.

# %%
show_table(
    {"AUROC": name.removeprefix("MEPS").strip(", ")}
    | {"cases tested": record.size(name, PRETRAINING)[1]}
    | {MODEL_NAMES[m]: record.estimates(name, PRETRAINING)[m].value for m in shown[2:]}
    for name in [*record.studies(PRETRAINING), MEAN_OF_DISEASES]
)
on_average = {
    title: record.lead(MEAN_OF_DISEASES, PRETRAINING, "deepr_plus", model)
    for model, title in rivals.items()
}

# %% tags=["remove-input"]
say(f"""Each added disease has at least {FEWEST_CASES} cases, of whom a seed tests about a fifth.
The counts are rounded means of the seeds. The last row totals the cases, and averages the scores.
On average, {standing("Deepr+", on_average)}. Its leads are
{listed(map(format, on_average.values()))}.""")

# %% [markdown]
# ### Can the risks be taken at their word?
#
# A {term}`calibration` slope above 1 means that a model's risks lie too close together, and one
# below 1 that they are too extreme. An intercept above 0 means that they are too low overall. These
# are the models as they were fitted, before the correction that a saved model gets.

# %%
for metric in ("slope", "intercept"):
    show_table(
        {metric: name}
        | {MODEL_NAMES[m]: record.estimates(name, metric=metric)[m] for m in shown[1:]}
        for name in names
    )
slopes, levels = (
    {name: record.estimates(name, metric=metric)["deepr_plus"] for name in names}
    for metric in ("slope", "intercept")
)
wrong_slope = [name for name, one in slopes.items() if not one.low <= 1 <= one.high]
wrong_level = [name for name, one in levels.items() if one.sign]

# %% tags=["remove-input"]
for part, wrong in {"slope": wrong_slope, "intercept": wrong_level}.items():
    verdict = f"clearly off for {listed(wrong)}" if wrong else "never clearly off"
    say(f"The {part} of Deepr+ is {verdict}.")

# %% [markdown]
# ### What carries Deepr+?
#
# This is the {term}`ablation` of {doc}`12_beyond`, on readmissions in the public data.

# %%
ablations = {
    name: record.estimates(name, "ablation") for name in record.studies("ablation")
}
panels = {
    name: {f"without {part}": loss for part, loss in losses.items()}
    for name, losses in ablations.items()
}
convolutions = {
    name: -losses["the convolutions"] for name, losses in ablations.items()
} | {
    "UCI readmission": record.lead(
        "UCI readmission", model="deepr_plus", over="counting_alone"
    )
}

# %% tags=["remove-input"]
show_figure(
    intervals(
        panels, "change in AUROC", reference=dict.fromkeys(panels, ("Deepr+, whole", 0))
    ),
    """What Deepr+ loses without each part. A part matters if its interval lies left of the
    dashes.""",
)
for name, losses in ablations.items():
    needed = listed((part for part, loss in losses.items() if loss.sign < 0), ", or ")
    verdict = (
        f"clearly worse without {needed}"
        if needed
        else "clearly in need of no one part"
    )
    say(f"For {name}, Deepr+ is {verdict}.")
added = listed(f"{gain:+.3f} for {name}" for name, gain in convolutions.items())
say(f"""The convolutions add {added}. The claim that they help {where_it_holds(convolutions)}.
The counting path alone does nearly as well, so we keep just one small network beside it.""")

# %% [markdown]
# ### Did it meet its goals?
#
# We set goals for Deepr+ before we pre-trained it. On the diseases it was to lead the better of the
# regression and LightGBM by 0.03 in AUROC. On readmission it was to trail them by no more than
# 0.005.

# %%
goals = [
    ("MEPS diseases", MEAN_OF_DISEASES, PRETRAINING, 0.03),
    ("MEPS diseases, 2013 to 2015", MEAN_OF_DISEASES, UNSEEN_YEARS, 0.03),
    *(
        (name, name, "prospective", -0.005)
        for name in readmissions
        if "SynPUF" not in name
    ),
]
reached = {
    title: (min(record.lead(name, design, "deepr_plus", m) for m in rivals), goal)
    for title, name, design, goal in goals
}
show_table(
    {"study": title, "goal": goal, "lead": lead, "met": lead.value >= goal}
    for title, (lead, goal) in reached.items()
)
missed = [title for title, (lead, goal) in reached.items() if lead.value < goal]
taught = record.lead(MEAN_OF_DISEASES, PRETRAINING, "deepr_plus", "deepr_plus_untaught")

# %% tags=["remove-input"]
say(f"""Deepr+ misses its goal for {listed(f"“{title}”" for title in missed) or "none of them"}.
The claim that pre-training helps with the diseases {how_it_fares(taught)}, with a gain of
{taught}.""")

# %% [markdown]
# We tried more than we kept. For pre-training we tried four times as many lessons, more and fewer
# outcomes, other horizons, other weights for rare outcomes and for patients with long records, and
# dropout. For UCI we tried letting the convolutions read fewer words, other filter widths, and
# weights for pairs of words. None gained enough to be kept.
#
# ## What we learned
#
# - On public data, a well-made bag of words is hard to beat with either paper's network.
# - For readmission in MEPS and UCI, giving a model the visits and other facts of care gains more
#   than any choice of model does. The Chilean records hold little besides the codes of stays, and
#   there it does not.
# - With few cases, the seed can decide the winner, so one run is not a result.
#
# These data sets are not the papers'. A household's report is far thinner than a hospital's coding,
# so a claim that fails here could still hold on richer records. That is the reason to run the book
# on yours, and {doc}`own_data` shows how. {doc}`14_successors` asks whether newer networks do
# better.
#
# ## Exercises
#
# **1.** An interval narrows with the square root of the number of cases. About how many cases of
# heart failure would it take to measure the network's lead over bag of words to within 0.01?

# %% tags=["solution", "hide-cell"]
lead, cases = record.lead("MEPS heart failure"), record.size("MEPS heart failure")[1]
needed = cases * ((lead.high - lead.low) / 2 / 0.01) ** 2
print(f"about {round(needed, -2):,.0f}, where MEPS has {cases}")

# %% [markdown]
# **2.** AUROC cares about the whole ranking, and AUPRC mostly about its top. Do they choose the
# same model in each study?


# %% tags=["solution", "hide-cell"]
def best(name, metric):
    return MODEL_NAMES[max(shown, key=record.estimates(name, metric=metric).get)]


show_table(
    {"study": name, "by AUROC": best(name, "auroc"), "by AUPRC": best(name, "auprc")}
    for name in names
)

# %% [markdown]
# **3.** Call a goal met only if the whole interval clears it. Which goals survive?

# %% tags=["solution", "hide-cell"]
show_table(
    {"study": title, "met": lead.low >= goal} for title, (lead, goal) in reached.items()
)
