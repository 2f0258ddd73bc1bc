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
# Both papers pick their patients with hindsight. Here we undo that one change at a time, first on
# records where there is nothing to predict. Then we ask of the prospective network what a clinical
# reviewer would; {doc}`tripod` has the full list. Some models in this chapter cheat on purpose,
# and none of those is written to `metrics.csv`.

# %% tags=["parameters"]
from types import SimpleNamespace

data = None  # a folder of records; None simulates them
config = None  # a YAML file of settings
size = None  # small, default or paper
seed = None
backend = None  # fast or keras
network = SimpleNamespace()  # options of the network, such as network.filters
min_events = None  # fewest events in an onset input
subgroups = None  # further columns of `patients` to compare

# %% tags=["hide-input"] mystnb={"code_prompt_show": "Show the set-up", "code_prompt_hide": "Hide"}
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl

from deeprlib.book.page import (
    in_words,
    say,
    say_source,
    say_unsupported,
    show_figure,
    show_table,
    standing,
)
from deeprlib.cohorts import (
    MIN_PATIENTS,
    WASHOUT_DAYS,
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
from deeprlib.evaluation import net_benefit, top_precision
from deeprlib.evaluation import subgroups as subgroups_of
from deeprlib.experiments.inspected import Inspected, retrained
from deeprlib.experiments.recorded import published
from deeprlib.experiments.walks import (
    LAST_WORDS,
    NETWORK,
    SHORTCUT,
    WALK_MODELS,
    supported_walks,
    take_walks,
    walks_without_signal,
)
from deeprlib.models import lace_points
from deeprlib.plots import decision_curves, walk_figure
from deeprlib.sentences import onset_sentences, records_before
from deeprlib.study import (
    BAGS_OF_WORDS,
    LACE,
    LENGTH,
    MODEL_NAMES,
    PLUS,
    Trial,
    best_model,
    example_records,
    open_study,
    run_trials,
)

study = open_study("audit")
privacy = study.privacy

# %% [markdown]
# ## One patient, by hand
#
# Patient A was readmitted, so Deepr's design makes him a case and draws any discharge of his but
# the last. Here are the three it can draw.

# %%
example = example_records()
his = readmission_cohort(example).rows.filter(patient_id="A").head(3)
show_table(his.select("index_time", "readmitted"))

# %% [markdown]
# All three get the label 1. No readmission followed the second. And the second and third come
# after his first readmission, so the event to be predicted is in the input, with a short gap word
# before it. A network can score well here by noticing what has already happened.
#
# ## A score from nothing
#
# A **walk** starts at a paper's design and makes one change at each step, keeping the earlier
# ones, until it reaches the prospective design.
#
# | Deepr's walk | what changes |
# |---|---|
# | Label the discharge | The label says what followed the drawn discharge. |
# | Allow a case's last discharge | Cases and controls draw by the same rule. |
# | Heed death and follow-up | A discharge needs a living patient and data for the whole horizon. |
# | Take every patient | The 1:1 sample goes, and the paper's split sizes with it. |
# | Take every discharge | Drawing one needs hindsight too: it depends on how many are to come. |
#
# | Che's walk | what changes |
# |---|---|
# | Cut the controls too | Each is cut as far into observation as a random case is, and then matched. |
# | Read the latest events | The last 250 before the cut, not the first 250. |
# | Ask for fewer events | Only where the two designs have different minimums. |
# | Take every control | The matching goes. |
# | Cut at a landmark | Nobody is cut on the eve of diagnosis, and onset must fall in a window. |
#
# Each step trains four models afresh: the network, the two bags of words, and a logistic regression
# on the **length of the record alone**.
#
# We first walk through simulated records with the signal switched off. Everyone has the same
# chance of an emergency, of diabetes and of death, whatever their record says. An honest design
# must give an AUROC of one half.

# %%
from_nothing = take_walks(walks_without_signal(study))


# %% tags=["remove-input"]
def aurocs(walked, note):
    return {
        f"{name.capitalize()}{note}": {
            step: {
                label: one[key]["auroc"] for key, label in WALK_MODELS.items() if one
            }
            for step, one in steps.items()
        }
        for name, steps in walked.items()
    }


def ends(steps):
    first, *_, last = steps.values()
    return {"the paper design": first, "the prospective design": last}


def network_at_ends(steps):
    return " and ".join(
        f"{one[NETWORK]['auroc']} in {design}"
        for design, one in ends(steps).items()
        if one
    )


show_figure(
    walk_figure(aurocs(from_nothing, ": simulated, no signal")),
    caption="""Simulated patients with nothing to predict, whatever the data of the rest of this
    book. Read downwards. Any real distance from the dashed line was made by the design, though
    about one interval in twenty misses it by luck. These models have no word2vec and no tuning, and
    learn from a small share of the patients so that most can be tested.""",
    alt="AUROC of four models at each step from the papers' designs to the prospective one, on "
    "simulated records with no signal.",
)

# %% [markdown]
# ## The walk
#
# Now the same steps on this book's records. We audit one disease, and use no hold-off. A step
# borrows its word vectors and penalties from the design whose splits it shares.

# %%
walks, left_out = supported_walks(study)
say_source(map(study.records, ("hospital", "claims")), privacy)
say_unsupported(left_out, anything_left=bool(walks))
walked = take_walks(walks)

# %% tags=["remove-input"]
show_figure(
    walk_figure(aurocs(walked, ": simulated" * privacy.simulated)),
    caption="""From each paper's design, at the top, to the prospective one. The test patients
    change between steps, so these intervals are not paired. A step can also raise the score: a 1:1
    sample leaves out many of the easy negatives, and matching hides what it matches on.""",
    alt="AUROC of the network, bag of words and record length at each step of each walk.",
)

# %% [markdown]
# ### What gives the label away?
#
# We count the patients whom each of Deepr's choices touches. We also give each design a model that
# is nearly blind: one that sees only how many codes and gap words a sentence has or, for onset,
# only its last few events.

# %% tags=["remove-input"]
sampled = [walk.paper for walk in walks if not walk.paper.too_small]
for task in sampled:
    if task.name == "readmission":
        flaws = paper_flaws(task.records, task.cohort)
        show_table(
            [
                {"in Deepr's design": flaw, "share": privacy.rate(*counts)}
                for flaw, counts in flaws.items()
            ],
            """The dead, and those soon out of sight, pass for patients who stayed well. Each can be
            counted only if the records give deaths, or have an end.""",
        )
show_table(
    [
        {
            "study": f"{name}, {design}",
            "the blind model sees": "length and gaps"
            if name == "readmission"
            else f"the last {LAST_WORDS} events",
            "its AUROC": one[SHORTCUT]["auroc"],
            "the network's lead": (one[NETWORK] - one[SHORTCUT])["auroc"],
        }
        for name, steps in walked.items()
        for design, one in ends(steps).items()
        if one
    ],
    "How much the network adds to a nearly blind model: paired differences, with 95% intervals.",
)

# %% [markdown]
# ### Does word2vec leak?
#
# Che's vectors seem to come from everyone's whole record, test patients and the disease's own
# codes included. This book leaves out the test patients. A stricter rule also stops each record at
# onset. We try all three on the same matched cohort.

# %%
LEAKY, STRICT = (
    "Everyone's whole records (a leak)",
    "Training patients' records before onset",
)


def by_word2vec_corpus(task):
    records, kinds = task.records, ["diagnosis", "medication"]
    everyone = records.patients.select("patient_id")
    first_codes = onsets(records, task.rules.target)
    cuts = everyone.join(
        first_codes, on="patient_id", how="left", maintain_order="left"
    )
    cut = pl.when("prevalent").then(date.min).otherwise("onset").fill_null(date.max)
    before = records_before(records, cuts.with_columns(index_time=cut), kinds)
    starts = {
        LEAKY: task.learn_vectors(
            records_before(records, everyone, kinds), owners=None
        ),
        "Training patients' whole records": task.vectors,
        STRICT: task.learn_vectors(before, owners=everyone["patient_id"]),
    }
    return task.compare({name: task.network(start) for name, start in starts.items()})


matched = [task for task in sampled if task.rules]
corpora = {task.name: by_word2vec_corpus(task) for task in matched}

# %% tags=["remove-input"]
show_table(
    {
        f"{name}: word2vec reads": key[0],
        "AUROC": one[key]["auroc"],
        "minus the strictest": None
        if key[0] == STRICT
        else (one[key] - one[STRICT])["auroc"],
    }
    for name, one in corpora.items()
    for key in one.scores
)

# %% [markdown]
# ### Is early prediction early?
#
# A hold-off drops the cases with short records, so the rows of Che's Table 3 describe different
# people. A **fixed** cohort keeps, at every hold-off, only the matched sets that survive the
# longest. And a first code soon after observation starts may belong to an old illness. A
# **washout** keeps only the cases who were first watched for a year without one.


# %%
def by_cohort(task):
    cohorts = {}
    for days in (0, 90, 180):
        rules = replace(task.rules, holdoff_days=days)
        cohort = onset_cohort(
            task.records, task.cohort.task, rules, "paper", study.seed
        )
        cohorts["shrinking", days] = cohort
    cohorts |= {
        ("fixed", days): held_off(cohorts["shrinking", 180], days)
        for days in (0, 90, 180)
    }
    cohorts["washed out", 90] = washed_out(cohorts["shrinking", 90])
    trials, network = {}, task.network()
    for name, cohort in cohorts.items():
        words = onset_sentences(task.records, cohort, task.rules.target.kinds)
        folds = folds_for(cohort, study.seed, task.pooled)
        trials[name] = Trial(cohort, folds, {NETWORK: replace(network, inputs=words)})
    return run_trials(study, trials)


holdoffs = {task.name: by_cohort(task) for task in matched}

# %% tags=["remove-input"]
show_table(
    [
        {
            "disease": name,
            "cohort": kind,
            "hold-off": days,
            "cases": privacy.count(int(one.cohort.labels.sum())),
            "the network's AUROC": one[NETWORK]["auroc"],
        }
        for name, cohorts in holdoffs.items()
        for (kind, days), one in cohorts.items()
    ],
    f"""Che's design, with 95% intervals. The washout is {WASHOUT_DAYS} days. A cohort with too few
    patients is not listed.""",
)

# %% [markdown]
# ## Against stronger rivals
#
# From here on we follow one study: readmission, if the data allows. Neither paper tried a model of
# how much care a patient has had. We add four rivals to the two bags of words:
#
# - **Record length alone.**
# - **LACE** {cite:p}`vanwalraven2010lace` gives points for the **L**ength of the stay, an **A**cute
#   (unplanned) admission, **C**omorbidity and recent **E**mergencies. Comorbidity means the
#   patient's other diseases, scored after {cite:t}`charlson1987index`. LACE was made for death or
#   readmission within 30 days, so we refit the step from points to risk.
# - **Logistic regression on care** and **LightGBM on care**, which is boosted trees
#   {cite:p}`ke2017lightgbm`, see the codes, each stay and visit, how recent they are, and age and
#   sex where the records give them. That is more than the network is given.
#
# The network of {doc}`12_beyond`, **Deepr+**, is told as much as those two. It stands here because
# it is often the model that is saved, and the saved model is the one that must pass the audit.
#
# Each model with a penalty or a size to choose is tuned for log loss, as in {doc}`05_readmission`.

# %%
usable = [walk for walk in walks if not walk.prospective.too_small]
if not usable:
    say_unsupported(["The rest needs a prospective cohort."], anything_left=False)
paper, task = usable[0].paper, usable[0].prospective
simple, left_out = task.simple_models()
candidates = simple | task.contenders()
result = task.compare(candidates)
study.report(result)

# %% tags=["remove-input"]
say_unsupported(left_out)
network = result.key("cnn")
kept = best_model(task, *(result.tuned[key][0] for key in (network, PLUS)))
saved = network if isinstance(kept, str) else result.key(kept.card.model)
say(
    kept
    if isinstance(kept, str)
    else f"""Of the two networks, the one that the next chapter
saves is “{MODEL_NAMES[saved[0]]}”. The tables below have it before its last calibration, and the
book's first page after."""
)
leads = {key: (result[network] - result[key])["auroc"] for key in candidates}
del leads[network]
show_table(
    [
        {
            "model": MODEL_NAMES[key[0]],
            "AUROC": result[key]["auroc"],
            "the network's lead": leads.get(key),
            "AUPRC": result[key]["auprc"],
            "Brier score": result[key]["brier"],
        }
        for key in candidates
    ],
    f"""{task.outcome.capitalize()} in the prospective design, with 95% intervals from resampling
    patients. The lead is a paired difference in AUROC. The Brier score is the mean squared error of
    the risks, so less is better.""",
)
if LACE in candidates and "emergency" not in task.records.events["setting"]:
    say("""These records hold no emergency visits, so LACE counts only earlier unplanned admissions
    as emergencies, and may do worse than it could.""")

# %% [markdown]
# ### Would another seed agree?
#
# An interval covers the luck of the test sample. For the luck of training we train the network
# again, from other seeds and, for Deepr, other shuffles. {doc}`09_motifs` does the same for the
# motifs.


# %%
def large_enough(rows):
    return rows.select(rarer_outcome()).item() >= MIN_PATIENTS


metrics = {"paper": ("accuracy", "accuracy"), "prospective": ("auroc", "AUROC")}
tuned = {} if paper.too_small else {paper: paper.compare(paper.papers_models())}
compared, gains = tuned | {task: result}, {}
first = [
    Inspected.chosen(one, one.network(), c.tuned[network][0])
    for one, c in compared.items()
]
runs = [first, *(retrained(first, shift) for shift in range(1, study.size.seeds))]
for (one, comparison), *again in zip(compared.items(), *runs, strict=True):
    test, (metric, _) = one.folds[0].test, metrics[one.cohort.design]
    fold = comparison.on(np.arange(len(test)), one.bags_of_words())
    if large_enough(fold.rows):
        better = max(fold.scores.values(), key=lambda bag: bag[metric])
        risks = (run.model.predict_proba(run.sentences[test])[:, 1] for run in again)
        gains[one] = [fold.score(found) - better for found in risks]

# %% tags=["remove-input"]
show_table(
    [
        {"gain in": f"{title}, {one.cohort.design} design"}
        | {f"seed {study.seed + n}": run[metric] for n, run in enumerate(runs)}
        | {"spread": float(np.ptp([run[metric].value for run in runs]))}
        for one, runs in gains.items()
        for metric, title in [metrics[one.cohort.design]]
    ],
    "The network minus the better bag of words: paired differences, and their range over the seeds.",
)
if paper in gains and paper.name == "readmission":
    theirs = {(m, v): value for m, v, value in published("deepr_table_1").rows()}
    reach = 1.96 * gains[paper][0].standard_error("accuracy")
    say(f"""The paper reports a gain in accuracy of
    {theirs[network] - theirs["bow_lr", "with time"]:.3f}, on its 1,660 test patients. With the
    {privacy.count(tuned[paper].rows.height)} here, the luck of the test sample alone gives such a
    gain a 95% interval that reaches {reach:.3f} to either side.""")

# %% [markdown]
# ## Would acting on it help?
#
# Risks are **calibrated** if they can be taken at their word. We regress the outcome on their log
# odds. A **slope** under 1 means that they are too extreme, and an **intercept** under 0 that they
# are too high. A ward that can follow up only a few patients cares more about **precision**: the
# outcome rate among those at highest risk.


# %%
def in_use(result, key):
    least = privacy.least_of_each_outcome
    tops = top_precision(result.rows, result.risks[key], (0.05, 0.1), least)
    return result.calibration(key)._asdict() | {
        f"precision, top {share}%": top or "withheld"
        for share, top in zip((5, 10), tops, strict=True)
    }


# %% tags=["remove-input"]
overall = privacy.rate_of(result.rows)
show_table(
    [{"model": MODEL_NAMES[key[0]]} | in_use(result, key) for key in candidates],
    f"""Calibration and precision, with 95% intervals, before any recalibration. Flagging at random
    would have a precision of {overall}.""",
)

# %% [markdown]
# Whoever flags patients at a risk of one in five accepts four false alarms for each true one. So
# each false alarm costs a quarter of a true one, and what is left is the **net benefit**
# {cite:p}`vickers2006decision`. A model is of use only where it beats both flagging everyone and
# flagging nobody.

# %% tags=["remove-input"]
order = dict.fromkeys([saved, network, *(key for key in candidates if key != LENGTH)])
bins = {MODEL_NAMES[key[0]]: result.bins(key) for key in order}
show_figure(
    decision_curves(bins),
    caption="""Decision curves, in true alarms per 100 predictions after paying for the false ones.
    Whole bins of patients are flagged, which makes the curves a little rough.""",
    alt="Net benefit against the risk threshold for each model, and for flagging everyone or nobody.",
)

# %% [markdown]
# ### The paper design's network, at the true prevalence
#
# A model trained on a balanced sample has learned that the outcome is common
# {cite:p}`reps2021design`. We take the network from the paper design to the prospective test
# patients, leaving out any that it learned from.

# %%
both, test = None, task.folds[0].test
fresh = new_to(paper.cohort, task.cohort.rows["patient_id"][test], study.seed)
if tuned and large_enough(result.rows[fresh]):
    both = result.on(fresh, keys=[])
    for design, source in {"paper": tuned[paper], "prospective": result}.items():
        model = source.tuned[network][0].model
        both.add(
            ("cnn", design),
            model.predict_proba(task.sentences[test[fresh]])[:, 1].astype(float),
        )
else:
    say_unsupported(["Too few test patients are new to the networks of both designs."])

# %% tags=["remove-input"]
if both:
    threshold = np.array([round(2 * both.labels.mean() / (1 + both.labels.mean()), 2)])
    show_table(
        [
            {"trained in": f"{key[1]} design", "AUROC": both[key]["auroc"]}
            | {
                name: value
                for name, value in in_use(both, key).items()
                if name != "precision, top 5%"
            }
            | {"net benefit": 100 * net_benefit(both.bins(key), threshold).item()}
            for key in both.scores
        ],
        f"""The two networks on the same prospective rows. Net benefit is per 100 predictions, at a
        threshold of {threshold.item():.0%}, which is about twice the usual odds.""",
    )

# %% [markdown]
# ## For whom, and for how long?
#
# An average can hide a group that is served badly. The `subgroups` setting adds columns of your
# own to sex and age.

# %%
groups, any_left_out, trees = [], False, result.key("boosted_trees")
for trait, members, some_left_out in subgroups_of(
    result.rows, task.records.patients, study.settings.subgroups
):
    any_left_out |= some_left_out
    for group, rows in members.items():
        part = result.on(rows, [saved, trees])
        groups.append(
            {
                "group": f"{trait}: {group}",
                "patients": privacy.count(part.rows["patient_id"].n_unique()),
                "outcome rate": privacy.rate(int(part.labels.sum()), len(rows)),
                f"AUROC, {MODEL_NAMES[saved[0]]}": part[saved]["auroc"],
                "AUROC, LightGBM": part[trees]["auroc"],
                "the former's intercept": part.calibration(saved).intercept,
            }
        )

# %% tags=["remove-input"]
if groups:
    show_table(
        groups,
        """Test patients by group, with 95% intervals. AUROC is often lower inside an age band,
        where age no longer helps. An intercept above 0 means that the group's risks are too
        low.""",
    )
if any_left_out:
    say(
        "Groups with under 11 patients of either outcome, or past a trait's 12 largest, are left out."
    )
elif not groups:
    say_unsupported(["The records give no sex, date of birth or other group."])

# %% [markdown]
# A model in use has learned only from the past. So we test on the latest 30% of prediction
# times, and learn only from labels that were known before that period began. No patient is on both
# sides. For comparison, each model also learns from equally many rows of any date.

# %%
cohort, horizon, periods = task.cohort, timedelta(task.horizon_days), None
early, left_out = if_supported(split_by_time, cohort, horizon)
if early:
    plain = {key: one.without_vectors() for key, one in candidates.items()}
    folds = {"past": early, "any": from_any_time(cohort, early, study.seed)}
    found = run_trials(
        study, {name: Trial(cohort, [fold], plain) for name, fold in folds.items()}
    )
    if len(found) == len(folds):
        periods = found["past"], found["any"]
    else:
        left_out = [
            "The records hold too few patients, or too short a period, to split by time."
        ]

# %% tags=["remove-input"]
say_unsupported(left_out)
if periods:
    past, any_time = periods
    show_table(
        [
            {
                "model": MODEL_NAMES[key[0]],
                "AUROC, from the past": past[key]["auroc"],
                "minus from any date": (past[key] - any_time[key])["auroc"],
                "intercept": past.calibration(key).intercept,
            }
            for key in candidates
        ],
        """A split by time, with 95% intervals. Word2vec and the grid search would have seen the
        later period, so these models go without both.""",
    )

# %% [markdown]
# ## What we learned

# %% tags=["remove-input"]
for name, steps in from_nothing.items():
    scores = steps["The paper's design"][NETWORK]
    finding = "makes no score that we can detect"
    if scores["auroc"].value > 0.5 + 3 * scores.standard_error("auroc"):
        finding = "makes a score"
    elif scores["auroc"].low > 0.5:
        finding = "is just above chance, which could be luck"
    say(f"""**From nothing, {name}.** The paper design {finding}. On simulated patients with no
    signal the network gets {network_at_ends(steps)}.""")
for name, steps in walked.items():
    found = {step: one[NETWORK]["auroc"].value for step, one in steps.items() if one}
    moves = dict(zip(list(found)[1:], np.diff(list(found.values())), strict=True))
    text = f"**The walk, {name}.** The network gets {network_at_ends(steps)}."
    if len(found) == len(steps):
        step = max(moves, key=lambda step: abs(moves[step]))
        kind = "rise" if moves[step] > 0 else "fall"
        text += f" Its largest move is a {kind} of {abs(moves[step]):.3f}, at “{step}”."
    say(text)
for one in corpora.values():
    leak = (one[LEAKY] - one[STRICT])["auroc"]
    say(f"**Word2vec.** {in_words(leak, 'The leaky corpus', 'the strictest')}.")
named = {key: MODEL_NAMES[key[0]] for key in leads}
rivals = {
    n if n.startswith(("LACE", "Light", "Deepr")) else n.lower(): leads[key]
    for key, n in named.items()
    if key[0] not in BAGS_OF_WORDS
} | {"the better bag of words": result.lead(network)}
say(f"**Rivals.** In prospective AUROC {standing('the network', rivals)}.")
for key in dict.fromkeys([network, saved]):
    slope, intercept = result.calibration(key)
    sound = slope.low <= 1 <= slope.high and intercept.sign == 0
    say(f"""**Calibration.** {MODEL_NAMES[key[0]]} has a slope of {slope:.2f} and an intercept of
    {intercept:.2f}, so its risks
    {"show no clear miscalibration" if sound else "are measurably off"}.""")
if periods:
    ageing = (past[network] - any_time[network])["auroc"]
    say(f"""**Time.** {in_words(ageing, "The network from the past", "the one from any date")}.
    Its intercept in the later period is {past.calibration(network).intercept:.2f}.""")

# %% [markdown]
# A walk shows what a design *can* do, on these records. It cannot say how much of the published
# scores was made that way, since the papers' data is private. The size of each step also depends on
# the order of the steps. And all of this is one source of data: only another hospital's records can
# show that a model travels. {doc}`12_beyond` gives the network what its rivals were given.
#
# ## Exercises
#
# **1.** Work out patient A's LACE points at his second discharge. The episode began as an emergency
# and lasted ten nights. He has had a heart attack and has diabetes, and his last emergency was ten
# weeks earlier.

# %% tags=["solution", "hide-cell"]
points = lace_points(example, his[1])
show_table(points.with_columns(total=points.sum_horizontal()))

# %% [markdown]
# **2.** Of 100 discharges a model flags 20, and 8 of those come back. Is it worth using for someone
# who would act at a risk of 25%? At 50%?

# %% tags=["solution", "hide-cell"]
for risk in (0.25, 0.5):
    benefit = 8 - 12 * risk / (1 - risk)
    answer = "better" if benefit > 0 else "worse"
    say(f"At {risk:.0%} the net benefit is {benefit:g}: {answer} than flagging nobody.")

# %% [markdown]
# **3.** Does the network owe its score from nothing to convolutions? Compare it with bag of words
# and record length in Deepr's design.

# %% tags=["solution", "hide-cell"]
start = from_nothing["readmission"]["The paper's design"]
leads = {
    "the better bag of words": start.lead(NETWORK),
    "record length alone": start.lead(NETWORK, [LENGTH]),
}
for rival, lead in leads.items():
    say(f"With no signal, {in_words(lead, 'the network', rival)}.")

# %% [markdown]
# **4.** Change the method: repair the paper design's network without retraining. Shift its log odds
# from the prevalence that it learned to that of the prospective training patients. What does that
# mend, and what not?

# %% tags=["solution", "hide-cell"]
from scipy.special import expit, logit

if both:
    learned, true = (t.cohort.labels[t.folds[0].train].mean() for t in (paper, task))
    odds = logit(both.risks["cnn", "paper"].astype(float))
    shifts = 0.0, float(logit(true) - logit(learned))
    for shift in shifts:
        both.add(("shifted", shift), expit(odds + shift))
    show_table(
        {"log odds shifted by": shift} | both.calibration(("shifted", shift))._asdict()
        for shift in shifts
    )
say("A shift moves the intercept. It cannot mend the slope, or the ranking.")
