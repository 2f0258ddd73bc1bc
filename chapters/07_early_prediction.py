# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Early prediction
#
# How far ahead can the network see?
#
# A warning on the eve of diagnosis is of little use. {cite:t}`che2017exploiting` therefore hid
# each case's last 90 or 180 days, and reported that the network still did well. Here we compute
# their Table 3, and ask the same question at a landmark.

# %% tags=["parameters"]
from types import SimpleNamespace

data = None  # a folder of records; None simulates them
config = None  # a YAML file of settings
size = None  # small, default or paper
seed = None
backend = None  # fast or keras
network = SimpleNamespace()  # options of the network, such as network.filters
min_events = None  # fewest events in an input

# %% tags=["hide-input"] mystnb={"code_prompt_show": "Show the set-up", "code_prompt_hide": "Hide"}
from dataclasses import replace
from datetime import timedelta

import polars as pl

from deeprlib.book.page import (
    in_words,
    say,
    say_recorded,
    say_source,
    say_unsupported,
    show_figure,
    show_table,
)
from deeprlib.cohorts import TARGETS, onsets
from deeprlib.experiments.che import (
    BASELINES,
    BINARY,
    BOW,
    CLOSE,
    CNN,
    che_models,
    early_claims,
)
from deeprlib.experiments.recorded import (
    MEAN_OF_DISEASES,
    Record,
    at_holdoff,
    beside,
    published,
)
from deeprlib.plots import trends
from deeprlib.sentences import records_before
from deeprlib.study import MODEL_NAMES, example_records, open_study, supported_tasks

study = open_study("early_prediction")

# %% [markdown]
# ## One case, by hand
#
# The **hold-off** is the stretch before onset that the model may not see. Watch the end of patient
# A's heart-failure input as the hold-off grows.

# %%
example, target = example_records(), TARGETS["heart_failure"]
case = onsets(example, target)
holdoffs = sorted({0, 90, 180, study.settings.holdoff_days})


def input_at(days):
    cut = case.with_columns(index_time=pl.col("onset") - timedelta(days))
    return records_before(example, cut, target.kinds)[0]


show_table(
    {
        "hold-off": days,
        "events": len(input_at(days)),
        "last three": " ".join(input_at(days)[-3:]),
    }
    for days in (0, 90, 180)
)

# %% [markdown]
# The emergency visit for breathlessness (`R0600`) and the drug given for it go first, then the
# swollen ankles (`R600`). Both are signs of a failing heart. What is left are older troubles, such
# as diabetes, which plenty of controls have too.
#
# ## Table 3
#
# Some cases no longer have enough events, and they leave with their two controls. The network is
# trained afresh at each hold-off. The baselines at no hold-off are those of {doc}`06_onset`, and as
# there, a real cohort with few cases is tested in five folds.

# %%
records, diseases = study.records("claims"), study.settings.targets
say_source(records, study.privacy)


def across_holdoffs(design, keys_at, **rules):
    """For each disease, a comparison at each hold-off that the data can support."""
    results, left_out = {}, []
    for days in holdoffs:
        tasks, reasons = supported_tasks(
            study, diseases, design, holdoff_days=days, **rules
        )
        left_out += [f"At {days} days: {reason}" for reason in reasons]
        for name, task in tasks.items():
            results.setdefault(name, {})[days] = task.compare(
                che_models(task, keys_at(days))
            )
            study.report(results[name][days])
    say_unsupported(left_out, anything_left=bool(results))
    return results


matched = across_holdoffs(
    "paper", lambda days: [CNN, BOW, BINARY, *(BASELINES if days == 0 else [])]
)

# %% tags=["remove-input"]
count = study.privacy.count
theirs = {
    (row["disease"], row["holdoff"]): row for row in published("che_table_3").to_dicts()
}
blank = dict.fromkeys(["cases", "accuracy", "auroc"])


def cases(result):
    return count(int(result.cohort.labels.sum()))


def auroc_by_holdoff(results):
    return {
        name: {
            MODEL_NAMES[key[0]]: {d: one[key]["auroc"] for d, one in by_days.items()}
            for key in (CNN, BOW, BINARY)
        }
        for name, by_days in results.items()
    }


show_table(
    [
        {
            "disease": name,
            "hold-off": days,
            "cases": cases(result),
            "paper's cases": row["cases"],
        }
        | beside(row, result[CNN])
        for name, by_days in matched.items()
        for days, result in by_days.items()
        for row in [theirs.get((name, days), blank)]
    ],
    "Table 3: the network on word2vec input, in the paper design, with 95% intervals.",
)
panels = auroc_by_holdoff(matched)
for (name, days), row in theirs.items():
    if name in panels:
        panels[name].setdefault("The network, as published", {})[days] = (
            row["auroc"],
        ) * 3
show_figure(
    trends(panels, "hold-off (days)", "AUROC"),
    caption="""AUROC as the hold-off grows, in the paper design, with 95% bands. The published
    figures come from other patients: compare the slopes.""",
    alt="AUROC against hold-off for the network, bag of words and the published network.",
)

# %% [markdown]
# ## Do the paper's claims hold?
#
# These comparisons cross hold-offs, so their test patients overlap but are not the same. The
# intervals treat them as separate samples, which errs towards "cannot tell".

# %%
verdicts = [
    row for name, results in matched.items() for row in early_claims(name, results)
]

# %% tags=["remove-input"]
show_table(
    verdicts,
    f"The paper's claims. “Comparable” allows a shortfall of {CLOSE} in AUROC.",
)

# %% [markdown]
# ## At a landmark
#
# In the prospective design the input always ends at the landmark, and the hold-off pushes the
# *window* later. Anyone whose onset falls inside the hold-off is left out, and counted. All
# hold-offs use one length of window, shortened if the data could not otherwise hold the last of
# them.

# %%
window, patients = study.settings.window_days, records.patients
spans = (
    patients["observed_to"].dt.date() - patients["observed_from"].dt.date()
).dt.total_days()
if (
    spans.count()
):  # three patients in five should be observed to the end of the last window
    room = (
        spans.quantile(0.4, "lower") + 1 - study.settings.landmark_days - max(holdoffs)
    )
    window = int(room) if 30 <= room < window else window
prospective = across_holdoffs(
    "prospective", lambda days: [CNN, BOW, BINARY], window_days=window
)

# %% tags=["remove-input"]
show_table(
    [
        {
            "disease": name,
            "hold-off": days,
            "patients": count(len(result.cohort)),
            "cases": cases(result),
            "onset in the hold-off": count(
                result.cohort.flow.excluded["had onset in the hold-off"]
            ),
            "AUROC": result[CNN]["auroc"],
            "AUPRC": result[CNN]["auprc"],
        }
        for name, by_days in prospective.items()
        for days, result in by_days.items()
    ],
    f"The network in the prospective design, with a window of {window} days and 95% intervals.",
)
show_figure(
    trends(auroc_by_holdoff(prospective), "hold-off (days)", "AUROC"),
    caption="AUROC as the hold-off grows, in the prospective design, with 95% bands.",
    alt="Prospective AUROC against hold-off for the network and bag of words.",
)

# %% [markdown]
# ## The hold-off on real patients
#
# These are the chronic diseases of {doc}`06_onset`. The survey follows each person for one year
# after the landmark, so in the prospective design a hold-off also shortens the window.

# %% tags=["remove-input"]
say_recorded()
record = Record.read()
columns = [
    ("paper", 0),
    ("paper", 90),
    ("paper", 180),
    ("prospective", 0),
    ("prospective", 180),
]
real = {
    name: {at: record.estimates(name, at_holdoff(*at)).get("cnn") for at in columns}
    for name in [*record.diseases("paper"), MEAN_OF_DISEASES]
}
show_table(
    [
        {"first recorded": name.removeprefix("MEPS").strip(", ")}
        | {
            f"{design}, {days} days": one and one.value
            for (design, days), one in row.items()
        }
        for name, row in real.items()
    ],
    """The network's AUROC in MEPS, by design and hold-off. A blank had too few cases, and the mean
    leaves out any disease with a blank.""",
)
mean = real[MEAN_OF_DISEASES]
say(f"""In the paper design the mean goes from {mean["paper", 0]} with no hold-off to
{mean["paper", 180]} at 180 days. In the prospective design it goes from {mean["prospective", 0]} to
{mean["prospective", 180]}. Each hold-off has its own cases, so a change is not all due to
earliness.""")
if mean["paper", 180].value > mean["paper", 0].value:
    counts = [
        record.estimates(MEAN_OF_DISEASES, at_holdoff("paper", d))["bow_lr"]
        for d in (0, 180)
    ]
    say(f"""A score that rises as more is hidden is a warning. In the paper design a hold-off
    shortens the cases' records and not the controls', so the two stop matching in length. Raw
    counts, which see length most plainly, go from {counts[0].value:.3f} to {counts[1].value:.3f}.
    The second exercise tests this.""")

# %% [markdown]
# ## What we learned
#
# These conclusions are from this run's own patients, and not from the recorded results above.

# %% tags=["remove-input"]
for name, by_days in prospective.items():
    days = max(by_days)
    gain = in_words(by_days[days].lead(CNN), "It", "the better bag of words")
    say(f"""**{name.capitalize()}.** At {days} days, the longest hold-off that the data supports,
    the network's prospective AUROC is {by_days[days][CNN]["auroc"]}. {gain}.""")

# %% [markdown]
# In the paper design a hold-off changes three things at once: what the model sees, which cases
# remain, and how well the controls still match. Only the first is early prediction. {doc}`11_audit`
# holds the cases fixed, to tell the first from the second.
#
# That completes the papers' tables of scores. {doc}`08_code_space` starts to look inside the
# networks.
#
# ## Exercises
#
# **1.** What is the shortest hold-off that hides patient A's swollen ankles?

# %% tags=["solution", "hide-cell"]
days = next(days for days in range(365) if "dx10:R600" not in input_at(days))
say(
    f"{days} days. The input holds only days *strictly* before onset minus the hold-off."
)

# %% [markdown]
# **2.** The hold-off shortens the cases' records and not the controls'. Does a short record start
# to give the cases away?

# %% tags=["solution", "hide-cell"]
show_table(
    {
        "disease": name,
        "hold-off": days,
        "AUROC of shortness": result.score(
            -result.rows["events"].to_numpy().astype(float)
        )["auroc"],
    }
    for name, by_days in matched.items()
    for days, result in by_days.items()
)

# %% [markdown]
# **3.** Change the method: at the longest hold-off, let bag of words count only the last five
# events before the landmark. Does an early warning need the whole history?

# %% tags=["solution", "hide-cell"]
name, by_days = max(prospective.items(), key=lambda item: max(item[1]))
days = max(by_days)
tasks, _ = supported_tasks(study, diseases, holdoff_days=days, window_days=window)
task = tasks[name]
recent = replace(task.bags_of_words()[BOW], inputs=task.sentences.last(5))
change = (task.compare({BOW: recent})[BOW] - by_days[days][BOW])["auroc"]
say(f"For {name}, {in_words(change, 'counting five events', 'counting them all')}.")
