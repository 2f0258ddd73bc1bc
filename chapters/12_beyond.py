# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Beyond the papers: Deepr+
#
# Can the network do better if it knows about time?
#
# Both papers end by asking for that. Max-pooling keeps each filter's single best window, so it
# cannot tell one emergency visit from ten, nor last week's from last year's. You will see that
# blind spot, mend it, and test the result against strong rivals that are told just as much.

# %% tags=["parameters"]
from types import SimpleNamespace

data = None  # a folder of records; None simulates them
config = None  # a YAML file of settings
size = None  # small, default or paper
seed = None
backend = None  # fast or keras
network = SimpleNamespace()  # options of the network, such as network.filters
min_events = None  # fewest events in an onset input
labels = None  # a MEDS label table, for an outcome of your own
features = None  # further columns of the stay or the patient

# %% tags=["hide-input"] mystnb={"code_prompt_show": "Show the set-up", "code_prompt_hide": "Hide"}
import numpy as np
import polars as pl

from deeprlib import DeeprClassifier
from deeprlib.book.page import (
    in_words,
    listed,
    say,
    say_source,
    say_unsupported,
    show_figure,
    show_table,
    single_patients,
    standing,
)
from deeprlib.book.summary import keep_and_summarise
from deeprlib.experiments.ablation import ablate, changes, likeness_to_counting
from deeprlib.explain import ABSENT, Explainer
from deeprlib.plots import intervals
from deeprlib.sentences import care_timelines, word_counts
from deeprlib.study import (
    CARE_LR,
    MODEL_NAMES,
    PLUS,
    TREES,
    example_records,
    open_study,
    supported_tasks,
    task_names,
)

study = open_study("beyond")

# %% [markdown]
# ## The blind spot, by hand
#
# Take a Deepr with any weights at all. Once a word has filled the widest window, more of it adds no
# new window, so the patient vector cannot change.

# %%
five, fifty = ["visit"] * 5, ["visit"] * 50
deepr = DeeprClassifier(epochs=1, min_count=1).fit([five, fifty], [0, 1])
print("the same vector:", np.array_equal(*deepr.transform([five, fifty])))

# %% [markdown]
# ## A timeline of care
#
# Deepr+ reads a fuller sentence. Every stay and every visit opens with words for the kind of care.
# Each code gives its category, and then itself in full. Every word keeps its date. Here is how
# patient A's ends, at his last discharge.

# %%
example = example_records()
last = example.admissions.filter(patient_id="A").select(
    "patient_id", index_time="discharged"
)[-1]
timeline = care_timelines(example, last)
ago = timeline.now[0] - timeline.days[timeline.positions()]
show_table(pl.DataFrame({"word": timeline[0], "days ago": ago}).tail(10))

# %% [markdown]
# Age, sex and the time for which the patient has been observed come with it as facts of that day,
# where the records give them. So do any further columns that the `features` setting names.
#
# ## The counting path
#
# Beside the convolutions we add a second path, which counts. An occurrence from $d$ days ago counts
# $2^{-d/h}$, where $h$ is a **half-life**. Count A's unplanned stays with a half-life of 60 days.

# %%
unplanned = np.array(timeline[0]) == "stay:unplanned"
by_hand = (0.5 ** (ago[unplanned] / 60)).sum()
counted = word_counts(timeline, half_life=60)[
    0, timeline.lexicon.index("stay:unplanned")
]
assert np.isclose(by_hand, counted)
print(f"days ago: {ago[unplanned]}, count: {by_hand:.2f}")

# %% [markdown]
# The path counts each word $w$ three times over: today, lately, and always. It also notes whether
# the word ever occurred, and it does the same for each family of words, such as all visits. Every
# count $c$ gets a weight $u$, and the sum joins the convolutions' log odds:
#
# $$
# \text{log odds} = b + \sum_f v_f \, \bar z_f + \sum_{w,h} u_{w,h} \log(1 + c_{w,h})
# $$
#
# Here $\bar z_f$ is filter $f$'s pooled response, as in {doc}`04_network`. Three more things help.
#
# - Codes with like word2vec vectors share part of their weights, so a rare code borrows from its
#   neighbours. The path learns from the training patients how hard to penalise each sort of weight.
# - The convolutions are three small networks from different seeds, joined into one.
# - The two paths are trained apart. Their shares of the log odds start at fixed values, and move
#   only as far as the development patients justify. The bias is then set so that the mean risk
#   equals the rate of the outcome.
#
# All of this is `DeeprClassifier(seeds=3, half_lives=...)`, on the same fast layer. We designed it
# after exploring simulated patients and all the years of the MEPS survey that
# {doc}`13_public_data` uses, so results on either may flatter it.
#
# ## A fair contest
#
# More information would help any model. So logistic regression and LightGBM get the same timelines,
# the same counts and the same word vectors, and each has its own grid search. All are prospective.

# %%
tasks, reasons = supported_tasks(study, task_names(study))
say_unsupported(reasons, anything_left=bool(tasks))
results = {name: task.compare(task.contenders()) for name, task in tasks.items()}
study.report(*results.values())

# %% tags=["remove-input"]
say_source([task.records for task in tasks.values()], study.privacy)
if few := [name for name, one in tasks.items() if one.pooled]:
    say(
        f"There are few cases of {listed(few)}, so their scores are averaged over five folds."
    )
panels = {
    name.capitalize(): {
        MODEL_NAMES[key[0]]: result[key]["auroc"] for key in result.scores
    }
    for name, result in results.items()
}
show_figure(
    intervals(panels, "AUROC"),
    caption="""AUROC on the same prospective test patients. The first three models read the
    paper's sentence, and the last three the timeline of care.""",
    alt="AUROC with intervals for six models, for each task.",
)

# %% [markdown]
# Much of each interval is the luck of the test sample, which is common to all six models. The
# paired differences take it out.

# %% tags=["remove-input"]
show_table(
    [
        {"Deepr+ minus": MODEL_NAMES[model]}
        | {
            name: (result[PLUS] - result[key])["auroc"]
            for name, result in results.items()
            for key in result.scores
            if key[0] == model
        }
        for model, _ in reversed(next(iter(results.values())).scores)
        if model != PLUS[0]
    ],
    "Paired differences in AUROC, with 95% intervals. Above zero, Deepr+ is ahead.",
)
show_table(
    [
        {"task": name} | result.calibration(PLUS)._asdict()
        for name, result in results.items()
    ],
    """Calibration of Deepr+. A slope of 1 and an intercept of 0 mean that its risks can be taken
    at face value. A slope above 1 means that they lie too close together, and an intercept above 0
    that they are too low. A saved model is calibrated once more, below.""",
)

# %% [markdown]
# ## Which part does the work?
#
# An **ablation** takes one part away, trains again, and sees what is lost. We do it for the first
# task.

# %%
first = next(iter(tasks))
ablated = ablate(tasks[first])
losses = changes(ablated)

# %% tags=["remove-input"]
title = first.capitalize()
show_figure(
    intervals(
        {title: {f"without {part}": loss for part, loss in losses.items()}},
        "change in AUROC",
        reference={title: ("Deepr+, whole", 0)},
    ),
    caption="""What Deepr+ loses without each part, as paired differences. Parts can stand in for
    one another, so the losses do not add up.""",
    alt="The change in AUROC, with an interval, for each part taken away.",
)
say(f"""The log odds of Deepr+ have a correlation of {likeness_to_counting(ablated):.3f} with those
of its counting path alone. The nearer that is to 1, the less the convolutions add.""")

# %% [markdown]
# ## The model to keep
#
# For each task we save Deepr+ or the paper's network, whichever has the lower log loss on patients
# whom it did not learn from. The same patients calibrate it. If neither network's risks can be told
# from one risk for everyone, nothing is saved. The test patients have no say.

# %%
for name, result in results.items():
    keys = [key for key in result.tuned if key[0] in ("cnn", "deepr_plus")]
    keep_and_summarise(
        tasks[name], tasks[name].contenders(), *(result.tuned[key][0] for key in keys)
    )

# %% [markdown]
# The log odds of Deepr+ are still a plain sum, so they still split exactly, now among motifs and
# counted words. We check that for the test row with the highest risk.

# %%
task = tasks[first]
train, _, test = (task.timelines[rows] for rows in task.folds[0])
explainer = Explainer.around(results[first].tuned[PLUS][0].model, train)
odds = explainer.model.decision_function(test)
parts = explainer.contributions(test[[odds.argmax()]])
assert np.isclose(explainer.bias + parts["contribution"].sum(), odds.max(), atol=1e-3)

# %% tags=["remove-input"]
with single_patients(study.privacy, study.folder / "pages" / "highest_risk.html"):
    top = parts.filter(pl.col("words") != ABSENT).head(6)
    show_table(
        [{"reason": study.names.motif(w), "log odds": c} for _, w, c in top.rows()],
        f"What most raises one patient's risk of {task.outcome}, above the usual patient's.",
    )

# %% [markdown]
# ## What we learned
#
# These verdicts are computed from AUROC on this run's test patients.

# %% tags=["remove-input"]
for name, result in results.items():
    paper = next(key for key in result.scores if key[0] == "cnn")
    rivals = {
        "the paper's network": paper,
        "LightGBM": TREES,
        "logistic regression": CARE_LR,
    }
    leads = {
        rival: (result[PLUS] - result[key])["auroc"] for rival, key in rivals.items()
    }
    leads["the better bag of words"] = result.lead(PLUS)
    say(f"**{name.capitalize()}.** {standing('Deepr+', leads)}.")
if needed := [f"without {part}" for part, loss in losses.items() if loss.sign < 0]:
    say(f"**The parts.** For {first}, it is clearly worse {listed(needed, ', or ')}.")
else:
    say(f"**The parts.** For {first}, no one part is clearly needed.")

# %% [markdown]
# A lead over the paper's network or bag of words may be just a lead in information. Only LightGBM
# and logistic regression are told as much as Deepr+, so only they test the method.
# {doc}`13_public_data` repeats them on three public data sets.
#
# ## Exercises
#
# **1.** Two patients each had three emergency visits. One had them 1, 2 and 3 days ago, and the
# other 301, 302 and 303 days ago. Which half-lives tell them apart?

# %% tags=["solution", "hide-cell"]
days = {"recent": np.array([1, 2, 3]), "old": np.array([301, 302, 303])}
show_table(
    {"half-life": str(h)}
    | {who: float((0.5 ** (d / h)).sum()) for who, d in days.items()}
    for h in (0.1, 60, np.inf)
)
say("Only the middle one. The first has forgotten both, and the last forgets nothing.")

# %% [markdown]
# **2.** Change the method: give Deepr+ more half-lives. Does finer timing help?

# %% tags=["solution", "hide-cell"]
finer = task.contenders()[PLUS]
finer.estimator.set_params(half_lives=(0.1, 7, 30, 180, np.inf))
gain = (task.compare({PLUS: finer})[PLUS] - results[first][PLUS])["auroc"]
say(f"{in_words(gain, 'Deepr+ with five half-lives', 'Deepr+ with three')}.")

# %% [markdown]
# **3.** Average the risks of Deepr+ and LightGBM. If they knew different things, what would happen?

# %% tags=["solution", "hide-cell"]
result = results[first]
both = result.score((result.risks[PLUS] + result.risks[TREES]) / 2)
say(f"""If they did, the average would beat each. Here,
{in_words((both - result[PLUS])["auroc"], "the average", "Deepr+")}.""")
