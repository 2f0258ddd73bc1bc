# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Readmission
#
# Does Deepr predict readmission better than counting words does?
#
# The paper says yes, in its Table I {cite:p}`nguyen2017deepr`. In this chapter you will fit the two
# models yourself, see how easily a weak baseline flatters a network, and learn to tell a real gain
# from noise. Then we compute the whole of Table I twice: once on patients sampled as the paper
# describes, and once as a hospital would meet them.

# %% tags=["parameters"]
from types import SimpleNamespace

data = None  # a folder of records; without one, they are simulated
config = None  # a YAML file of settings
size = None  # small, default or paper
seed = None
backend = None  # fast or keras
network = SimpleNamespace()  # options of the network, such as network.filters
order = None  # shuffled or coded
readmission_days = None

# %% tags=["hide-input"] mystnb={"code_prompt_show": "Show the imports", "code_prompt_hide": "Hide"}
import numpy as np
import seaborn as sns
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score

from deeprlib import DeeprClassifier
from deeprlib.book.markup import beside
from deeprlib.book.page import (
    MADE_UP,
    how_it_fares,
    in_words,
    say,
    say_recorded,
    say_source,
    show_figure,
    show_table,
)
from deeprlib.book.summary import keep_and_summarise
from deeprlib.cohorts import readmission_cohort, require_enough
from deeprlib.evaluation import FEWEST_BINS, number, score
from deeprlib.experiments.deepr import table_one
from deeprlib.experiments.recorded import TABLE_ONE, Record, published, row_name
from deeprlib.plots import calibration_plot, cohort_flow, curves, new_figure
from deeprlib.study import Task, example_records, open_study

# %%
study = open_study("readmission")

# %% [markdown]
# ## Two ways to choose the patients
#
# A **design** is a rule for who is predicted, and when. In the **prospective design** we predict at
# the end of every {term}`episode`, as a hospital would. We leave out those who died in hospital,
# and those whom the records do not follow for long enough to see a readmission. The moment of the
# prediction is the `index_time`.

# %%
example, columns = example_records(), ["patient_id", "index_time", "label"]
show_table(readmission_cohort(example, "prospective").rows.select(columns), MADE_UP)

# %% [markdown]
# The **paper design** labels *patients*. A **case** is anyone who was ever readmitted, and each
# case gets one **control**, who never was. Each patient gives one discharge, drawn at random, but a
# case never gives their last.

# %%
sampled = readmission_cohort(example, "paper").rows
show_table(sampled.select(*columns, "readmitted"), MADE_UP)

# %% [markdown]
# This design uses hindsight. Patient A is a case whichever of his discharges is drawn, even one
# that no readmission followed. And D serves as a control, although we could not watch him for long.
# We keep these flaws so that our numbers can stand beside the paper's, but any claim about use must
# come from the prospective design.
#
# Here are both cohorts in this book's records.

# %%
tasks = {
    design: Task(study, "readmission", design) for design in ("paper", "prospective")
}
task, privacy = tasks["prospective"], study.privacy
say_source(task.records, privacy)
cohorts = {f"{design} design": one.cohort for design, one in tasks.items()}
died = privacy.count_rows(task.cohort.rows.filter("died_unreadmitted"))

# %% tags=["remove-input"]
show_figure(
    cohort_flow(cohorts, privacy),
    f"""Who is in each cohort. The outcome is {task.outcome} within {task.horizon_days} days.
    {" ".join(one for one in task.records.remarks if "planned" in one)}""",
)
if task.records.patients["death"].count():
    say(f"""A patient who dies before any readmission counts as a 0. The number of such rows is
    {died}.""")
else:
    say(
        """The records give no deaths, so a patient who died passes for one who stayed well."""
    )

# %% [markdown]
# ## One comparison, by hand
#
# We start in the prospective design. The network is the one from {doc}`04_network`, at the paper's
# size.

# %%
require_enough(task.cohort, task.folds)
train, dev, test = task.cohort.split
sentences, labels = task.sentences, task.cohort.labels

deepr = DeeprClassifier(l2=10, random_state=study.seed)
deepr.fit(sentences[train], labels[train], (sentences[dev], labels[dev]))
risks = {"Deepr": deepr.predict_proba(sentences[test])[:, 1]}

# %% [markdown]
# Its rival is {term}`bag of words`. scikit-learn's `CountVectorizer` turns each sentence into a row
# of counts, and `LogisticRegression` learns a weight for each word. The tempting thing is to take
# both as they come.

# %%
counter = CountVectorizer(analyzer=list)  # our sentences are lists of words already
counts = counter.fit(sentences[train]).transform(sentences)
regression = LogisticRegression(max_iter=300).fit(counts[train], labels[train])
risks["bag of words, as it comes"] = regression.predict_proba(counts[test])[:, 1]

# %% [markdown]
# But that gives the baseline less care than the network had, in two ways. First, raw counts let a
# code that was written twenty times weigh twenty times as much as one that was written once. A
# **binary** bag of words notes only whether each word occurs. Second, the regression has a penalty
# on its weights, which is set by `alpha`, and nobody has chosen it.
#
# We choose `alpha` by {term}`log loss` on the validation set. The paper chooses by accuracy, but
# accuracy cannot notice when a penalty has left everyone with nearly the same risk, and log loss
# can.

# %%
present, fits = counts.sign(), {}
for alpha in (300, 100, 30, 10, 3):
    fit = LogisticRegression(alpha=alpha, max_iter=300)
    fit.fit(present[train], labels[train])
    fits[fit] = log_loss(labels[dev], fit.predict_proba(present[dev]), labels=[0, 1])

best = min(fits, key=fits.get)
risks["bag of words, binary and tuned"] = best.predict_proba(present[test])[:, 1]
aurocs = {name: roc_auc_score(labels[test], found) for name, found in risks.items()}
show_table({"model": name, "test AUROC": value} for name, value in aurocs.items())

# %% tags=["remove-input"]
of_deepr, careless, careful = aurocs.values()
say(f"""Deepr's lead over the careless baseline is {number(of_deepr - careless, "+.3f")} in AUROC,
and its lead over the careful one is {number(of_deepr - careful, "+.3f")}. The network is the same
both times, so the gap between those two leads is all the baseline's doing.""")

# %% [markdown]
# From here on, to “beat bag of words” means to beat the better of two tuned ones: the paper's, on
# counts, and the binary one.
#
# ### Is the difference real?
#
# A test set is a sample, and another sample would give another score. The **bootstrap** imitates
# that. It draws as many test patients as there are, with replacement, scores the draw, and repeats.
# We draw whole *patients*, because one patient's rows tend to go the same way. If we score two
# models on the same draws, their shared luck cancels, and we get an interval for their **paired
# difference**.

# %%
patient = task.cohort.rows["patient_id"][test].rank("dense").to_numpy() - 1
patients, random = patient.max() + 1, np.random.default_rng(study.seed)
first, second = risks["Deepr"], risks["bag of words, binary and tuned"]

differences = []
for _ in range(200):
    copies = np.bincount(random.integers(patients, size=patients), minlength=patients)
    a, b = (
        roc_auc_score(labels[test], found, sample_weight=copies[patient])
        for found in (first, second)
    )
    differences.append(a - b)
low, high = np.nanpercentile(differences, [2.5, 97.5])

# %% [markdown]
# The middle 95% of those differences is the **95% interval**. If it holds zero, the data does not
# show which model is better. The library's `score` makes the same draws, and gives the same
# interval.

# %%
ids = task.cohort.rows["patient_id"][test]
a, b = (score(labels[test], found, ids, 200, study.seed) for found in (first, second))
difference = (a - b)["auroc"]
assert np.allclose([low, high], [difference.low, difference.high])

# %% tags=["remove-input"]
say(
    f"""In this first comparison, {in_words(difference, "Deepr", "the careful bag of words")}."""
)

# %% [markdown]
# ## Table I
#
# Table I tries each model on two kinds of sentence: “with time”, and “without time”, which has no
# {term}`gap words <gap word>`. Deepr starts either from random vectors (“rand init”) or from
# word2vec (“word2vec init”). We add the binary bag of words, and a network whose phrases are in
# their coded order, which the paper mentions but does not report.
#
# `task.compare` does for any models what we just did by hand. It tries each one's penalties, keeps
# the one with the lowest validation loss, and scores it on the test set with the bootstrap. If
# fewer than 50 validation patients have the outcome, it chooses by cross-validation instead, so
# that no choice rests on a handful of people. Its grids and its vocabulary differ a little from
# ours, so its scores will too.

# %%
results = {}
for design, one in tasks.items():
    models = table_one(one)
    models["cnn", "word2vec init / coded order"] = one.rewritten(
        order="coded"
    ).network()
    results[design] = one.compare(models)

paper, prospective = results.values()
study.report(paper, prospective)  # adds them to results/metrics.csv

# %% [markdown]
# Each model is named by a pair, such as `("cnn", "rand init / with time")`, where CNN stands for
# convolutional neural network. The paper reports **accuracy**, the share of rows that a model gets
# right if it says yes above a risk of one half.

# %% tags=["any-data"]
COUNTS, BINARY = ("bow_lr", "with time"), ("bow_binary", "with time")
DEEPR = ("cnn", "word2vec init / with time")
titles = {"cnn": "Deepr", "bow_lr": "Counts", "bow_binary": "Binary"}
theirs = {
    (m, variant): value for m, variant, value in published("deepr_table_1").rows()
}


def title(key):
    return f"{titles[key[0]]}, {key[1]}"


# %%
show_table(
    {
        "model": title(key),
        "accuracy, paper design": beside(paper[key]["accuracy"], theirs.get(key)),
        "AUROC, paper design": paper[key]["auroc"],
        "AUROC, prospective": prospective[key]["auroc"],
    }
    for key in paper.scores
)
in_paper = paper.lead(DEEPR, [COUNTS, BINARY], "accuracy")
in_use = prospective.lead(DEEPR, [COUNTS, BINARY], "auroc")

# %% tags=["remove-input"]
say(f"""“Counts” and “Binary” are the two bags of words, and brackets hold 95% intervals. The
published figures come from other patients, so compare the differences between rows and not their
level. In the paper, Deepr from word2vec leads bag of words by {theirs[DEEPR] - theirs[COUNTS]:.3f}
in accuracy. Here, in the same design, {in_words(in_paper, "Deepr", "the better bag of words")}. So
the paper's main claim {how_it_fares(in_paper)} on these patients.""")

# %% [markdown]
# The table gives no accuracy for the prospective design, because it would mislead. The paper design
# labels half of the rows 1. In real life far fewer are, so a model that never predicts
# one already gets most rows right.
#
# A comparison can also give its results as a tidy table, which seaborn can draw.

# %%
better = max(COUNTS, BINARY, key=lambda key: prospective[key]["auroc"])
gains = prospective.frame(minus=better).filter(metric="auroc")
rows = [
    title(key).replace(" / ", ",\n") for key in gains.select("model", "variant").rows()
]

figure, axis = new_figure(4)
axis.locator_params(axis="x", nbins=4)
sns.scatterplot(x=gains["value"].to_list(), y=rows, s=50, ax=axis)
axis.hlines(rows, gains["low"], gains["high"])
axis.axvline(0, color="grey", linestyle="--")
_ = axis.set_xlabel("gain in AUROC")

# %% tags=["remove-input"]
show_figure(
    figure,
    f"""Each model's AUROC minus that of the better bag of words, which is “{title(better)}”, in the
    prospective design. A model is clearly better only if its whole 95% interval lies to the right
    of the dashes.""",
)
say(
    f"""Used as a hospital would use it, {in_words(in_use, "Deepr", "the better bag of words")}."""
)

# %% [markdown]
# ### The paper's other claims
#
# The paper draws three more conclusions from Table I: gap words help bag of words, they do not help
# Deepr, and word2vec adds a little. Each is a difference between two rows.

# %%
changes = {
    "Gap words, in counts": (COUNTS, ("bow_lr", "without time")),
    "Gap words, in Deepr": (DEEPR, ("cnn", "word2vec init / without time")),
    "Word2vec, against a random start": (DEEPR, ("cnn", "rand init / with time")),
    "Coded order": (("cnn", "word2vec init / coded order"), DEEPR),
}
effects = {
    n: (prospective[a] - prospective[b])["auroc"] for n, (a, b) in changes.items()
}
in_accuracy = {n: (paper[a] - paper[b])["accuracy"] for n, (a, b) in changes.items()}
show_table(
    {
        "what is added": name,
        "gain in accuracy, paper design": beside(
            in_accuracy[name],
            theirs[a] - theirs[b] if a in theirs else None,
        ),
        "gain in AUROC, prospective": effects[name],
    }
    for name, (a, b) in changes.items()
)

# %% tags=["remove-input"]
does = {1: "clearly help", 0: "make no clear difference to", -1: "clearly harm"}
for design, found in {"paper": in_accuracy, "prospective": effects}.items():
    in_counts, in_deepr, from_word2vec, coded = (
        does[one.sign] for one in found.values()
    )
    say(f"""In the {design} design, gap words {in_counts} the bag of counts, and they {in_deepr}
    Deepr. Vectors from word2vec {from_word2vec} Deepr, and phrases in coded order {coded} it.""")
if in_accuracy["Gap words, in Deepr"].sign > 0:
    say("""So, in the paper's own design, its finding that gap words do not help Deepr does not hold
    here.""")

# %% [markdown]
# Each network was trained only once, and these intervals leave out the luck of training. With few
# patients, another seed can move a network's score by as much as any of these changes. So take a
# clear difference between two networks as a reason to run more seeds.
#
# ## From a ranking to a risk
#
# Suppose that a hospital flags every patient above some risk. **Recall** is the share of the
# readmissions that it catches, and **precision** is the share of the flagged patients who do come
# back. The **false-alarm rate** is the share of the other patients whom it flags by mistake.
# Lowering the threshold traces two curves. AUROC is the area under the curve of recall against the
# false-alarm rate, and **AUPRC** is the area under that of precision against recall.

# %%
shown = {"Counts": COUNTS, "Binary": BINARY, "Deepr": DEEPR}
fine = {name: prospective.bins(key) for name, key in shown.items()}
coarse = {name: prospective.bins(key, 10) for name, key in shown.items()}
auprc, (slope, intercept) = prospective[DEEPR]["auprc"], prospective.calibration(DEEPR)

# %% tags=["remove-input"]
if min(map(len, fine.values())) >= FEWEST_BINS:
    show_figure(
        curves(fine),
        """The two curves on the prospective test rows. Each point is a group of patients, so
        they are coarser than those whose areas we report.""",
    )
else:
    say("There are too few test patients to draw those curves from groups.")
say(f"""Deepr's AUPRC is {auprc}. Flagging at random would get the rate of readmission, which is
{privacy.rate_of(prospective.rows)}.""")

# %% [markdown]
# A model can rank well and still give wrong risks. It is **calibrated**
# {cite:p}`calster2019calibration` if, among the rows to which it gives a risk of one in five, one
# in five do come back. Two numbers sum that up. The **calibration slope** is the weight that a
# logistic regression of the outcome gives to the model's own {term}`log odds`. The **intercept** is
# what must be added to those log odds to make the mean risk right.

# %% tags=["remove-input"]
show_figure(
    calibration_plot(coarse, 3.6),
    "What happened, against what was predicted. A calibrated model follows the dashed line.",
)
say(f"""Deepr's calibration slope is {slope:.2f}. A slope of 1 is right. Less than 1 means that the
risks are too extreme, and more than 1 that they lie too close together. Its intercept is
{intercept:.2f}. An intercept of 0 is right, and less means that the risks are too high.""")

# %% [markdown]
# We correct the prospective network's slope and level on patients whom it did not learn from, and
# save it for `deepr score`. {doc}`12_beyond` replaces it if it finds a better model.

# %%
bags = prospective.on(np.arange(len(test)), [COUNTS, BINARY])
keep_and_summarise(task, bags, prospective.tuned[DEEPR][0])

# %% [markdown] tags=["any-data"]
# ## Table I in public data
#
# The book keeps the results of running this chapter on two sets of real patients.
# {doc}`13_public_data` describes them. Each figure is the mean of five runs with different random
# seeds.

# %% tags=["any-data"]
say_recorded(with_chile=True)
record, real = Record.read(), ["MEPS readmission", "Chile readmission"]
accuracy = {name: record.estimates(name, TABLE_ONE, "accuracy") for name in real}
show_table(
    {"accuracy, paper design": title(key), "published": theirs.get(key)}
    | {name.split()[0]: accuracy[name][row_name(key)] for name in real}
    for key in [*theirs, BINARY]
)
leads = {
    name: min(
        record.estimates(name, TABLE_ONE, "accuracy", row_name(bag))[row_name(DEEPR)]
        for bag in (COUNTS, BINARY)
    )
    for name in real
}

# %% tags=["any-data", "remove-input"]
for name, lead in leads.items():
    say(f"""**{name.split()[0]}.** In accuracy,
    {in_words(lead, "Deepr from word2vec", "the better bag of words")}. The paper's claim
    {how_it_fares(lead)}.""")
    if lead.high < theirs[DEEPR] - theirs[COUNTS]:
        say(
            "Any lead there is smaller than the published one, which lies above the interval."
        )

# %% [markdown] tags=["any-data"]
# ## What we learned
#
# - A network's lead depends on how well its baseline was made. Tune the baseline as carefully as
#   the network.
# - Compare two models by their paired difference, with an interval from resampling patients.
# - The two designs can give different scores for the same model, so a score means little without
#   its design.
#
# Our intervals on this run's patients cover the luck of the test sample, but not the luck of
# training, since each network was trained once. {doc}`11_audit` tries other seeds, and finds out
# why the designs differ. First, {doc}`06_onset` takes up the second paper.

# %% [markdown]
# ## Exercises
#
# **1.** What accuracy does a model that never predicts a readmission get in the prospective design?
# Compare it with Deepr's.

# %% tags=["solution", "hide-cell"]
print("never:", privacy.rate_of(prospective.rows, label=0))
print(f"Deepr: {prospective[DEEPR]['accuracy'].value:.0%}")

# When an outcome is rare, accuracy mostly measures how rare it is.

# %% [markdown]
# **2.** Use the length of the sentence as the risk, with no training at all. How well does it do in
# each design?

# %% tags=["solution", "hide-cell"]
for design, one in tasks.items():
    lengths = one.sentences.lengths[one.cohort.split.test]
    print(f"{design}: AUROC {results[design].score(lengths)['auroc']}")

# %% [markdown]
# **3.** Enter a model of your own. `compare` takes any scikit-learn estimator over sentences, or a
# function that turns one sentence into a few numbers. Does the number of distinct words, with the
# number of quick returns, come near Deepr?


# %% tags=["solution", "hide-cell"]
def two_numbers(words):
    return len(set(words)), words.count("0-1m")


mine = task.compare({"two numbers": two_numbers})["two numbers"]
print(f"AUROC minus Deepr's: {(mine - prospective[DEEPR])['auroc']}")
