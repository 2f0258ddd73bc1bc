# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # The Deepr book
#
# Can a network read a medical record as it would a sentence, and tell what happens next?
#
# Two papers of 2017 said that it can. Deepr {cite:p}`nguyen2017deepr` predicts unplanned
# readmission within six months. {cite:t}`che2017exploiting` predict heart failure and diabetes, up
# to 180 days ahead. Both used private data. This book rebuilds both studies in the open, asks
# whether they hold up, and runs again on records of your own.
#
# ## The findings
#
# These come from real patients in a public survey, MEPS, and are the same in every copy of the
# book. {doc}`13_public_data` has the detail.

# %% tags=["parameters", "remove-cell"]
data = None  # a folder of records; None simulates them
config = None  # a YAML file of settings
size = None  # small, default or paper
seed = None

# %% tags=["remove-input"]
from deeprlib.plots.findings import findings
from deeprlib.study.contenders import MODEL_NAMES
from deeprlib.study.page import in_words, say, show_figure
from deeprlib.study.recorded import UNSEEN, Record

record = Record.read()
tasks = ["MEPS readmission", "MEPS heart failure", "MEPS diabetes"]
designs = {"paper design": "paper", "prospective design": "prospective"}
panels = {
    task.removeprefix("MEPS ").capitalize(): {
        title: {name: found[m] for m, name in MODEL_NAMES.items() if m in found}
        for title, design in designs.items()
        for found in [record.estimates(task, design)]
    }
    for task in tasks
}
show_figure(
    findings(panels),
    caption="""How well each model ranks MEPS patients, with 95% intervals: 0.5 is chance and 1 is
    perfect. The paper design samples patients as each paper did. The prospective design predicts
    when a hospital would have to. Data: Agency for Healthcare Research and Quality.""",
    alt="AUROC for readmission, heart failure and diabetes, by model and by design.",
)


# %% tags=["remove-input"]
def lead(task, design, model, other):
    return record.estimates(task, design, minus=other)[model]


def where(sign, design):
    named = [t[5:] for t in tasks if lead(t, design, "cnn", "bow_lr").sign == sign]
    return " and ".join(named) or "no task"


say(f"""**What reproduced.** Both papers say that their network beats a bag of words. In their own
designs it is clearly ahead for {where(1, "paper")} and clearly behind for {where(-1, "paper")}.
We cannot tell for {where(0, "paper")}.""")
synthetic = {d: record.estimates("DE-SynPUF readmission", d) for d in designs.values()}
say(f"""**What a design can do.** On synthetic claims, Deepr scores
{synthetic["paper"]["cnn"].value:.2f} in its paper's design, where the length of the record alone
scores {synthetic["paper"]["length"].value:.2f}. Predicting at every discharge, it scores
{synthetic["prospective"]["cnn"].value:.2f}.""")
deepr, trees, regression = (
    in_words(lead(UNSEEN, "prospective", "deepr_plus", model), "Deepr+", name)
    for model, name in {
        "cnn": "Deepr",
        "boosted_trees": "LightGBM",
        "utilisation_lr": "a logistic regression",
    }.items()
)
say(f"""**What to use.** A model that sees how much care a patient had, and how lately. The papers'
networks do not, and our Deepr+ does. In AUROC for readmission, on survey years that played no part
in its design, {deepr}. The rivals here get the same information as Deepr+. {trees}. {regression}.""")

# %% [markdown]
# ## How to read it
#
# | If you want to | start at |
# |---|---|
# | learn how the method works | {doc}`01_records`, and read on |
# | see the papers' tables again | {doc}`05_readmission` and {doc}`06_onset` |
# | know whether to believe them | {doc}`11_audit` |
# | run it on your own patients | {doc}`own_data` |
# | teach from it | any chapter: each runs alone, and ends with exercises |
#
# Every number in the book is computed, except the papers' own, which are labelled as theirs. A note
# in each chapter says whose patients it describes. By default they are simulated, which shows that
# the code works and not that the medicine does. Nothing here is fit for clinical decisions.
