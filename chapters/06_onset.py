# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Onset
#
# Can the same network see heart failure or diabetes coming?
#
# In heart failure the heart pumps too weakly, and in diabetes blood sugar stays too high. Both
# often come on slowly. {cite:t}`che2017exploiting` looked for the signs in diagnoses and drugs, and
# added a question: does it help to learn the codes' vectors first? Here we rebuild their matched
# cohorts and their Tables 1 and 2, put each of their conclusions to a test, and then see what is
# left at a real point of use.

# %% tags=["parameters"]
from types import SimpleNamespace

data = None  # a folder of records; None simulates them
config = None  # a YAML file of settings
size = None  # small, default or paper
seed = None
backend = None  # fast or keras
network = SimpleNamespace()  # options of the network, such as network.filters
min_events = None  # fewest events in an input
holdoff_days = None

# %% tags=["hide-input"] mystnb={"code_prompt_show": "Show the set-up", "code_prompt_hide": "Hide"}
import polars as pl

from deeprlib.book.page import (
    in_words,
    listed,
    say,
    say_recorded,
    say_source,
    say_unsupported,
    show_figure,
    show_table,
)
from deeprlib.book.summary import keep_and_summarise
from deeprlib.cohorts import TARGETS, OnsetRules, balance, onset_cohort, onsets
from deeprlib.experiments.che import (
    BASELINES,
    BINARY,
    BOW,
    CLOSE,
    CNN,
    NETWORK_INPUTS,
    POOLED_LR,
    POOLINGS,
    che_models,
    onset_claims,
)
from deeprlib.experiments.recorded import (
    MEAN_OF_DISEASES,
    Record,
    at_holdoff,
    beside,
    published,
)
from deeprlib.models import che_network
from deeprlib.plots import architecture, cohort_flow, intervals
from deeprlib.records import simulate
from deeprlib.sentences import onset_sentences, records_before
from deeprlib.study import (
    example_records,
    open_study,
    simulated_records,
    supported_tasks,
)

study = open_study("onset")

# %% [markdown]
# ## One case, by hand
#
# **Onset** is the day of a patient's first code for the disease. For heart failure we take the
# usual list of codes {cite:p}`quan2005coding`. Patient A's first heart-failure code was written at
# a discharge, but everything about that stay would give it away. So onset moves back to the day the
# episode began.

# %%
example, target = example_records(), TARGETS["heart_failure"]
case = onsets(example, target)
show_table(case.select("patient_id", "onset"))

# %% [markdown]
# The input is every diagnosis and medication from days before that. Unlike Deepr's, this sentence
# has full codes and no gap words. Codes of one day go in alphabetical order. For diabetes we
# leave out medications, since some would give the answer away.

# %%
before = case.with_columns(index_time="onset")
(sentence,) = records_before(example, before, target.kinds)
" ".join(sentence)

# %% [markdown]
# Che's network is Deepr with other options: tanh for ReLU, a fully connected layer under the
# output, and the AdaDelta optimiser {cite:p}`zeiler2012adadelta`. Where the book speaks of both
# studies, “the paper's network” means Deepr for readmission and this one for onset. Here is a
# miniature, trained on simulated insurance claims.

# %%
claims = simulated_records(simulate("claims", 3000, study.seed), "claims")
sample = onset_cohort(
    claims, "heart_failure", OnsetRules(target, min_events=10), "paper"
)
sentences = onset_sentences(claims, sample, target.kinds)
miniature = che_network(study.seed, embedding_dim=5, filters=3, widths=[2, 3], hidden=4)
miniature = miniature.fit(sentences, sample.labels)

# %% tags=["remove-input"]
shown = next(
    words for words, label in zip(sentences, sample.labels, strict=True) if label
)
show_figure(
    architecture(miniature, shown[-14:]),
    caption="""Che's Figure 1, drawn from the last events of a simulated case and a miniature
    network. Read upwards. Diagnoses are blue and medications pink. The lower three filters have
    width 2 and the upper three width 3; each one's strongest response is outlined.""",
    alt="A sequence of codes becomes word vectors, filter responses of two widths, one pooled "
    "column, and a risk.",
)

# %% [markdown]
# ## Cases and controls
#
# In the paper design every patient with an onset, and enough events before it, is a case. Each gets
# two controls who never have the disease, as alike as the records allow in sex, age and record
# length. This is **matching**. We match within each split, so a set is never divided.

# %%
tasks, left_out = supported_tasks(study, study.settings.targets, "paper")
records = study.records("claims")
say_source(records, study.privacy)
say_unsupported(left_out, anything_left=bool(tasks))

# %% tags=["remove-input"]
privacy = study.privacy
show_figure(
    cohort_flow({name: task.cohort for name, task in tasks.items()}, privacy),
    caption=f"""The matched cohorts. The hold-off, a time before onset that is hidden from the
    model, is {study.settings.holdoff_days} days.""",
    alt="Flow diagrams from all patients to the matched cohort, for each disease.",
)
traits = {"sex": "sex", "birth": "age"}
if lacking := [traits[name] for name in traits if not records.patients[name].count()]:
    say(
        f"The records give no {' or '.join(lacking)}, so matching uses only what is left."
    )
if "medication" not in records.events["kind"]:
    say("The records hold no medications, so every input is diagnoses alone.")


def say_pooled(tasks):
    if few := [name for name, task in tasks.items() if task.pooled]:
        say(f"""There are few cases of {listed(few)}, so the three splits above are not used. We
        test every patient once, in five folds, and average the five folds' scores. Expect wide
        intervals.""")


say_pooled(tasks)

# %% [markdown]
# Did the matching work? The **standardised difference** is the gap between the two means, in
# standard deviations. Within 0.1 of zero is usually called balanced.

# %%
balances = pl.concat(
    privacy.common(balance(task.cohort.rows)).select(
        pl.lit(name).alias("disease"), pl.all()
    )
    for name, task in tasks.items()
)

# %% tags=["remove-input"]
show_table(
    balances.drop("patients")
    .with_columns(
        pl.col("cases", "controls")
        .round_sig_figs(2)
        .cast(pl.String)
        .str.strip_suffix(".0")
    )
    .rename({"difference": "standardised difference"}),
    "Means among the cases and their matched controls.",
)

# %% [markdown]
# ## The models
#
# Word2vec learns a vector of 200 numbers for each code, from a window of 20 events either side, in
# training patients' whole records. The tables keep the paper's labels, in which the network is
# **CNN**. It can take:
#
# - **W2v**: those vectors, fixed. It can also fine-tune them, or use both versions side by side.
# - **Rand**: random vectors, trained with the network.
# - **Raw**: no vectors at all, but one input for each code.
#
# Two more networks test claims for which the paper gives no figures. It says that tanh did better
# than other activations, so one network has **ReLU** in its place. It says that the network
# captures the order of events, so another learns from, and is tested on, **shuffled** records.
#
# The baselines are logistic regression (LR), a linear support vector machine (SVM) and a random
# forest (RF). They take counts (**BofW**) or the record's vectors pooled into one: by sum, average
# or maximum, or by sum, minimum and maximum together (**W2v-All**). So “LR, BofW” is the paper's
# bag of words. As in {doc}`05_readmission`, we add a **binary** one, which notes only whether each
# code occurs, and we tune every model for log loss.

# %%
networks = [("cnn", inputs) for inputs in NETWORK_INPUTS]
poolings = [("pooled_lr", inputs) for inputs in POOLINGS]
results = {
    name: task.compare(che_models(task, networks + BASELINES + poolings))
    for name, task in tasks.items()
}
study.report(*results.values())

# %% [markdown]
# ## Table 1: the network against the baselines


# %% tags=["remove-input"]
def label(key):
    model = "lr" if key == BINARY else key[0].split("_")[-1]
    return f"{model.upper()}, {key[1]}"


def paper_rows(table, disease):
    rows = published(table).filter(disease=disease).to_dicts()
    return {(row["model"], row["variant"]): row for row in rows}


def show_beside(table, keys, metrics, caption):
    for name, result in results.items():
        theirs, blank = paper_rows(table, name), dict.fromkeys(metrics)
        show_table(
            [
                {name: label(key)} | beside(theirs.get(key, blank), result[key])
                for key in keys
            ],
            f"{caption} for {name}, in the paper design, with 95% intervals.",
        )


def auroc_panels(comparisons, keys):
    return {
        name: {label(k): one[k]["auroc"] for k in keys}
        for name, one in comparisons.items()
    }


show_beside("che_table_1", networks + BASELINES, ["accuracy", "auroc"], "Table 1")
show_figure(
    intervals(
        auroc_panels(results, networks + BASELINES),
        "AUROC",
        {
            name: {
                label(key): row["auroc"]
                for key, row in paper_rows("che_table_1", name).items()
            }
            for name in results
        },
    ),
    caption="""AUROC in the paper design, beside the published figures. Those come from other
    patients, so compare the order of the models, not the level. The one-width network has as many
    filters as the others, all of the narrowest width.""",
    alt="AUROC with intervals for the networks and baselines, with the published values marked.",
)

# %% [markdown]
# ## Table 2: learned vectors against counts
#
# Hold the model fixed at logistic regression and change only its input. **Rand-Sum** adds up random
# vectors, so it shows what compression does with no learning at all. **Max F1** is the best
# harmonic mean of precision and recall at any threshold.

# %% tags=["remove-input"]
show_beside(
    "che_table_2",
    [BOW, BINARY, *poolings],
    ["accuracy", "auroc", "auprc", "max_f1"],
    "Table 2",
)
show_figure(
    intervals(
        {
            name: {
                key[1]: (result[key] - result[BOW])["auroc"]
                for key in [BINARY, *poolings]
            }
            for name, result in results.items()
        },
        "AUROC minus that of counts",
        {
            name: {key[1]: rows[key]["auroc"] - rows[BOW]["auroc"] for key in poolings}
            for name in results
            if (rows := paper_rows("che_table_2", name))
        },
        dict.fromkeys(results, ("no better than counts", 0)),
    ),
    caption="What each other input gains over counts, in logistic regression: paired differences.",
    alt="Paired AUROC differences between six other inputs and raw counts.",
)

# %% [markdown]
# ## Do the paper's claims hold?
#
# Each claim says that some paired differences in AUROC are positive. It **holds** if all their
# intervals are above zero, and **does not hold** if one is wholly below. Otherwise we cannot
# tell.

# %%
verdicts = [
    row for name, result in results.items() for row in onset_claims(name, result)
]

# %% tags=["remove-input"]
show_table(
    verdicts,
    f"""The paper's claims, on this run's patients. “Among the best” and “loses little” allow a
    shortfall of {CLOSE}. With this many tests, the odd verdict will be luck.""",
)

# %% [markdown]
# ## At a real point of use
#
# A case's record above ends on the eve of diagnosis, and a control's ends nowhere in particular.
# No clinic knows when that eve is. The prospective design takes everyone at a **landmark**, a
# fixed time after their observation starts, and asks who falls ill in the window that follows.

# %%
landmarks, left_out = supported_tasks(study, study.settings.targets, "prospective")
say_unsupported(left_out, anything_left=bool(landmarks))
chosen = [CNN, ("cnn", "Rand"), BOW, BINARY, POOLED_LR]
prospective = {
    name: task.compare(che_models(task, chosen)) for name, task in landmarks.items()
}
study.report(*prospective.values())
for name, task in landmarks.items():  # for `deepr score`
    keep_and_summarise(task, task.bags_of_words(), prospective[name].tuned[CNN][0])

# %% tags=["remove-input"]
settings = study.settings
show_figure(
    cohort_flow({name: task.cohort for name, task in landmarks.items()}, privacy),
    caption=f"""The prospective cohorts. The landmark is day {settings.landmark_days} of
    observation, and the window is {settings.window_days} days long.""",
    alt="Flow diagrams from all patients to those eligible at the landmark, for each disease.",
)
say_pooled(landmarks)
bounds = {
    name: ("true risk: the upper bound", result.score(truth)["auroc"].value)
    for name, result in prospective.items()
    if (truth := landmarks[name].true_risks(result.rows)) is not None
}
show_figure(
    intervals(auroc_panels(prospective, chosen), "AUROC", reference=bounds),
    caption="AUROC in the prospective design, at natural prevalence.",
    alt="AUROC with intervals for five models at the landmark, for each disease.",
)

# %% [markdown]
# ## The same questions on real patients
#
# One disease gives few new cases, and so a wide interval. We therefore ask two of Che's questions
# of many chronic diseases. Does the network beat a good bag of words? And does it gain by starting
# from word2vec, and not from random vectors? {doc}`13_public_data` says how the diseases were
# chosen.

# %% tags=["remove-input"]
say_recorded()
record, real = Record.read(), {}
for title, rival in {"bag of words": None, "random start": "cnn_random"}.items():
    for design in ("paper", "prospective"):
        real[f"{design},\nover {title}"] = {
            name.removeprefix("MEPS").strip(", "): record.lead(
                name, at_holdoff(design, 0), over=rival
            )
            for name in [*record.diseases(design), MEAN_OF_DISEASES]
        }
show_figure(
    intervals(real, "lead in AUROC", reference=dict.fromkeys(real, ("no lead", 0))),
    caption=f"""The network's lead in MEPS, disease by disease. The mean is of the {record.averaged}
    that have enough cases at every hold-off. The two panels on the
    left set it against the better bag of words, and those on the right against the same network
    from a random start. A line that crosses the dashes does not show a lead.""",
    alt="The network's lead in AUROC, with intervals, for each chronic disease and for their mean.",
)
for design in ("paper", "prospective"):
    bag, start = (
        record.lead(MEAN_OF_DISEASES, at_holdoff(design, 0), over=o)
        for o in (None, "cnn_random")
    )
    say(f"""**In the {design} design,** on average,
    {in_words(bag, "the network", "the better bag of words")}. With word2vec
    {in_words(start, "it", "the same network without")}.""")

# %% [markdown]
# ## What we learned
#
# These conclusions are from this run's own patients, and not from the recorded results above.

# %% tags=["remove-input"]
for name, result in prospective.items():
    matched = (
        f", against {results[name][CNN]['auroc']} in the paper design"
        if name in results
        else ""
    )
    gain = in_words(result.lead(CNN), "the network", "the better bag of words")
    say(f"""**{name.capitalize()}.** At the landmark {gain}.
    Its AUROC there is {result[CNN]["auroc"]}{matched}.""")

# %% [markdown]
# The two designs also differ in who is eligible, so the gap between them is not all flaw. And a
# first code marks when a disease was written down, which can be long after it began. A model of
# onset is partly a model of when doctors start to look.
#
# {doc}`07_early_prediction` moves the cut back from the eve of diagnosis, and {doc}`11_audit`
# crosses from one design to the other a step at a time.
#
# ## Exercises
#
# **1.** Patient A also has diabetes. When was its onset, and what would the input be?

# %% tags=["solution", "hide-cell"]
diabetes = TARGETS["diabetes"]
first = onsets(example, diabetes).with_columns(index_time="onset")
(words,) = records_before(example, first, diabetes.kinds)
say(f"""Onset is {first["onset"][0]}, the day of admission, and the input is `{" ".join(words)}`.
The kidney disease coded in the same stay is not in it, and nor is any medication.""")

# %% [markdown]
# **2.** Matching should make record length useless as a predictor. Does it?

# %% tags=["solution", "hide-cell"]
for name, result in results.items():
    auroc = result.score(result.rows["events"].to_numpy())["auroc"]
    say(f"For {name}, length alone has an AUROC of {auroc}. Chance is 0.5.")

# %% [markdown]
# **3.** Change the method: give the network only the last five events of each matched record. How
# much of its score is left?

# %% tags=["solution", "hide-cell"]
name, task = next(iter(tasks.items()))
glance = task.network(max_words=5)
kept = task.compare({CNN: glance})[CNN]["auroc"]
say(f"""For {name}, AUROC is {kept}, against {results[name][CNN]["auroc"]} from the whole input.
What remains is signal from just before the cut.""")
