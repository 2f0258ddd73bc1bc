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
# The paper says yes, in its Table I {cite:p}`nguyen2017deepr`. Here we compute all six cells of
# that table, twice: once on patients sampled as the paper describes, and once as a hospital would
# meet them. You will see how to tell a real gain from noise, and how much the choice of patients
# matters.

# %% tags=["parameters"]
from types import SimpleNamespace

data = None  # a folder of records; None simulates them
config = None  # a YAML file of settings
size = None  # small, default or paper
seed = None
backend = None  # fast or keras
network = SimpleNamespace()  # options of the network, such as network.filters
order = None  # shuffled or coded
readmission_days = None

# %% tags=["hide-input"] mystnb={"code_prompt_show": "Show the set-up", "code_prompt_hide": "Hide"}
from deeprlib.book.page import (
    in_words,
    say,
    say_recorded,
    say_source,
    show_figure,
    show_table,
)
from deeprlib.book.summary import keep_and_summarise
from deeprlib.cohorts import readmission_cohort
from deeprlib.experiments.recorded import Record, published
from deeprlib.plots import cohort_flow, curves, intervals, learning_curves
from deeprlib.study import Task, example_records, open_study

study = open_study("readmission")

# %% [markdown]
# ## Two designs
#
# A **design** is a rule for who is predicted, and when. In the **prospective design** we predict at
# every discharge that has **follow-up** for the whole horizon, which is time in which a return
# would have been seen. The horizon is `readmission_days`, by default the paper's six months. The
# moment of prediction is the `index_time`. Nothing about the future decides who is in.

# %%
example = example_records()
columns = ["patient_id", "index_time", "label"]
show_table(readmission_cohort(example, "prospective").rows.select(columns))

# %% [markdown]
# The **paper design** labels *patients*. A **case** is anyone who was ever readmitted, and gets one
# **control** who never was. Each contributes one random discharge, but never a case's last.

# %%
show_table(readmission_cohort(example, "paper").rows.select(*columns, "readmitted"))

# %% [markdown]
# Patient A is a case whichever discharge is drawn, even one that no readmission followed. And D
# serves as a control, although we could not watch him for long. We keep these flaws so that our
# numbers can stand beside the paper's. Any claim about use must come from the prospective design.

# %%
tasks = {
    design: Task(study, "readmission", design) for design in ("paper", "prospective")
}
cohorts = {f"{design} design": task.cohort for design, task in tasks.items()}
records = tasks["paper"].records
say_source(records, study.privacy)

# %% tags=["remove-input"]
show_figure(
    cohort_flow(cohorts, study.privacy),
    caption=f"""Who is in each cohort. The outcome is {records.outcome} within
    {study.settings.readmission_days} days. No patient is in two splits.""",
    alt="Flow diagrams from all patients or episodes, past each exclusion, to the three splits.",
)
died = tasks["prospective"].cohort.rows.filter("died_unreadmitted")
deaths = (
    "The records give no deaths, so a patient who died passes for one who stayed well."
)
if records.patients["death"].count():
    deaths = f"""A discharge followed by death with no readmission counts as a 0; the number of
    those is {study.privacy.count_rows(died)}."""
say(f"The end of observation is {records.end_rule}. {deaths}")

# %% [markdown]
# ## The models
#
# Table I crosses three models with two kinds of sentence. The baseline is bag of words. Deepr
# starts either from random vectors (“rand init”) or from word2vec (“word2vec init”). "Without time"
# deletes the gap words. We add a network for the case that the paper mentions but does not
# report, with each phrase in its coded order.
#
# The paper's bag of words uses raw counts, so a code that was written twenty times weighs twenty
# times as much as one written once. That makes an easy baseline to beat. We therefore add a
# **binary** bag of words, which notes only whether each word occurs. In this book, to “beat bag of
# words” is to beat the better of the two.

# %%
BOW, BINARY = ("bow_lr", "with time"), ("bow_binary", "with time")
DEEPR = ("cnn", "word2vec init / with time")


def table_one(task):
    candidates = {}
    for time, written in {
        "without time": task.rewritten(gaps=False),
        "with time": task,
    }.items():
        candidates |= written.bags_of_words()
        candidates["cnn", f"rand init / {time}"] = written.network(start=False)
        candidates["cnn", f"word2vec init / {time}"] = written.network()
    candidates["cnn", "word2vec init / coded order"] = task.rewritten(
        order="coded"
    ).network()
    return task.compare(candidates)


# %% [markdown]
# Every model tries several strengths of penalty, and keeps the one with the lowest **log loss** on
# the development patients. Each network's number of epochs is chosen in the same way. Log loss is
# the mean of minus the log of the chance that the model gave to what really happened. The paper
# tunes for accuracy, but neither accuracy nor a ranking can notice that a heavy penalty has left
# everyone with nearly the same risk, and log loss can.
#
# A choice should not rest on a handful of patients. If fewer than 50 development patients have the
# outcome, we choose by cross-validation among all who are not being tested, and then fit the winner
# on all of them. Either way the test patients are scored once, afterwards.

# %%
results = {design: table_one(task) for design, task in tasks.items()}
paper, prospective = results.values()
study.report(paper, prospective)

# %% tags=["remove-input"]
show_table(
    [
        {
            "model": name,
            "penalty": ", ".join(
                f"{k.split('__')[-1]} = {v:g}" for k, v in point.items()
            ),
            "log loss": f"{value:.4f}",
            "chosen": "✓" if point == prospective.tuned[key][0].parameters else "",
        }
        for name, key in {"counts": BOW, "binary": BINARY, "Deepr": DEEPR}.items()
        for point, value in prospective.tuned[key][0].tried
    ],
    """The grid search for the two bags of words and for Deepr, in the prospective design.
    Less log loss is better. A small C or a large l2
    is a strong penalty.""",
)
show_figure(
    learning_curves(
        {f"{d} design": r.tuned[DEEPR][0].history for d, r in results.items()}
    ),
    caption="""Learning curves of Deepr, from word2vec and with time. Where training loss falls and
    development loss does not, the network is memorising. Training loss includes dropout.""",
    alt="Training and development log loss by epoch, in each design.",
)

# %% [markdown]
# ## Table I
#
# A test set is a sample, so every score needs an interval. We draw test *patients* with
# replacement, since one patient's discharges are not independent. Scoring two models on the same
# draws gives an interval for their **paired difference**, which is usually far tighter than
# either score's own.

# %%
for baseline in (BOW, BINARY):
    gain = paper[DEEPR] - paper[baseline]
    print(f"Deepr minus {baseline[0]}: {gain['accuracy']:+.3f}")

# %% [markdown]
# A comparison also gives all its results as one tidy frame, which Polars can filter and seaborn can
# plot. Here is each network's AUROC minus that of the binary bag of words.

# %%
show_table(paper.frame(minus=BINARY).filter(model="cnn", metric="auroc"))

# %% tags=["remove-input"]
theirs = {
    (model, variant): value
    for model, variant, value in published("deepr_table_1").rows()
}
titles = {"cnn": "Deepr", "bow_lr": "Counts", "bow_binary": "Binary"}
names = {key: f"{titles[key[0]]}, {key[1]}" for key in paper.scores}


def over_baseline(result, key, metric):
    """A network's lead over the better bag of words on the same kind of sentence."""
    time = "without time" if key[1].endswith("without time") else "with time"
    bags = [("bow_lr", time), ("bow_binary", time)]
    return None if key in bags else result.lead(key, bags, metric)


show_table(
    [
        {
            "model": name,
            "published accuracy": theirs.get(key),
            "accuracy here": paper[key]["accuracy"],
            "minus bag of words": over_baseline(paper, key, "accuracy"),
        }
        for key, name in names.items()
    ],
    """Table I in the paper design, with 95% intervals. “Counts” and “Binary” are the two bags of
    words, and the last column uses the better one. The published figures come from other patients,
    so compare the differences between rows, not the levels.""",
)
say(f"""In the paper, Deepr from word2vec leads bag of words by
{theirs[DEEPR] - theirs[BOW]:.3f} in accuracy, both with time. Here,
{in_words(over_baseline(paper, DEEPR, "accuracy"), "Deepr", "the better bag of words")}.""")

# %% [markdown]
# ## As a hospital would use it
#
# The **prevalence** is the share of rows with the outcome. The paper design makes it one half. At
# its natural level accuracy is nearly useless: when few are readmitted, "nobody" scores well. So we
# turn to **AUROC**, the chance that a readmitted discharge is ranked above one that is not, and
# **AUPRC**, the average precision among those flagged.
#
# On simulated patients we can also score the true risk. It uses facts that no record holds, so no
# model should expect to reach it.

# %%
bound = {}
if (truth := tasks["prospective"].true_risks(prospective.rows)) is not None:
    bound["prospective design"] = (
        "true risk: the upper bound",
        prospective.score(truth)["auroc"].value,
    )

# %% tags=["remove-input"]
show_table(
    [
        {
            "model": name,
            "AUROC": prospective[key]["auroc"],
            "minus bag of words": over_baseline(prospective, key, "auroc"),
            "AUPRC": prospective[key]["auprc"],
        }
        for key, name in names.items()
    ],
    "The same models in the prospective design, with 95% intervals.",
)
panels = {
    f"{design} design": {name: result[key]["auroc"] for key, name in names.items()}
    for design, result in results.items()
}
show_figure(
    intervals(panels, "AUROC", reference=bound),
    caption="""AUROC of every model in both designs. Compare how far
    the design moves the score, and how far the model does.""",
    alt="AUROC with intervals for every model, in the paper and the prospective design.",
)

# %% [markdown]
# A ranking is not yet a risk. The third panel below checks **calibration**
# {cite:p}`calster2019calibration`: whether, of the discharges given a risk of one in five, one in
# five do come back.

# %% tags=["remove-input"]
shown = {"Counts": BOW, "Binary": BINARY, "Deepr": DEEPR}
show_figure(
    curves(
        {name: prospective.bins(key) for name, key in shown.items()},
        {name: prospective.bins(key, 10) for name, key in shown.items()},
    ),
    caption="""Prospective test discharges, for the two bags of words and for Deepr from word2vec,
    all with time. Each point is a bin of patients. Dashed lines are chance in the first two panels
    and perfect calibration in the third.""",
    alt="ROC, precision-recall and calibration curves for bag of words and Deepr.",
)

# %% [markdown]
# Only a prospective model is fit to score new patients. We calibrate this one on patients whom it
# did not learn from, and save it for `deepr score`, unless its risks cannot be told from one risk
# for everyone. {doc}`12_beyond` replaces it if it finds a better network.

# %%
task = tasks["prospective"]
keep_and_summarise(task, task.bags_of_words(), prospective.tuned[DEEPR][0])

# %% [markdown]
# ## The same models on real patients
#
# Here are the rows of Table I that read sentences with time, from a survey of households in the
# United States. {doc}`13_public_data` describes it.

# %% tags=["remove-input"]
say_recorded()
record, meps = Record.read(), "MEPS readmission"
show_table(
    [
        {
            "model": title,
            "published accuracy": theirs.get(key),
            "accuracy, paper design": record.estimates(meps, "paper", "accuracy")[
                key[0]
            ],
            "AUROC, prospective design": record.estimates(meps)[key[0]],
        }
        for title, key in shown.items()
    ],
    "Readmission within 180 days in MEPS, 2005 to 2012, with 95% intervals.",
)
say(f"""In the paper design,
{in_words(record.lead(meps, "paper"), "Deepr", "the better bag of words")} in AUROC. In the
prospective design, {in_words(record.lead(meps), "it", "that bag")}.""")

# %% [markdown]
# ## What we learned
#
# The paper draws four conclusions from Table I: Deepr beats bag of words, gap words help bag of
# words, they do not help Deepr, and word2vec adds little. Each is a paired difference, on this
# run's own patients.

# %% tags=["remove-input"]
changes = {
    "Deepr in place of counts": (DEEPR, BOW),
    "Deepr in place of the binary bag": (DEEPR, BINARY),
    "Gap words in counts": (BOW, ("bow_lr", "without time")),
    "Gap words in the binary bag": (BINARY, ("bow_binary", "without time")),
    "Gap words in Deepr": (DEEPR, ("cnn", "word2vec init / without time")),
    "Word2vec in place of a random start": (DEEPR, ("cnn", "rand init / with time")),
    f"Coded order in place of {study.settings.order}": (
        ("cnn", "word2vec init / coded order"),
        DEEPR,
    ),
}
effects = {
    name: (prospective[a] - prospective[b])["auroc"] for name, (a, b) in changes.items()
}
show_table(
    [
        {
            "change": name,
            "accuracy, published": theirs[a] - theirs[b]
            if {a, b} <= set(theirs)
            else None,
            "accuracy, paper design": (paper[a] - paper[b])["accuracy"],
            "AUROC, prospective design": effects[name],
            "verdict": {1: "helps", 0: "cannot tell", -1: "harms"}[effects[name].sign],
        }
        for name, (a, b) in changes.items()
    ],
    "What each change gains, with 95% intervals. The verdict is from the prospective design.",
)
lead = in_words(
    over_baseline(prospective, DEEPR, "auroc"), "Deepr", "the better bag of words"
)
say(f"As a hospital would use it, {lead} in AUROC.")

# %% [markdown]
# The intervals cover the luck of the test sample, but not the luck of training: each network was
# trained from one seed. They are not widened for the number of comparisons either.
#
# {doc}`11_audit` tries other seeds, and finds out why the designs differ. First, {doc}`06_onset`
# takes up the second paper.
#
# ## Exercises
#
# **1.** What accuracy does "nobody is readmitted" get in the prospective design? Compare Deepr's.

# %% tags=["solution", "hide-cell"]
say(f"""It gets {study.privacy.rate_of(prospective.rows, label=0)}, against
{prospective[DEEPR]["accuracy"].value:.1%} for Deepr. Accuracy at a threshold of one half mostly
measures prevalence.""")

# %% [markdown]
# **2.** Use the length of the sentence as the risk, with no training at all. How well does it do
# in each design?

# %% tags=["solution", "hide-cell"]
for design, task in tasks.items():
    lengths = task.sentences.lengths[task.cohort.split.test]
    say(f"AUROC in the {design} design: {results[design].score(lengths)['auroc']}.")

# %% [markdown]
# **3.** Change the method: let Deepr read only the last 10 words. What does it lose?

# %% tags=["solution", "hide-cell"]
task = tasks["prospective"]
short = task.compare({"forgetful": task.network(max_words=10)})["forgetful"]
say(
    f"{in_words((short - prospective[DEEPR])['auroc'], 'Reading 10 words', 'reading 100')}."
)

# %% [markdown]
# **4.** Enter a model of your own. `compare` takes any scikit-learn estimator over sentences, or a
# function that turns one sentence into a few numbers. Does the number of distinct words, with the
# number of quick returns, come near Deepr? Plot the answer with seaborn.

# %% tags=["solution", "hide-cell"]
import seaborn.objects as so
from matplotlib.figure import Figure


def two_numbers(words):
    return len(set(words)), words.count("0-1m")


mine = task.compare({"two numbers": two_numbers, "Deepr": task.network()})
figure = Figure((6, 1.8), layout="constrained")
plot = so.Plot(
    mine.frame().filter(metric="auroc").to_dict(as_series=False), "value", "model"
)
plot.add(so.Dot()).add(so.Range(), xmin="low", xmax="high").label(x="AUROC").on(
    figure
).plot()
show_figure(
    figure,
    "A home-made model beside Deepr.",
    alt="AUROC of two models, with intervals.",
)
