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
# (MEPS), and are the same in every copy of the book. {doc}`13_public_data` has the detail.

# %% tags=["parameters", "remove-cell"]
data = None  # a folder of records; None simulates them
config = None  # a YAML file of settings
size = None  # small, default or paper
seed = None

# %% tags=["remove-input"]
from deeprlib.plots.findings import findings
from deeprlib.study.contenders import MODEL_NAMES
from deeprlib.study.page import listed, say, show_figure
from deeprlib.study.published import published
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
    caption="""AUROC, or how well each model ranks MEPS patients, with 95% intervals: 0.5 is chance
    and 1 is perfect. The paper design samples patients as each paper did. The prospective design
    predicts when a hospital would have to. The last three models also see the amount and kind of
    care. Data: Agency for Healthcare Research and Quality.""",
    alt="AUROC for readmission, heart failure and diabetes, by model and by design.",
)


# %% tags=["remove-input"]
def lead(task, model, other, design="prospective"):
    return record.estimates(task, design, minus=other)[model]


signs = {task[5:]: lead(task, "cnn", "bow_lr", "paper").sign for task in tasks}
verdicts = [
    f"{verdict} for {listed(named)}"
    for sign, verdict in {1: "holds", -1: "fails", 0: "is undecided"}.items()
    if (named := [task for task in signs if signs[task] == sign])
]
say(f"""**What reproduced.** Both papers say that their network beats bag of words. On MEPS, in
their own designs, that {" and ".join(verdicts)}.""")

sampled, used = (lead(tasks[0], "cnn", "bow_lr", d).value for d in designs.values())
theirs = published("che_table_1").filter(disease="diabetes")["auroc"].max()
synthetic = record.estimates("DE-SynPUF readmission", "paper")
say(f"""**What did not.** The size of the numbers depends on the design. Deepr's lead of
{sampled:.3f} in AUROC becomes {used:.3f} when it predicts at every discharge. On synthetic
insurance records the paper design gives it {synthetic["cnn"].value:.2f}, but gives
{synthetic["length"].value:.2f} to the length of the record alone. And where Che et al. report up to
{theirs:.4f} for diabetes, MEPS's thinner records give
{record.estimates(tasks[2], "paper")["cnn"].value:.2f}.""")

rivals = ("cnn", "boosted_trees", "utilisation_lr")
deepr, trees, _ = (lead(UNSEEN, "deepr_plus", model) for model in rivals)
say(f"""**What to use.** A model that sees the amount and kind of care, as the last three in the
figure do. For readmission in survey years that played no part in its design, our Deepr+ gains
{deepr} over Deepr, and {trees} over LightGBM. The information matters more than the model: over
all years, its gain on a logistic regression that sees the same is
{lead(tasks[0], "deepr_plus", rivals[2])}.""")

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
