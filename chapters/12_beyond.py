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
# Can the network do better if it knows about time, and learns from more than its labels?
#
# Max-pooling keeps only each filter's best window. So it cannot tell five emergency visits from
# fifty, nor last week's from last year's. And a study with 80 cases can teach a network very
# little. In this chapter we mend both. We add a part that counts, and we first train that part on
# everything else that happens in the records. We call the result **Deepr+**, and test it against
# strong rivals that read the same records.

# %% tags=["parameters"]
from types import SimpleNamespace

data = None  # a folder of records; without one, they are simulated
config = None  # a YAML file of settings
size = None  # small, default or paper
seed = None
backend = None  # fast or keras
network = SimpleNamespace()  # options of the network, such as network.filters
min_events = None  # fewest events in an onset input
labels = None  # a MEDS label table, for an outcome of your own
features = None  # further columns of the stay or the patient

# %% tags=["hide-input"] mystnb={"code_prompt_show": "Show the imports", "code_prompt_hide": "Hide"}
import numpy as np
import polars as pl

from deeprlib import DeeprClassifier
from deeprlib.book.page import (
    MADE_UP,
    in_words,
    listed,
    say,
    say_recorded,
    say_source,
    say_unsupported,
    show_figure,
    show_table,
    single_patients,
    standing,
)
from deeprlib.book.summary import keep_and_summarise
from deeprlib.cohorts import TARGETS
from deeprlib.experiments.ablation import ablate, changes
from deeprlib.experiments.recorded import (
    MEAN_OF_DISEASES,
    PRETRAINING,
    UNSEEN_YEARS,
    Record,
)
from deeprlib.explain import Explainer
from deeprlib.plots import contribution_steps, intervals
from deeprlib.sentences import care_timelines, lessons_from, word_counts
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

# %%
study = open_study("beyond")

# %% [markdown]
# ## The blind spot
#
# Take a Deepr with any weights at all. Once a word has filled the widest window, more of that word
# adds no new window, so the {term}`patient vector` cannot change.

# %%
five, fifty = ["visit"] * 5, ["visit"] * 50
deepr = DeeprClassifier(epochs=1, min_count=1).fit([five, fifty], [0, 1])
print("the same vector:", np.array_equal(*deepr.transform([five, fifty])))

# %% [markdown]
# ## The full timeline
#
# Deepr+ reads a fuller sentence, which we call the **full timeline**. It has every stay and every
# visit, and each opens with words that say what kind of care it was. Each code appears as its
# {term}`category` and then in full. And every word keeps its date. Here is how the made-up patient
# A's timeline ends, at his last discharge.

# %%
example = example_records()
stays = example.admissions.filter(patient_id="A")
timeline = care_timelines(
    example, stays.select("patient_id", index_time="discharged")[-1]
)
days_ago = timeline.now[0] - timeline.days[timeline.positions()]
show_table(pl.DataFrame({"word": timeline[0], "days ago": days_ago}).tail(12), MADE_UP)

# %% [markdown]
# The patient's age and sex come with it if they are known, and so does the length of time for which
# they have been observed, and any column that the `features` setting names.
#
# ## Counts that fade
#
# Beside the convolutions we add a **counting path**. It counts each word, but lets the past fade:
# an occurrence from $d$ days ago counts $2^{-d/h}$, where $h$ is the **half-life**. Let us count
# A's unplanned stays with a half-life of 60 days.

# %%
unplanned = np.array(timeline[0]) == "stay:unplanned"
by_hand = (0.5 ** (days_ago[unplanned] / 60)).sum()

counted = word_counts(timeline, half_life=60)
assert np.isclose(by_hand, counted[0, timeline.lexicon.index("stay:unplanned")])
print(f"days ago: {days_ago[unplanned]}, count: {by_hand:.2f}")

# %% [markdown]
# Today's stay counts in full, and the two old ones hardly at all. The path counts each word $w$
# with three half-lives $h$, which amount to “today”, “lately” and “ever”, and it also notes whether
# the word occurs at all. Every count $c$ gets a weight $u$, and the sum is added to what the
# filters $f$ contribute:
#
# $$\text{log odds} = b + \sum_f v_f \, \bar z_f + \sum_{w,h} u_{w,h} \log(1 + c_{w,h}).$$
#
# The counting path is thus a logistic regression, with one refinement. A code's weight $u$ is the
# sum of a weight of its own and a linear function of its word2vec vector, so a rare code gets about
# the weight of the codes that resemble it. The filters and the counting path are trained
# separately. We then multiply each one's log odds by a share that the validation set helps to
# choose, and add them. The shares are part of $v$ and $u$ above.
#
# ## Pre-training
#
# The counting path has thousands of weights, and a study of one disease may have only a hundred
# cases. But the same records hold far more to learn from, because every visit is followed by
# *something*. Learning from that first, before the task itself, is called **pre-training**.
#
# We take one day of care from every two months of each training patient's record, and call it a
# **lesson**. For each lesson we note how many days passed until each of about two hundred outcomes:
# a stay, an emergency visit, and the first diagnosis of each common disease. Here are some of
# patient A's.

# %%
lessons = lessons_from(example, pl.Series("patient_id", ["A"]), TARGETS)
waits = dict(zip(lessons.horizons, lessons.waits.T, strict=True))


def told(wait):
    return (
        "had it already"
        if wait == 0
        else f"{wait} days"
        if wait <= 365
        else "none seen"
    )


show_table(
    (
        {"lesson": day.date()}
        | {name: told(waits[name][row]) for name in ("unplanned stay", "diabetes")}
        for row, day in enumerate(lessons.rows["index_time"])
    ),
    MADE_UP,
)

# %% [markdown]
# One model then learns the daily rate $r$ of every outcome from the counts. If a patient was at
# risk for $t$ days, and $y$ says whether the outcome came in that time, its loss is
#
# $$t \, r - y \log r .$$
#
# This **time-to-event loss** needs no fixed horizon, so a patient who was watched for only a month
# still teaches that month's worth. The model first squeezes a patient's thousands of counts into 32
# numbers, each a weighted sum, and then predicts every rate from those 32. The common outcomes
# teach it which sums are useful, and a rare disease has only to learn how to combine them. The
# model stays linear, so its predictions can still be explained exactly.
#
# Deepr+ then starts from the pre-trained forecast of its own outcome, and learns only a correction,
# with a penalty that pulls it back towards that start. It also gets eight more inputs, the
# principal components of all the forecasts, which act as general scores of ill health. Those help
# even with an outcome that pre-training never met, such as one that you bring in the `labels`
# setting.
#
# Two precautions keep this honest. Pre-training reads only training patients. And it is run four
# times, each time without a quarter of them, so that every patient's forecast comes from a run that
# never saw their future. Otherwise the forecasts would look better in training than they are.
#
# ## A fair contest
#
# More information would help any model. So a logistic regression and LightGBM get the same
# timelines, the same counts and the same word vectors, and each is tuned. Only Deepr+ is
# pre-trained here, and the last section gives the rivals that too.

# %%
tasks, reasons = supported_tasks(study, task_names(study))
say_unsupported(reasons, anything_left=bool(tasks))
say_source([task.records for task in tasks.values()], study.privacy)

results = {name: task.compare(task.contenders()) for name, task in tasks.items()}
study.report(*results.values())

panels = {
    name: {MODEL_NAMES[key[0]]: result[key]["auroc"] for key in result.scores}
    for name, result in results.items()
}
rivals = {"the paper's network": "cnn", "the regression": CARE_LR, "LightGBM": TREES}
leads = {
    name: {
        title: (result[PLUS] - result[key])["auroc"] for title, key in rivals.items()
    }
    for name, result in results.items()
}

# %% tags=["remove-input"]
show_figure(
    intervals(panels, "AUROC"),
    """AUROC on the same prospective test patients, over five folds where cases are few. In each
    panel the first three models read the paper's sentence, and the last three read the full
    timeline.""",
)

# %% [markdown]
# Much of each interval is the luck of the test sample, which all the models share. The
# {term}`paired differences <paired difference>` take that out.

# %%
show_table(
    {"task": name} | {f"Deepr+ minus {title}": lead for title, lead in found.items()}
    for name, found in leads.items()
)

# %% tags=["remove-input"]
for name, found in leads.items():
    say(f"For {name}, {standing('Deepr+', found)}.")

# %% [markdown]
# A lead over the paper's network may be just a lead in information. Only the regression and
# LightGBM read what Deepr+ reads, so only they test the method, pre-training included.
#
# ## Which part does the work?
#
# An **ablation** takes one part away, trains again, and sees what is lost. We do it for the first
# task.

# %%
first = next(iter(tasks))
losses = changes(ablate(tasks[first]))
needed = [part for part, loss in losses.items() if loss.sign < 0]
without = {first: {f"without {part}": loss for part, loss in losses.items()}}

# %% tags=["remove-input"]
show_figure(
    intervals(without, "change in AUROC", reference={first: ("Deepr+, whole", 0)}),
    """What Deepr+ loses without each part. Parts can stand in for one another, so the losses do
    not add up.""",
)
say(
    f"Deepr+ is clearly worse without {listed(needed, ', or ')}."
    if needed
    else "No one part is clearly needed here."
)
if needed and (spare := [part for part in losses if part not in needed]):
    say(f"It is not clearly worse without {listed(spare, ', or ')}.")

# %% [markdown]
# ## The model to keep
#
# For each task we save Deepr+ or the paper's network, whichever has the lower {term}`log loss` on
# patients whom it did not learn from. The same patients are used to calibrate it, and the test
# patients have no say. If neither model does clearly better than giving everyone the same risk,
# nothing is saved.

# %%
for name, result in results.items():
    networks = [result.tuned[key][0] for key in (result.key("cnn"), PLUS)]
    keep_and_summarise(tasks[name], result, *networks)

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
    show_figure(
        contribution_steps(explainer.bias, parts, study.names),
        f"""How Deepr+ gets from the usual log odds of {task.outcome} to the highest in the test
        set.""",
    )

# %% [markdown] tags=["any-data"]
# ## In public data: is it the idea or the network?
#
# Pre-training is meant for studies with few cases, so we test it on the first diagnosis of each of
# many long-term diseases. To learn whether any gain belongs to Deepr+ or to the idea, we also give
# the pre-trained forecasts to the two rivals, as extra inputs.

# %% tags=["any-data"]
say_recorded()
record = Record.read()
means = record.estimates(MEAN_OF_DISEASES, PRETRAINING)
pairs = {  # each model without pre-training, and with it
    "the regression": ("utilisation_lr", "utilisation_lr_pretrained"),
    "LightGBM": ("boosted_trees", "boosted_trees_pretrained"),
    "Deepr+": ("deepr_plus_untaught", "deepr_plus"),
}
gains = {
    name: record.lead(MEAN_OF_DISEASES, PRETRAINING, taught, plain)
    for name, (plain, taught) in pairs.items()
}
show_table(
    {"mean AUROC": name, "without": means[plain].value, "with": means[taught].value}
    | {"gain from pre-training": gains[name]}
    for name, (plain, taught) in pairs.items()
)
helped = [name for name, gain in gains.items() if gain.sign > 0]
like_for_like = record.lead(
    MEAN_OF_DISEASES, PRETRAINING, "deepr_plus", "utilisation_lr_pretrained"
)
later = record.lead(MEAN_OF_DISEASES, UNSEEN_YEARS, "deepr_plus", "deepr_plus_untaught")

# %% tags=["any-data", "remove-input"]
say(f"""These are means over {len(record.studies(PRETRAINING))} diseases and five seeds.
Pre-training clearly helps {listed(helped) or "none of the three"}. When both are pre-trained,
{in_words(like_for_like, "Deepr+", "the regression")}.
{"So the gain belongs to the idea, and not to the network." * (like_for_like.sign <= 0)}""")
say(f"""We settled the design of pre-training on simulated patients and on MEPS up to 2012. Our
first sketch of it was tried on 2013 to 2015, so those years are not wholly new to us. On their
people it changes the AUROC of Deepr+ by {later:+.3f}.""")

# %% [markdown] tags=["any-data"]
# {doc}`13_public_data` has each disease, and the ablation in the public data.

# %% [markdown] tags=["any-data"]
# ## What we learned
#
# - Max-pooling cannot count, and does not know what is recent. Counts that fade can represent both,
#   and an ablation shows whether that gains anything on given records.
# - Give the baselines the same information before you credit a model with a gain.
# - A hospital's own records can pre-train a model in seconds, and any model can use the forecasts.

# %% [markdown]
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

# Only the middle one does. The first has forgotten both, and the last forgets nothing.

# %% [markdown]
# **2.** Ten patients are each watched for 100 days without an outcome, and one more has it after 50
# days. Which daily rate has the least time-to-event loss?

# %% tags=["solution", "hide-cell"]
rates = np.linspace(0.0001, 0.003, 300)
loss = (10 * 100 + 50) * rates - np.log(rates)
print(f"one in {1 / rates[loss.argmin()]:.0f} days")

# It is the number of outcomes divided by the number of days at risk.

# %% [markdown]
# **3.** Average the risks of Deepr+ and LightGBM. If they knew different things, what would happen?

# %% tags=["solution", "hide-cell"]
result = results[first]
both = result.score((result.risks[PLUS] + result.risks[TREES]) / 2)
print(f"AUROC minus that of Deepr+: {(both - result[PLUS])['auroc']}")

# If they knew different things, the average would beat each of them.
