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
# Two papers of 2017 said that it can. Deepr {cite:p}`nguyen2017deepr` predicts **readmission**: an
# unplanned return to hospital within six months. {cite:t}`che2017exploiting` predict the **onset**
# of heart failure and of diabetes, up to 180 days ahead. Each sets a small convolutional network
# against **bag of words**, a logistic regression on how often each medical code occurs. Both used
# private data. This book rebuilds both studies in the open, asks whether they hold up, and runs
# again on records of your own.
#
# ## The findings
#
# These come from public data, chiefly the real patients of the Medical Expenditure Panel Survey
# (MEPS), and are the same in every copy of the book. Each is the mean of five seeds, and its
# interval covers their spread. {doc}`13_public_data` has the detail.

# %% tags=["parameters", "remove-cell"]
data = None  # a folder of records; None simulates them
config = None  # a YAML file of settings
size = None  # small, default or paper
seed = None

# %% tags=["remove-input"]
from deeprlib.book.page import say, show_figure, standing, where_it_holds
from deeprlib.experiments.recorded import (
    MEAN_OF_DISEASES,
    NOISE,
    Record,
    at_holdoff,
    published,
)
from deeprlib.plots import findings
from deeprlib.study import MODEL_NAMES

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
    caption="""AUROC, or how well each model ranks MEPS patients, with 95% intervals: 0.5 is chance
    and 1 is perfect. The paper design samples patients as each paper did. The prospective design
    predicts when a hospital would have to. The binary bag of words notes only whether each code
    occurs. The last three models also see “care”: how many stays and visits a patient had, of what
    kind, and how long ago. Data: Agency for Healthcare Research and Quality.""",
    alt="AUROC for readmission, heart failure and diabetes, by model and by design.",
)


# %% tags=["remove-input"]
leads = {task.removeprefix("MEPS "): record.lead(task, "paper") for task in tasks}
each = "; ".join(f"{lead} for {task}" for task, lead in leads.items())
say(f"""**Do the networks beat a bag of words?** Both papers say so, against raw counts. We tuned
that baseline with care, added a binary one, and took the better of the two. On MEPS, in the papers'
own designs, the claim then {where_it_holds(leads)}. The network's lead in AUROC is {each}. When
Deepr predicts at every discharge, as a hospital would, its lead is {record.lead(tasks[0])}.""")

many = {d: record.lead(MEAN_OF_DISEASES, at_holdoff(d, 0)) for d in designs.values()}
say(f"""Two diseases are too few to judge by, so we also put Che's question to
{len(record.diseases())} chronic diseases. Over the {record.averaged} that have enough cases at
every hold-off, the network's mean lead is {many["paper"]} in his design,
and {many["prospective"]} in the prospective one.""")

words = record.about["meps_median_words"]
say(f"""**MEPS is a weak test of a convolution.** A convolution looks for codes that stand side by
side, and the median MEPS discharge has a sentence of {words:g} word{"s" * (words != 1)}. Richer
hospital records could give another answer, which is the reason to run this book on yours.""")

sampled, used = (record.estimates(NOISE, d)["cnn"].value for d in designs.values())
theirs = published("che_table_1").filter(disease="diabetes")["auroc"].max()
say(f"""**The way that patients are chosen can make a score out of nothing.** We simulated patients
whose readmissions are pure chance, so that an honest study must find an AUROC of 0.5. Deepr's
design gives its network {sampled:.2f} on them, and the prospective design gives {used:.2f}.
The audit chapter shows how. Published scores, such as the {theirs:.4f} that Che et al. report for
diabetes, should be read with that in mind.""")

rivals = {
    "the paper's network": "cnn",
    "logistic regression on care": "utilisation_lr",
    "LightGBM on care": "boosted_trees",
}
say(f"""**What to use depends on the task.** Our own network, Deepr+, adds a path that counts codes,
stays and visits, and is today almost wholly that path: their log odds have a correlation of
{record.about["meps_likeness_to_counting"]:.3f} for readmission. Its lead there over a logistic
regression with the same information is
{record.lead(tasks[0], model="deepr_plus", over="utilisation_lr")}. We designed it after exploring
these same patients, which may flatter it.""")
for task in tasks:
    found = {
        name: record.lead(task, model="deepr_plus", over=model)
        for name, model in rivals.items()
    } | {"the better bag of words": record.lead(task, model="deepr_plus")}
    say(f"""- For {task.removeprefix("MEPS ")}, with {record.size(task)[1]:,} cases,
    {standing("Deepr+", found)}.""")

# %% [markdown]
# ## How to read it
#
# | If you want to | start at |
# |---|---|
# | learn how the method works | {doc}`01_records`, and read on |
# | see the papers' tables again | {doc}`05_readmission` and {doc}`06_onset` |
# | know whether to believe them | {doc}`11_audit` |
# | run it on your own patients | {doc}`own_data` |
# | teach from it | {doc}`teaching` |
# | find a table of either paper | {doc}`paper_map` |
# | look up a word | {doc}`glossary` |
#
# The book assumes a little machine learning and no medicine. Every result in it is computed, except
# the papers' own, which are labelled as theirs. A note in each chapter says whose patients it
# describes. By default they are simulated, which shows that the code works and not that the
# medicine does. Nothing here is fit for clinical decisions.
