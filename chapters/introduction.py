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
# Two papers of 2017 said that it can. Deepr {cite:p}`nguyen2017deepr` predicts **readmission**,
# which is an unplanned return to hospital within six months. {cite:t}`che2017exploiting` predict
# the **onset** of heart failure and of diabetes, up to 180 days ahead. Each sets a small
# convolutional network against **bag of words**, a logistic regression on how often each medical
# code occurs. Both used private data. This book rebuilds both studies in the open, asks whether
# they hold up, and runs again on records of your own.

# %% tags=["parameters", "remove-cell"]
data = None  # a folder of records; without one, they are simulated
config = None  # a YAML file of settings
size = None  # small, default or paper
seed = None

# %% tags=["remove-input"]
from deeprlib.book.page import in_words, say, show_figure, standing, where_it_holds
from deeprlib.experiments.code_vectors import RecordedCodes
from deeprlib.experiments.recorded import (
    MEAN_OF_DISEASES,
    NOISE,
    PRETRAINING,
    Record,
    at_holdoff,
)
from deeprlib.plots import cluster_map, intervals

codes = RecordedCodes.read()
show_figure(
    cluster_map(codes.points, codes.chapters),
    """A map of real diagnoses, learned only from which ones occur in the same people. The colours
    and names were added afterwards. You will draw one like it in chapter 8. Data: the Medical
    Expenditure Panel Survey.""",
    wide=True,
)

# %% [markdown]
# ## The findings
#
# All but one of these come from real patients in public data, chiefly the Medical Expenditure Panel
# Survey (MEPS) of the US Agency for Healthcare Research and Quality, and one hospital in Chile.
# They are the same in every copy of the book, and {doc}`13_public_data` has most of the detail. The
# rest ends {doc}`06_onset`, {doc}`12_beyond` and {doc}`14_successors`.
#
# We score a model by its {term}`AUROC`, which is 0.5 for guessing and 1 for a perfect ranking of
# the patients. Each figure is the mean of five runs, with its 95% interval in brackets. The **paper
# design** chooses patients as each paper did, with hindsight. The **prospective design** predicts
# when a hospital would have to.

# %% tags=["remove-input"]
record, meps = Record.read(), "MEPS readmission"
tasks = [meps, "Chile readmission", "MEPS heart failure", "MEPS diabetes"]
leads = {
    f"{design} design": {
        " in ".join(t.split(" ", 1)[::-1]): record.lead(t, design) for t in tasks
    }
    | {
        f"the mean of {record.averaged} diseases": record.lead(
            MEAN_OF_DISEASES, at_holdoff(design, 0)
        )
    }
    for design in ("paper", "prospective")
}
show_figure(
    intervals(leads, "lead in AUROC", reference=dict.fromkeys(leads, ("no lead", 0))),
    """Each paper's network, minus a well-made bag of words. The network is clearly better only
    where the whole interval lies to the right of the dashes.""",
)
say(f"""**Do the networks beat a bag of words?** Both papers claim that they do. In the papers' own
designs, that claim {where_it_holds(leads["paper design"])}. In the prospective design, Deepr's lead
in MEPS is {record.lead(meps)}, and that of Che's network over many diseases is
{record.lead(MEAN_OF_DISEASES, at_holdoff("prospective", 0))}. MEPS is a weak test for readmission,
however. A convolution looks for codes that stand side by side, and the number of codes in the
typical input there is {record.about["median_words"][meps]:g}.""")

sampled, used = (
    record.estimates(NOISE, d)["cnn"].value for d in ("paper", "prospective")
)
say(f"""**The way that patients are chosen can give a good score where there is nothing to
predict.** We simulated patients whose readmissions are pure chance. Deepr's design gives its
network an AUROC of {sampled:.2f} on them, and the prospective design gives {used:.2f}.""")

found, chile = record.estimates(meps), record.estimates("Chile readmission")
say(f"""**What a model is told can matter more than which model it is.** For readmission in MEPS,
Deepr reads only hospital stays, and scores {found["cnn"].value:.3f}. A plain logistic regression
scores {found["utilisation_lr"].value:.3f} if it reads the whole record, which includes visits to
the doctor. Our own network, Deepr+, reads it too, and scores {found["deepr_plus"].value:.3f}. The
Chilean records hold no visits, and there the same three models score {chile["cnn"].value:.3f},
{chile["utilisation_lr"].value:.3f} and {chile["deepr_plus"].value:.3f}.""")

gain = record.lead(MEAN_OF_DISEASES, PRETRAINING, "deepr_plus", "utilisation_lr")
newer = {"a GRU": "gru", "RETAIN": "retain", "a small transformer": "transformer"}
newer = {
    name: record.lead(meps, "successors", "deepr_plus", m) for name, m in newer.items()
}
say(f"""**Newer methods add little at this size.** Deepr+ is first trained on everything else in the
records. Over {len(record.studies(PRETRAINING))} diseases,
{in_words(gain, "it", "that regression")}, but the regression catches up if it is given the same
head start. For readmission in MEPS, {standing("Deepr+", newer)}. We designed Deepr+ after exploring
MEPS, which may flatter it.""")

# %% [markdown]
# ## How to read it
#
# | If you want to | start at |
# |---|---|
# | learn how the method works | {doc}`01_records`, and read on |
# | build the network in Keras | {doc}`04_network` |
# | see the papers' tables again | {doc}`05_readmission` and {doc}`06_onset` |
# | know whether to believe them | {doc}`11_audit` |
# | meet the GRU, RETAIN and the transformer | {doc}`14_successors` |
# | run it on your own patients | {doc}`own_data` |
# | teach from it | {doc}`teaching` |
# | find a table of either paper | {doc}`paper_map` |
# | look up a word | {doc}`glossary` |
#
# The book assumes a little machine learning and no medicine. Every result in it is computed, except
# the papers' own, which are labelled as published. Coloured notes say whose patients the results
# describe, and an exercise that goes on from a chapter's own fits uses this run's records. When the
# book is given no records it simulates them, which shows that the code works and not that the
# medicine does. Nothing here is fit for clinical decisions.
