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
# A warning on the eve of a diagnosis is of little use. {cite:t}`che2017exploiting` therefore hid
# each case's last 90 or 180 days, and reported that the network still did well. In this chapter we
# compute their Table 3, ask the same question at a {term}`landmark`, and meet a score that rises
# when it should fall.

# %% tags=["parameters"]
from types import SimpleNamespace

data = None  # a folder of records; without one, they are simulated
config = None  # a YAML file of settings
size = None  # small, default or paper
seed = None
backend = None  # fast or keras
network = SimpleNamespace()  # options of the network, such as network.filters
min_events = None  # fewest events in an input

# %% tags=["hide-input"] mystnb={"code_prompt_show": "Show the imports", "code_prompt_hide": "Hide"}
from dataclasses import replace
from datetime import timedelta

import polars as pl

from deeprlib.book.markup import beside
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
    published,
)
from deeprlib.plots import trends
from deeprlib.sentences import records_before
from deeprlib.study import MODEL_NAMES, example_records, open_study, supported_tasks

# %%
study = open_study("early_prediction")

# %% [markdown]
# ## One made-up patient
#
# The **hold-off** is the stretch of time before {term}`onset` that the model may not see. Watch the
# end of the made-up patient A's input for heart failure as the hold-off grows.

# %%
example, target = example_records(), TARGETS["heart_failure"]
case = onsets(example, target)


def input_at(days):
    cut = case.with_columns(index_time=pl.col("onset") - timedelta(days))
    return records_before(example, cut, target.kinds)[0]


endings = {days: " ".join(input_at(days)[-3:]) for days in (0, 90, 180)}
show_table(
    ({"hold-off": d, "last three events": e} for d, e in endings.items()), MADE_UP
)

# %% [markdown]
# The first things to go are an emergency visit for breathlessness (`R0600`) and the drug that was
# given for it. Then the swollen ankles go (`R600`). Both are signs of a failing heart. What is left
# are older troubles, which plenty of controls have too.
#
# ## Table 3
#
# We train the network afresh at each hold-off. A case who no longer has enough events leaves the
# cohort, along with their two controls. With no hold-off we also fit all the baselines of
# {doc}`06_onset`, because the paper compares with those.

# %%
records, diseases = study.records("claims"), study.settings.targets
say_source(records, study.privacy)
holdoffs = sorted({0, 90, 180, study.settings.holdoff_days})


def across_holdoffs(design, **rules):
    results, left_out = {}, {}
    for days in holdoffs:
        tasks, reasons = supported_tasks(
            study, diseases, design, holdoff_days=days, **rules
        )
        for reason in reasons:
            left_out.setdefault(reason, []).append(str(days))
        keys = [CNN, BOW, BINARY] + (
            BASELINES if (design, days) == ("paper", 0) else []
        )
        for name, task in tasks.items():
            result = task.compare(che_models(task, keys))
            results.setdefault(name, {})[days] = result
            study.report(result)
    reasons = [f"At {listed(days)} days: {why}" for why, days in left_out.items()]
    say_unsupported(reasons, anything_left=bool(results))
    return results


matched = across_holdoffs("paper")


# %%
def cases(result):
    return study.privacy.count(int(result.cohort.labels.sum()))


shortness = {  # a “model” that gives a higher risk to a shorter record
    (name, days): one.score(-one.rows["events"].to_numpy().astype(float))["auroc"]
    for name, by_days in matched.items()
    for days, one in by_days.items()
}
theirs = published("che_table_3")
show_table(
    {"disease and hold-off": f"{name}, {days} days", "cases": cases(result)}
    | {
        title: beside(
            result[CNN][metric],
            theirs.filter(disease=name, holdoff=days)[metric].first(),
        )
        for metric, title in {"accuracy": "accuracy", "auroc": "AUROC"}.items()
    }
    | {"AUROC of shortness": shortness[name, days]}
    for name, by_days in matched.items()
    for days, result in by_days.items()
)

# %% tags=["remove-input"]
for name, by_days in matched.items():
    first, last = min(by_days), max(by_days)
    if first < last:
        say(f"""For {name}, the network's AUROC goes from {by_days[first][CNN]["auroc"].value:.3f}
        at {first} days to {by_days[last][CNN]["auroc"].value:.3f} at {last} days.""")
    if shortness[name, last].low > 0.5:
        say(f"""At {last} days, the shortness of a record alone scores
        {shortness[name, last].value:.3f}. The hold-off has shortened the cases' records and not the
        controls', which undoes the matching.""")

# %% [markdown]
# In the paper the score is lower at 180 days than at none, and the paper makes some claims about
# how little it falls. We judge them as in {doc}`06_onset`. The test patients differ between
# hold-offs, so these intervals treat them as separate samples, which leans towards “cannot tell”. A
# hold-off also drops cases, so a fall may come from who is left, and not from what is hidden.
# {doc}`11_audit` checks that.

# %%
verdicts = [row for name, found in matched.items() for row in early_claims(name, found)]
show_table(verdicts)
tally = [row["verdict"] for row in verdicts]

# %% tags=["remove-input"]
say(f"""These records support {tally.count("holds") or "none"} of the {len(tally)} claims, and
refute {tally.count("does not hold") or "none"}. “Comparable” allows a shortfall of {CLOSE} in
AUROC.""")

# %% [markdown]
# ## At a landmark
#
# In the prospective design the input always ends at the landmark, and a hold-off pushes the
# *window* later. Anyone whose onset falls inside the hold-off is left out. We use one length of
# window throughout, short enough that most patients are still observed at its end after the longest
# hold-off.

# %%
observed = pl.col("observed_to").dt.date() - pl.col("observed_from").dt.date()
spans = records.patients.select(observed.dt.total_days()).to_series()
window = study.settings.window_days
if spans.count():  # three patients in five should be observed to the end
    room = (
        spans.quantile(0.4, "lower") + 1 - study.settings.landmark_days - max(holdoffs)
    )
    window = int(room) if 30 <= room < window else window

prospective = across_holdoffs("prospective", window_days=window)
panels = {
    name: {
        MODEL_NAMES[key[0]]: {days: one[key]["auroc"] for days, one in by_days.items()}
        for key in (CNN, BOW, BINARY)
    }
    for name, by_days in prospective.items()
}
earliest = {name: by_days[max(by_days)] for name, by_days in prospective.items()}
leads = {name: result.lead(CNN) for name, result in earliest.items()}

# %% tags=["remove-input"]
show_figure(
    trends(panels, "hold-off (days)", "AUROC"),
    f"""AUROC as the hold-off grows, in the prospective design, with a window of {window} days. The
    bands are 95% intervals.""",
)
for name, result in earliest.items():
    say(f"""For {name}, the longest hold-off that these records support is {max(prospective[name])}
    days, with {cases(result)} cases. The network's AUROC there is {result[CNN]["auroc"]}, and
    {in_words(leads[name], "it", "the better bag of words")}.""")

# %% [markdown] tags=["any-data"]
# ## The hold-off in public data
#
# Here is the mean over the long-term diseases of {doc}`06_onset`. The survey follows each person
# for only one year after the landmark, so in the prospective design a hold-off also shortens the
# window.

# %% tags=["any-data"]
say_recorded()
record = Record.read()
real = {
    f"{design} design": {
        MODEL_NAMES[model]: {
            days: record.estimates(MEAN_OF_DISEASES, at_holdoff(design, days))[model]
            for days in (0, 90, 180)
        }
        for model in ("cnn", "bow_lr", "bow_binary")
    }
    for design in ("paper", "prospective")
}
in_paper, in_use = (found[MODEL_NAMES["cnn"]] for found in real.values())

# %% tags=["any-data", "remove-input"]
show_figure(
    trends(real, "hold-off (days)", "AUROC"),
    f"Mean AUROC over {record.averaged} diseases in MEPS, as the hold-off grows.",
)
say(f"""In the prospective design the network's mean AUROC goes from {in_use[0]} with no hold-off
to {in_use[180]} at 180 days. In the paper design it goes from {in_paper[0]} to {in_paper[180]}.""")
if in_paper[180].value > in_paper[0].value:
    say("""So the paper's claim that the score falls finds no support here. But a score that
    *rises* as more is hidden is a warning. In the paper design a hold-off shortens the cases'
    records and not the controls', so a short record starts to give the cases away. The bag of
    counts sees length most plainly, and its score rises too.""")

# %% [markdown] tags=["any-data"]
# The same figures for each disease show how much one disease alone can wander. A blank had too few
# cases. Here each seed tests one fifth of the patients. For Che's two diseases,
# {doc}`13_public_data` also has figures for which each seed tests them all. Those are more precise,
# and differ somewhat from these.

# %% tags=["any-data"]
for design in ("paper", "prospective"):
    show_table(
        {f"the network's AUROC, {design} design": name.removeprefix("MEPS ")}
        | {
            f"{days} days": found["cnn"].value if found else None
            for days in (0, 90, 180)
            for found in [record.estimates(name, at_holdoff(design, days))]
        }
        for name in record.diseases("paper")
    )

# %% [markdown] tags=["any-data"]
# ## What we learned
#
# - A hold-off hides the last days before onset, which often hold the plainest signs.
# - In the paper design a hold-off changes three things at once: what the model sees, which cases
#   remain, and how well the controls still match them. Only the first is early prediction.
# - At a landmark a hold-off shortens nobody's input, so the length of a record cannot give the
#   cases away.
#
# That completes the papers' tables of scores. {doc}`08_code_space` starts to look inside the
# networks.

# %% [markdown]
# ## Exercises
#
# **1.** What is the shortest hold-off that hides the made-up patient A's swollen ankles?

# %% tags=["solution", "hide-cell"]
print(next(days for days in range(365) if "dx10:R600" not in input_at(days)), "days")

# The input holds only the days strictly before onset minus the hold-off.

# %% [markdown]
# **2.** How does the hold-off change the mean number of events in the cases' inputs, and in the
# controls'?

# %% tags=["solution", "hide-cell"]
name, by_days = next(iter(matched.items()))
for days, one in by_days.items():
    means = one.cohort.rows.group_by("label").agg(pl.mean("events")).sort("label")
    of_controls, of_cases = means["events"]
    print(f"{days} days: cases {of_cases:.0f}, controls {of_controls:.0f}")

# Short records leave the cohort, which lifts the controls' mean. The cases also lose
# events, so their mean falls behind.

# %% [markdown]
# **3.** At the longest hold-off, let bag of words count only the last five events before the
# landmark. Does an early warning need the whole history?

# %% tags=["solution", "hide-cell"]
name, result = next(iter(earliest.items()))
days = max(prospective[name])
task = supported_tasks(study, diseases, holdoff_days=days, window_days=window)[0][name]
recent = replace(task.bags_of_words()[BOW], inputs=task.sentences.last(5))
change = task.compare({BOW: recent})[BOW] - result[BOW]
print(f"change in AUROC for {name}: {change['auroc']}")
