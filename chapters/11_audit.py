# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # The audit
#
# How much of each paper's score comes from the patients, and how much from the way they were
# chosen?
#
# Both papers pick their patients with hindsight. In this chapter we undo that one change at a time,
# first on records in which there is nothing to predict. Then we make three other tempting mistakes
# on purpose, and repair each. Last, we ask of the prospective models what a clinical reviewer would
# ask; {doc}`tripod` has the full list. No model that cheats here is written to `metrics.csv`.

# %% tags=["parameters"]
from types import SimpleNamespace

data = None  # a folder of records; without one, they are simulated
config = None  # a YAML file of settings
size = None  # small, default or paper
seed = None
backend = None  # fast or keras
network = SimpleNamespace()  # options of the network, such as network.filters
min_events = None  # fewest events in an onset input
subgroups = None  # further columns of `patients` to compare

# %% tags=["hide-input"] mystnb={"code_prompt_show": "Show the imports", "code_prompt_hide": "Hide"}
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl
from scipy.special import expit, logit
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, KFold, cross_val_score

from deeprlib.book.page import (
    MADE_UP,
    in_words,
    listed,
    say,
    say_recorded,
    say_simulated,
    say_source,
    say_unsupported,
    show_figure,
    show_table,
    standing,
)
from deeprlib.cohorts import (
    MIN_PATIENTS,
    folds_for,
    from_any_time,
    held_off,
    new_to,
    onset_cohort,
    onsets,
    paper_flaws,
    rarer_outcome,
    readmission_cohort,
    split_by_time,
    washed_out,
)
from deeprlib.errors import if_supported
from deeprlib.evaluation import FEWEST_BINS, net_benefit, number, score, top_precision
from deeprlib.evaluation import subgroups as subgroups_of
from deeprlib.experiments.inspected import Inspected, retrained
from deeprlib.experiments.recorded import Record
from deeprlib.experiments.walks import (
    LAST_WORDS,
    NETWORK,
    SHORTCUT,
    WALK_MODELS,
    supported_walks,
    walks_without_signal,
)
from deeprlib.models import lace_points
from deeprlib.plots import decision_curves, walk_figure
from deeprlib.sentences import onset_sentences, records_before
from deeprlib.study import (
    LACE,
    MODEL_NAMES,
    PLUS,
    Task,
    Trial,
    example_records,
    open_study,
    run_trials,
)

# %%
study = open_study("audit")
privacy = study.privacy

# %% [markdown]
# ## One made-up patient
#
# The made-up patient A was readmitted, so Deepr's design makes him a case, and draws any of his
# discharges but the last. Here are the three that it can draw, and whether a readmission really
# followed each.

# %%
example = example_records()
his = readmission_cohort(example).rows.filter(patient_id="A").head(3)
show_table(his.select("index_time", "readmitted"), MADE_UP)

# %% [markdown]
# All three get the label 1, although no readmission followed the second. Worse, the second and
# third come *after* his first readmission. The event that we claim to predict is already in the
# sentence, with a short gap word before it. A model can score well here by noticing the past.
#
# ## From each paper's design to the prospective one
#
# We start at a paper's design and repair one flaw at each step, keeping the earlier repairs, until
# we reach the {term}`prospective design`. We call that series a **walk**. Here is the flaw that
# each step repairs, first for Deepr and then for Che. A walk skips “Ask for fewer events” if both
# designs ask for the same number.

# %%
FLAWS = {
    "Label the discharge": "patients were labelled, and not their discharges",
    "Allow a case's last discharge": "a case's discharge always had a later stay",
    "Heed death and follow-up": "those who died in hospital, or were lost, were kept",
    "Take every patient": "half of the sample had the outcome",
    "Take every discharge": "one discharge was drawn, after all were known",
    "Cut the controls too": "only the cases' records were cut short",
    "Read the latest events": "the model read the first 250 events, not the last",
    "Ask for fewer events": "only patients with long records took part",
    "Take every control": "controls were picked to resemble future cases",
    "Cut at a landmark": "each case was cut on the eve of the diagnosis",
}


def flaw(step):
    return next(text for name, text in FLAWS.items() if step.startswith(name))


show_table(
    {"step": step, "the flaw that it repairs": text} for step, text in FLAWS.items()
)

# %% [markdown]
# At each step we train the network and the two bags of words afresh. We add a regression that knows
# only the length of the record, to show what can be scored without knowing which codes it holds.
# Each `trial` below holds one step's cohort and its models.


# %%
def take(walk):
    results = {}
    for step, trial in walk.trials().items():
        fitted = run_trials(walk.paper.study, {step: trial}) if trial else {}
        results[step] = fitted.get(step)  # None where there are too few patients
    return results


def aurocs(steps):
    return {
        step: {
            name: result[key]["auroc"] for key, name in WALK_MODELS.items() if result
        }
        for step, result in steps.items()
    }


def largest_fall(scores):
    steps = list(scores)
    falls = -np.diff([scores[step].value for step in steps])
    step = steps[falls.argmax() + 1]
    if falls.max() < scores[step].high - scores[step].value:
        return "no step lowers the network's score by more than luck could"
    return f"the largest fall is {falls.max():.3f}. The flaw behind it: {flaw(step)}"


# %% [markdown]
# ### A score from nothing
#
# We first walk through simulated records with the signal switched off. Everyone has the same chance
# of an emergency and of diabetes, whatever their record says, so an honest study must find an AUROC
# of 0.5, give or take the luck of its sample.

# %%
say_simulated()
from_nothing = {walk.name: take(walk) for walk in walks_without_signal(study)}
panels = {f"{name}, no signal": aurocs(steps) for name, steps in from_nothing.items()}
ends = {
    name: [result[NETWORK]["auroc"] for result in steps.values() if result]
    for name, steps in from_nothing.items()
}
lucky = [
    f"“{model}” for {name}"
    for name, steps in from_nothing.items()
    for model, found in [*aurocs(steps).values()][-1].items()
    if not found.low <= 0.5 <= found.high
]

# %% tags=["remove-input"]
show_figure(
    walk_figure(panels),
    """AUROC at each step, on simulated patients with nothing to predict. Read downwards. Any real
    distance from the dashed line was made by the design, though about one interval in twenty
    misses it by luck.""",
)
if lucky:
    say(f"""In the last step, {listed(lucky)} misses 0.5. A miss that is luck goes away with another
    `seed`, and one that the design made does not.""")
for name, (first, *_, last) in ends.items():
    say(f"""For {name}, the network scores {first} in the paper's design and {last} in the
    prospective one.""")
    if first.low - 0.5 > (first.value - first.low) / 2:  # three standard errors
        say(
            """So the paper's design gives a score above chance where there is nothing to find."""
        )
    else:
        say(
            """The paper's design is too near 0.5 here for us to blame it. Among so many intervals,
            one may miss 0.5 narrowly by luck."""
        )

# %% [markdown]
# The steps in the middle still choose their patients with hindsight, so a score can rise on the way
# as well as fall. Only the last step is free of it.
#
# ### This book's records
#
# Now we take the same steps on this book's records, for readmission and for one disease.

# %%
walks, left_out = supported_walks(study)
say_source(map(study.records, ("hospital", "claims")), privacy)
say_unsupported(left_out, anything_left=bool(walks))
walked = {walk.name: take(walk) for walk in walks}

falls = {}
for name, steps in walked.items():
    show_table(
        {f"AUROC for {name}": step} | (found or {"The paper's network": "too few"})
        for step, found in aurocs(steps).items()
    )
    scores = {
        step: result[NETWORK]["auroc"] for step, result in steps.items() if result
    }
    falls[name] = "some steps have too few test patients with the outcome to be scored"
    if len(scores) == len(steps):
        falls[name] = largest_fall(scores)

# %% tags=["remove-input"]
for name, fall in falls.items():
    say(f"For {name}, {fall}.")

# %% [markdown]
# The test patients change from step to step, so a small move can be luck, and with few patients one
# network can also train badly. A step can also raise the score. Matching, for example, makes cases
# and controls alike in things such as length of record, so a model cannot use those until the
# matching goes.
#
# How many patients do Deepr's flaws touch? Controls who died or were lost can be counted only if
# the records give deaths, or have an end. A death after discharge counts as no readmission in both
# designs.

# %%
sampled = [walk.paper for walk in walks if not walk.paper.too_small]
for task in sampled:
    if task.name == "readmission":
        show_table(
            {"in Deepr's design": whom, "share": privacy.rate(*counts)}
            for whom, counts in paper_flaws(task.records, task.cohort).items()
        )

# %% [markdown]
# Each of the first two shares counts cases whose label is not a forecast: the readmission had
# already happened, or did not follow that discharge.

# %% [markdown] tags=["any-data"]
# ### The walks in public data
#
# Here are both walks in the public data, as the mean of five seeds. Each seed tests one fifth of
# the patients, so the ends differ somewhat from the figures in {doc}`13_public_data`.

# %% tags=["any-data"]
say_recorded()
record, real, real_falls = Record.read(), {}, {}
for name in ("MEPS readmission", "MEPS diabetes"):
    found = {
        s: record.estimates(name, d) for s, d in record.designs(name, "step").items()
    }
    real[name] = {
        step: {title: one[key[0]] for key, title in WALK_MODELS.items()}
        for step, one in found.items()
    }
    real_falls[name] = largest_fall({step: one["cnn"] for step, one in found.items()})

# %% tags=["any-data", "remove-input"]
show_figure(walk_figure(real), "AUROC at each step from the papers' designs, in MEPS.")
for name, fall in real_falls.items():
    say(f"For {name}, {fall}.")

# %% [markdown] tags=["any-data"]
# The first step of Deepr's walk changes nothing but the label. So the score that is lost there came
# from “predicting” readmissions that had already happened, or that came too late to count. The
# score returns when every patient is taken, since most patients have a single stay and are easy to
# call safe.

# %% [markdown]
# ### Two more checks on Che's design
#
# From here on we return to this book's records. Che's word2vec seems to have read everyone's whole
# record, the test patients' included. Ours reads only the training patients. A stricter rule would
# also stop each record at onset. We try all three, if the records support Che's design.

# %%
say_source(study.records("claims"), privacy)
matched, leaks = [task for task in sampled if task.rules], {}
say_unsupported(["These records cannot support Che's design."] * (not matched))
for task in matched:
    records, kinds = task.records, ["diagnosis", "medication"]
    everyone = records.patients.select("patient_id")
    first_codes = onsets(records, task.rules.target)
    cuts = everyone.join(first_codes, "patient_id", "left", maintain_order="left")
    cut = pl.when("prevalent").then(date.min).otherwise("onset").fill_null(date.max)
    whole = records_before(records, everyone, kinds)
    before = records_before(records, cuts.with_columns(index_time=cut), kinds)
    starts = {
        "everyone (a leak)": task.learn_vectors(whole, owners=None),
        "training patients": task.vectors,
        "training patients, before onset": task.learn_vectors(
            before, cuts["patient_id"]
        ),
    }
    result = task.compare({name: task.network(start) for name, start in starts.items()})
    show_table(
        {"word2vec reads": name, "AUROC": result[name]["auroc"]} for name in starts
    )
    leaky, _, strict = result.scores.values()
    leaks[task.name] = (leaky - strict)["auroc"]

# %% tags=["remove-input"]
for name, leak in leaks.items():
    say(
        f"""For {name}, {in_words(leak, "the network with the leak", "the strictest one")}."""
    )

# %% [markdown]
# A {term}`hold-off` drops the cases with short records, so the rows of Che's Table 3 describe
# different people. A **fixed** cohort keeps, at every hold-off, only those who remain at the
# longest. And a first code that comes soon after the records start may belong to an old illness. A
# **washout** keeps only the cases who were first watched for a year without one.

# %%
for task in matched:
    cohorts = {}
    for days in (0, 90, 180):
        rules = replace(task.rules, holdoff_days=days)
        cohorts["as in the paper", days] = onset_cohort(
            task.records, task.cohort.task, rules, "paper", study.seed
        )
    longest = cohorts["as in the paper", 180]
    cohorts |= {("fixed", days): held_off(longest, days) for days in (0, 90, 180)}
    cohorts["with a washout", 90] = washed_out(cohorts["as in the paper", 90])

    trials = {}
    for name, cohort in cohorts.items():
        words = onset_sentences(task.records, cohort, task.rules.target.kinds)
        folds = folds_for(cohort, study.seed, task.pooled)
        trials[name] = Trial(
            cohort, folds, {NETWORK: replace(task.network(), inputs=words)}
        )
    found = run_trials(study, trials)
    show_table(
        {
            f"cohort for {task.name}": f"{kind}, {days} days",
            "cases": privacy.count(int(result.cohort.labels.sum())),
            "AUROC": result[NETWORK]["auroc"],
        }
        for (kind, days), result in found.items()
    )
    for kind in ("as in the paper", "fixed"):
        if {(kind, 0), (kind, 180)} <= set(found):
            change = found[kind, 180][NETWORK] - found[kind, 0][NETWORK]
            print(f"{kind}: change from 0 to 180 days {change['auroc'].value:+.2f}")

# %% tags=["remove-input"]
if matched:
    say("""Compare the two changes under the table. If they are alike, the hold-off itself moves the
    score. If the fixed cohort's is much smaller, the score moved because of who was left out. And
    if the washout lowers the score at 90 days, some “new” cases may have been old ones.""")

# %% [markdown]
# ## Three tempting mistakes
#
# From here on we follow one prospective study, which is readmission if the records allow it.

# %%
usable = [walk for walk in walks if not walk.prospective.too_small]
say_unsupported(["The rest needs a prospective cohort."] * (not usable), bool(usable))
paper, task = usable[0].paper, usable[0].prospective

simple, left_out = task.simple_models()
candidates = simple | task.contenders()
result = task.compare(candidates)
study.report(result)
cnn = result.key("cnn")

# %% [markdown]
# ### Splitting by row
#
# The commonest mistake in this field is to shuffle the *rows* into training and test sets. One
# patient's rows look alike and tend to end alike, so a flexible model can score by recognising the
# patient. We show it with a random forest, on simulated patients, by cross-validating once by row
# and once by patient.

# %%
say_simulated()
demo = Task(study.simulating(patients=4000), "readmission")
X = CountVectorizer(analyzer=list, binary=True).fit_transform(demo.sentences)
y, patient = demo.cohort.labels, demo.cohort.rows["patient_id"].to_numpy()

forest = RandomForestClassifier(50, random_state=study.seed)
by_row = KFold(5, shuffle=True, random_state=study.seed).split(X)
by_patient = list(GroupKFold(5).split(X, groups=patient))
wrong, right = (
    cross_val_score(forest, X, y, cv=folds, scoring="roc_auc").mean()
    for folds in (by_row, by_patient)
)
print(f"split by row: {wrong:.3f}\nsplit by patient: {right:.3f}")

# %% [markdown]
# Only the second number tells how the forest would do on people it has never met. That is why every
# split in this book is by patient.
#
# ### Ranking all the folds together
#
# With several {term}`folds <fold>` it is tempting to put all their risks in one list, and compute
# one AUROC. But each fold has a model of its own. A fold that happens to hold many readmissions
# leaves fewer to train on, so its model gives everyone a lower risk. In one list, that looks like
# bad ranking. The harm is greatest when a strong penalty leaves the risks close together.

# %%
risks, fold = np.empty(len(y)), np.empty(len(y), int)
for turn, (learn, held_out) in enumerate(by_patient):
    cautious = LogisticRegression(alpha=10_000).fit(X[learn], y[learn])
    risks[held_out], fold[held_out] = cautious.predict_proba(X[held_out])[:, 1], turn

together = roc_auc_score(y, risks)
apart = np.mean([roc_auc_score(y[fold == n], risks[fold == n]) for n in range(5)])
assert np.isclose(apart, score(y, risks, folds=fold)["auroc"].value)
print(f"all in one list: {together:.3f}\nmean of the folds: {apart:.3f}")

# %% [markdown]
# The predictions are the same in both lines. The repair is to score each fold alone and average, as
# the library does.
#
# ### Reporting one lucky seed
#
# An interval covers the luck of the test sample, but training has luck of its own. We return to
# this book's records, and train the network again from other seeds.

# %%
say_source(task.records, privacy)
test = task.folds[0].test
first_fold = result.on(np.arange(len(test)), task.bags_of_words())
runs = [Inspected(task, result.tuned[cnn][0].model, task.sentences)]
runs += [retrained(runs[:1], shift)[0] for shift in range(1, study.size.seeds)]

gains = []
if first_fold.rows.select(rarer_outcome()).item() >= MIN_PATIENTS:
    bag = max(first_fold.scores.values(), key=lambda scores: scores["auroc"])
    for run in runs:
        scores = first_fold.score(run.model.predict_proba(run.sentences[test])[:, 1])
        gains.append((scores - bag)["auroc"])
show_table(
    {"run": n, "lead over bag of words": gain} for n, gain in enumerate(gains, 1)
)

# %% tags=["remove-input"]
if gains:
    say(f"""Someone who kept the best run would report a lead of
    {number(max(gains).value, "+.3f")}, and someone unlucky {number(min(gains).value, "+.3f")}. The
    repair is to fix the seeds beforehand and report their mean, as all our recorded results do.""")

# %% [markdown]
# ## Against stronger rivals
#
# Neither paper tried a model that knows how much healthcare a patient has used. We compare the
# network with five more models.
#
# - **Record length alone** is a regression on the number of words.
# - **LACE** {cite:p}`vanwalraven2010lace` is a score that hospitals add up by hand. It gives points
#   for the **L**ength of the stay, an **A**cute (unplanned) admission, **C**omorbidity, and recent
#   **E**mergencies. Comorbidity means the patient's other diseases, scored after
#   {cite:t}`charlson1987index`.
# - **Regression** and **LightGBM** {cite:p}`ke2017lightgbm`, which is a sum of small decision
#   trees, read the **full timeline**. That is every code, stay and visit with its date, and the
#   patient's age and sex if they are known. It is more than the paper's network is given.
# - **Deepr+** is the network of {doc}`12_beyond`, and reads the full timeline too.
#
# The **Brier score** is the mean squared error of the risks, so less is better.

# %%
say_unsupported(left_out)
leads = {key: (result[cnn] - result[key])["auroc"] for key in candidates if key != cnn}
show_table(
    {
        task.name: MODEL_NAMES[key[0]],
        "AUROC": result[key]["auroc"],
        "AUPRC": result[key]["auprc"],
        "Brier score": result[key]["brier"],
    }
    for key in candidates
)

# %% tags=["remove-input"]
named = {f"“{MODEL_NAMES[key[0]]}”": lead for key, lead in leads.items()}
say(f"By paired differences in AUROC, {standing('the network', named)}.")
if LACE in candidates and "emergency" not in task.records.events["setting"]:
    say(
        """These records hold no emergency visits, so the E of LACE counts earlier unplanned
        stays."""
    )

# %% [markdown]
# ## Would acting on it help?
#
# We check {term}`calibration` as in {doc}`05_readmission`. The **slope** should
# be 1, and less means that the risks are too extreme. The **intercept** should be 0, and less means
# that they are too high. A ward that can follow up only a tenth of its patients cares more about
# the {term}`precision` among that tenth.


# %%
def in_use(result, key):
    least = privacy.least_of_each_outcome
    (top,) = top_precision(result.rows, result.risks[key], [0.1], least)
    return result.calibration(key)._asdict() | {
        "precision, top tenth": top or "too few"
    }


found = {MODEL_NAMES[key[0]]: in_use(result, key) for key in candidates}
show_table({"model": name} | row for name, row in found.items())
off = [
    f"“{name}”"
    for name, row in found.items()
    if row["intercept"].sign or row["slope"].low > 1 or row["slope"].high < 1
]

# %% tags=["remove-input"]
say(f"""{"The risks are measurably off for " + listed(off) if off else "No model is clearly off"}.
These are the models as they were fitted, and one that is saved is calibrated first. For comparison
with the last column, flagging at random would have a precision of
{privacy.rate_of(result.rows)}.""")

# %% [markdown]
# Is a model worth using at all? Someone who acts at a risk of one in five accepts four false alarms
# for each true one. So to them a false alarm costs a quarter of what a true one gains. True alarms
# minus that cost is the **net benefit** {cite:p}`vickers2006decision`. A model is of use only where
# it beats both flagging everyone and flagging nobody.

# %%
compared = [PLUS, cnn, result.key("bow_binary"), *[LACE] * (LACE in candidates)]
bins = {MODEL_NAMES[key[0]]: result.bins(key) for key in compared}

usual = result.labels.mean()
threshold = np.array([max(round(2 * usual / (1 + usual), 2), 0.01)])  # twice the odds
benefits = {
    name: 100 * net_benefit(one, threshold).item() for name, one in bins.items()
}
best = max(benefits, key=benefits.get)

# %% tags=["remove-input"]
if min(map(len, bins.values())) >= FEWEST_BINS:
    show_figure(
        decision_curves(bins),
        """Decision curves: the net benefit of each model at each threshold. Higher is better.
        Patients are flagged in groups, which makes the steps.""",
    )
    say(f"""For someone who acts at a risk of {threshold.item():.0%}, the highest curve is that of
    “{best}”, though a small lead may be luck. Its net benefit is {number(benefits[best], ".1f")},
    which is like finding that many outcomes in every 100 predictions with no false alarms.""")
else:
    say("There are too few test patients to draw net benefit from groups of them.")

# %% [markdown]
# What if a hospital used the network from the paper's design? It learned from a sample in which the
# outcome was common {cite:p}`reps2021design`. We try it on those prospective test patients whom it
# has not seen.

# %%
fresh = new_to(paper.cohort, task.cohort.rows["patient_id"][test], study.seed)
both = result.on(fresh, keys=[])
if not paper.too_small and both.rows.select(rarer_outcome()).item() >= MIN_PATIENTS:
    sources = {"paper": paper.compare(paper.papers_models()), "prospective": result}
    for design, source in sources.items():
        model = source.tuned[cnn][0].model
        found = model.predict_proba(task.sentences[test[fresh]])[:, 1]
        both.add(("cnn", design), found.astype(float))
show_table(
    {"trained in": f"{key[1]} design", "AUROC": both[key]["auroc"]} | in_use(both, key)
    for key in both.scores
)

# %% tags=["remove-input"]
if both.risks:
    say(f"""The network from the paper's design gives a mean risk of
    {both.risks["cnn", "paper"].mean():.0%}, where the rate of the outcome is
    {privacy.rate_of(both.rows)}. Its risks cannot be used as they are.""")
else:
    say("Too few test patients are new to the networks of both designs.")

# %% [markdown]
# ## For whom does it work?
#
# An average can hide a group that is served badly. We score Deepr+ within each sex and band of age,
# and within any columns that the `subgroups` setting names. AUROC is often lower inside an age
# band, because age no longer helps there. An intercept above 0 means that a group's risks are too
# low.

# %%
groups = []
patients, columns = task.records.patients, study.settings.subgroups
traits = list(subgroups_of(result.rows, patients, columns))
for trait, members, _ in traits:
    for group, rows in members.items():
        part = result.on(rows, [PLUS])
        groups.append(
            {
                "group": f"{trait}: {group}",
                "patients": privacy.count(part.rows["patient_id"].n_unique()),
                "outcome rate": privacy.rate_of(part.rows),
                "AUROC": part[PLUS]["auroc"],
                "intercept": part.calibration(PLUS).intercept,
            }
        )
needs = f"A group needs {MIN_PATIENTS} patients with each outcome to be listed."
show_table(groups, needs if traits else "These records give no sex or age.")
misjudged = [
    f"too {'low' if row['intercept'].sign > 0 else 'high'} for {row['group']}"
    for row in groups
    if row["intercept"].sign
]

# %% tags=["remove-input"]
if misjudged:
    show_table({"the risks are measurably": fault} for fault in misjudged)
elif groups:
    say("The risks are not measurably too high or too low in any of these groups.")

# %% [markdown]
# Here is the same for readmission in MEPS, with its files of age and sex, as the mean of five
# seeds.

# %%
say_recorded()
name = "MEPS readmission"
real_groups = [
    {
        "group": group,
        "AUROC": record.estimates(name, design)["deepr_plus"],
        "intercept": record.estimates(name, design, "intercept")["deepr_plus"],
    }
    for group, design in record.designs(name, "group").items()
]
show_table(real_groups)
worst, *_, best = sorted(real_groups, key=lambda row: row["AUROC"])

# %% tags=["remove-input"]
say(f"""Deepr+ ranks best in the group “{best["group"]}”, and worst in “{worst["group"]}”, where
its AUROC is {worst["AUROC"].value:.2f}. A hospital that serves mostly the second group should
expect that figure, and not the overall one.""")

# %% [markdown]
# ## Does it last?
#
# A model in use has learned only from the past. So, in this book's records again, we test on the
# latest 30% of the predictions, and train only on outcomes that were known before that period
# began. To see what that costs, we also train on equally many rows from any date.
#
# Word2vec and the search over penalties would have seen the later period, so these models go
# without both. Deepr+ is pre-trained only on the days before that period.

# %%
say_source(task.records, privacy)
cohort, periods = task.cohort, {}
early, left_out = if_supported(split_by_time, cohort, timedelta(task.horizon_days))
if early:
    plain = {key: candidates[key].without_vectors() for key in (cnn, PLUS)}
    opens = cohort.rows["index_time"][early.test].min()
    until = {"past": opens and opens.date() - timedelta(1), "any": None}
    folds = {"past": early, "any": from_any_time(cohort, early, study.seed)}
    trials = {
        name: Trial(
            cohort, [fold], plain | {PLUS: task.pretrained(plain[PLUS], until[name])}
        )
        for name, fold in folds.items()
    }
    periods = run_trials(study, trials)
    left_out += ["There are too few patients to split by time."] * (len(periods) < 2)
say_unsupported(left_out)

ageing = {}
if len(periods) == 2:
    past, any_date = periods["past"], periods["any"]
    ageing = {key: (past[key] - any_date[key])["auroc"] for key in plain}
    show_table(
        {
            "trained on the past": MODEL_NAMES[key[0]],
            "AUROC": past[key]["auroc"],
            "minus training on any date": ageing[key],
            "intercept": past.calibration(key).intercept,
        }
        for key in plain
    )

# %% tags=["remove-input"]
if ageing:
    worse = [change for change in ageing.values() if change.sign < 0]
    say(f"""{("Neither model is", "One model is", "Both models are")[len(worse)]} clearly harmed by
    learning only from the past. An intercept away from 0 means that the level of risk has
    drifted.""")

# %% [markdown] tags=["any-data"]
# ## What we learned
#
# - The way that patients are chosen can give a good score where there is nothing to predict. Try
#   your design on noise.
# - Split by patient, score each fold alone, and report the mean of seeds that you fixed beforehand.
# - A useful model must beat simple rivals, give risks that can be taken at their word, and do so
#   for every group and in later years.
#
# A walk shows what a design *can* do. It cannot say how much of the published scores was made that
# way, since the papers' data is private. And only another hospital's records can show that a model
# works elsewhere. {doc}`12_beyond` gives the network what its rivals were given.

# %% [markdown]
# ## Exercises
#
# **1.** Work out the made-up patient A's LACE points at the end of his second episode. It began as
# an emergency and lasted ten nights. He has had a heart attack and has diabetes, and his last
# emergency was ten weeks earlier. L is 1 for each night up to three, 4 for four to six nights, 5
# for up to thirteen, and then 7. A is 3 for an emergency. C is 1 for each of those two diseases,
# and E is 1 for each earlier emergency in six months.

# %% tags=["solution", "hide-cell"]
points = lace_points(example, his[1])
show_table(points.with_columns(total=points.sum_horizontal()), MADE_UP)

# %% [markdown]
# **2.** Of 100 patients a model flags 20, and 8 of those come back. Is it worth using for someone
# who would act at a risk of 25%? And at 50%?

# %% tags=["solution", "hide-cell"]
for risk in (0.25, 0.5):
    print(f"at {risk:.0%} the net benefit is {8 - 12 * risk / (1 - risk):g}")

# Flagging nobody has a net benefit of 0, so the model helps the first person and not
# the second.

# %% [markdown]
# **3.** Each step of a walk also fitted a nearly blind model, `SHORTCUT`. For readmission it sees
# only how many codes and gap words a sentence has, and for onset only the last `LAST_WORDS` events.
# How much does the network add to it?

# %% tags=["solution", "hide-cell"]
print("LAST_WORDS =", LAST_WORDS)
show_table(
    {"step": f"{name}: {step}", "the network's lead": one.lead(NETWORK, [SHORTCUT])}
    for name, steps in walked.items()
    for step, one in steps.items()
    if one
)

# %% [markdown]
# **4.** Repair the paper design's network without training it again. Shift its log odds from the
# rate that it learned to the rate among the prospective training patients. What does that mend?

# %% tags=["solution", "hide-cell"]
if both.risks:
    learned, true = (t.cohort.labels[t.folds[0].train].mean() for t in (paper, task))
    odds = logit(both.risks["cnn", "paper"]) + logit(true) - logit(learned)
    both.add(("shifted", ""), expit(odds))
    show_table([both.calibration(("shifted", ""))._asdict()])

# A shift moves the intercept, though not always to 0, since the designs differ in more
# than their rates. It cannot mend the slope or the ranking.
