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
# often come on slowly. {cite:t}`che2017exploiting` looked for the early signs in diagnoses and
# drugs, and asked whether it helps to learn the codes' vectors first. In this chapter we rebuild
# their cohorts, fit two of their models by hand, compute their Tables 1 and 2, and test each of
# their conclusions. Then we see what is left when the network is used as a clinic would use it.

# %% tags=["parameters"]
from types import SimpleNamespace

data = None  # a folder of records; without one, they are simulated
config = None  # a YAML file of settings
size = None  # small, default or paper
seed = None
backend = None  # fast or keras
network = SimpleNamespace()  # options of the network, such as network.filters
min_events = None  # fewest events in an input
holdoff_days = None

# %% tags=["hide-input"] mystnb={"code_prompt_show": "Show the imports", "code_prompt_hide": "Hide"}
import numpy as np
import polars as pl
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from deeprlib import DeeprClassifier
from deeprlib.book.markup import beside
from deeprlib.book.page import (
    how_it_fares,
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
from deeprlib.evaluation import number, score
from deeprlib.experiments.che import (
    BASELINES,
    BINARY,
    BOW,
    CLOSE,
    CNN,
    NETWORK_INPUTS,
    POOLINGS,
    che_models,
    onset_claims,
)
from deeprlib.experiments.recorded import (
    CHES_TABLES,
    MEAN_OF_DISEASES,
    TITLES,
    Record,
    at_holdoff,
    published,
    row_name,
)
from deeprlib.models import PooledVectors, che_network
from deeprlib.plots import architecture, cohort_flow, intervals
from deeprlib.records import simulate
from deeprlib.sentences import onset_sentences, records_before
from deeprlib.study import (
    example_records,
    open_study,
    simulated_records,
    supported_tasks,
)

# %%
study = open_study("onset")

# %% [markdown]
# ## One made-up patient
#
# The **onset** of a disease is the day of a patient's first code for it. For heart failure we use
# the standard list of codes {cite:p}`quan2005coding`. The made-up patient A got his first such code
# on leaving hospital, but everything about that stay would give the answer away. So his onset moves
# back to the day on which the {term}`episode` began.

# %%
example, target = example_records(), TARGETS["heart_failure"]
case = onsets(example, target)
print(case["onset"].item())

# %% [markdown]
# The input is every diagnosis and medication from the days before that. Unlike Deepr's sentence,
# this one includes visits to the doctor, keeps each code whole, and has no gap words. Codes of the
# same day go in alphabetical order. For diabetes we leave out medications, since some are taken for
# nothing else.

# %%
(sentence,) = records_before(
    example, case.with_columns(index_time="onset"), target.kinds
)
print(*sentence)

# %% [markdown]
# Che's network is the one in {doc}`04_network` with three changes. In place of ReLU it uses
# **tanh**, which squeezes a number into the range from −1 to 1. It has a **hidden layer** between
# the patient vector and the output, whose units each take a weighted sum of all the filters and
# apply tanh. And it is trained by another optimiser, AdaDelta {cite:p}`zeiler2012adadelta`. We
# train a miniature of it on simulated insurance claims, and draw it.

# %%
claims = simulated_records(simulate("claims", 3000, study.seed), "claims")
sample = onset_cohort(
    claims, "heart_failure", OnsetRules(target, min_events=10), "paper"
)
miniature = che_network(study.seed, embedding_dim=5, filters=3, widths=[2, 3], hidden=4)
inputs = onset_sentences(claims, sample, target.kinds)
miniature.fit(inputs, sample.labels)
last_events = inputs[int(sample.labels.argmax())][-12:]

# %% tags=["remove-input"]
show_figure(
    architecture(miniature, last_events),
    """Our version of Che's Figure 1, for the last events of a simulated case. Read it upwards.
    Diagnoses are blue and medications pink. The lower three filters have width 2 and the upper
    three width 3, and each one's strongest response is outlined. The hidden layer is not drawn.""",
)

# %% [markdown]
# ## Cases and controls
#
# In Che's design, every patient who has an onset and enough events before it is a **case**. Each
# case gets two **controls**, who never have the disease and are as like the case as possible in
# sex, age and length of record. Choosing controls in this way is called **matching**. A case's
# record is cut at onset and a control's is not cut at all, and the model reads the first 250 events
# of each. A **hold-off** would move the cut earlier, which is the subject of the next chapter.
#
# Where cases are few, we divide the patients into five **folds**. Each fold is tested in turn by a
# model that learned from the others, and the five scores are averaged.

# %%
tasks, left_out = supported_tasks(study, study.settings.targets, "paper")
records, privacy = study.records("claims"), study.privacy
say_source(records, privacy)
say_unsupported(left_out, anything_left=bool(tasks))
cohorts = {name: task.cohort for name, task in tasks.items()}
lacking = [name for name in ("sex", "birth") if not records.patients[name].count()]
few = [name for name, task in tasks.items() if task.pooled]

# %% tags=["remove-input"]
show_figure(
    cohort_flow(cohorts, privacy),
    f"The matched cohorts, with a hold-off of {study.settings.holdoff_days} days.",
)
if lacking:
    say(
        f"""These records have no column for {" or ".join(lacking)}, so matching cannot use that."""
    )
if "medication" not in records.events["kind"]:
    say("These records hold no medications, so every input is diagnoses alone.")
if few:
    say(f"""There are few cases of {listed(few)}, so we use five folds in place of the three sets
    shown above.""")

# %% [markdown]
# Did the matching work? The **standardised difference** is the gap between the cases' mean and the
# controls', in standard deviations. Within 0.1 of zero is usually called balanced.

# %%
balances = pl.concat(
    privacy.common(balance(cohort.rows)).select(pl.lit(name).alias("disease"), pl.all())
    for name, cohort in cohorts.items()
)
means = (
    pl.col("cases", "controls").round_sig_figs(2).cast(pl.String).str.strip_suffix(".0")
)
headings = {"cases": "mean in cases", "controls": "mean in controls"}
show_table(balances.drop("patients").with_columns(means).rename(headings))
unbalanced = balances.filter(pl.col("difference").abs() > 0.1).height

# %% tags=["remove-input"]
say(f"""The groups are balanced in {balances.height - unbalanced} of these {balances.height}
rows.""")

# %% [markdown]
# ## Two models, by hand
#
# We take the first disease. Its task has learned {term}`word2vec` vectors from the training
# patients, with the paper's settings: 200 numbers for each code, and a window of 20 events.
#
# The paper's simplest use of them is to add up the vectors of a record's codes, and give the sum to
# a logistic regression.

# %%
task = next(iter(tasks.values()))
(train, dev, test), vectors = task.folds[0], task.vectors[0]
sentences, labels = task.sentences, task.cohort.labels

nothing = np.zeros(vectors.matrix.shape[1])
rare = vectors.get("RAREWORD", nothing)
summed = np.array(
    [sum((vectors.get(word, rare) for word in words), nothing) for words in sentences]
)
regression = make_pipeline(
    StandardScaler(), LogisticRegression(alpha=100, max_iter=1000)
)
regression.fit(summed[train], labels[train])
risks = {"summed vectors": regression.predict_proba(summed[test])[:, 1]}

# %% [markdown]
# The library's `PooledVectors` computes the same sums.

# %%
pooler = PooledVectors(("sum",), vectors).fit(sentences[train])
assert np.allclose(pooler.transform(sentences), summed, atol=1e-2)

# %% [markdown]
# The network reads the same vectors in order, and keeps them fixed while it trains.

# %%
cnn = DeeprClassifier(
    embedding_dim=len(nothing),
    pretrained=vectors,
    embedding="fixed",
    activation="tanh",
    hidden=100,
    optimizer="adadelta",
    max_words=250,
    min_count=5,
    random_state=study.seed,
)
cnn.fit(sentences[train], labels[train], (sentences[dev], labels[dev]))
risks["network"] = cnn.predict_proba(sentences[test])[:, 1]

for name, found in risks.items():
    print(f"{name}: AUROC {score(labels[test], found, resamples=200)['auroc']}")

# %% [markdown]
# Two scores with wide intervals settle little. The paper compares many more models, and so do we,
# with each one tuned as in {doc}`05_readmission`.

# %% [markdown] tags=["any-data"]
# ## The models of Che's tables
#
# We keep the paper's labels. The network is **CNN**, and it can take three kinds of input.
#
# - **W2v** is the word2vec vectors, kept fixed. They can also be fine-tuned, which means trained
#   further, or the network can read a fixed copy and a fine-tuned one side by side.
# - **Rand** is random vectors, trained with the network.
# - **Raw** is {term}`one-hot` input, with no vectors at all.
#
# The baselines are logistic regression (**LR**), a linear support vector machine (**SVM**) and a
# random forest (**RF**). Each takes either the counts of the codes (**BofW**), or the sum, minimum
# and maximum of their vectors (**W2v-All**). Table 2 also pools the vectors by their average
# (**W2v-Ave**), their sum or their maximum alone. **Rand-Sum** adds up random vectors, so it shows
# what pooling does with no learning at all. We add a binary bag of words. We also add three
# networks that test claims for which the paper gives no figures: one has a single filter width, one
# has ReLU, and one reads its events in a shuffled order.

# %% tags=["any-data"]
networks = [("cnn", inputs) for inputs in NETWORK_INPUTS]
poolings = [("pooled_lr", inputs) for inputs in POOLINGS]

# %% [markdown]
# ## Table 1: the network against the baselines

# %%
results = {
    name: task.compare(che_models(task, networks + BASELINES + poolings))
    for name, task in tasks.items()
}
study.report(*results.values())

# %% [markdown]
# Beneath each of our results is the published one, where there is one. It comes from other
# patients, so compare the order of the models and not their level. With two controls for each case,
# a model that always says “no” has an accuracy of two thirds.


# %% tags=["any-data"]
def label(key):
    model = "lr" if key == BINARY else key[0].split("_")[-1]
    return f"{model.upper()}, {key[1]}"


def published_value(table, disease, key, metric):
    row = published(table).filter(disease=disease, model=key[0], variant=key[1])
    return row[metric].first()


# %%
def show_beside(table, disease, keys, metrics):
    show_table(
        {disease: label(key)}
        | {
            TITLES[metric]: beside(
                results[disease][key][metric],
                published_value(table, disease, key, metric),
            )
            for metric in metrics
        }
        for key in keys
    )


# %%
for disease in results:
    show_beside("che_table_1", disease, networks + BASELINES, ["accuracy", "auroc"])
strongest = {
    disease: max(BASELINES, key=lambda key: result[key]["auroc"])
    for disease, result in results.items()
}
leads = {disease: one.lead(CNN, BASELINES) for disease, one in results.items()}

# %% tags=["remove-input"]
for disease, lead in leads.items():
    say(f"""For {disease}, the one of Table 1's baselines with the highest AUROC is
    “{label(strongest[disease])}”, and {in_words(lead, "the network on word2vec", "it")}. The claim
    that the network beats them all {how_it_fares(lead)} here.""")

# %% [markdown]
# ## Table 2: learned vectors against counts
#
# Table 2 holds the model fixed, at logistic regression, and changes only its input. (For diabetes,
# the paper's figures for W2v-All differ between its two tables, and we show each as printed.) **Max
# F1** is the best harmonic mean of {term}`precision` and recall at any threshold.

# %%
for disease in results:
    show_beside("che_table_2", disease, [BOW, BINARY, *poolings], list(TITLES))
SUM = ("pooled_lr", "W2v-Sum")
gains = {disease: result.lead(SUM) for disease, result in results.items()}

# %% tags=["remove-input"]
for disease, gain in gains.items():
    found = in_words(gain, "the sum of word2vec vectors", "the better bag of words")
    say(f"""For {disease}, {found}. The claim that learned vectors beat counts {how_it_fares(gain)}
    here.""")

# %% [markdown]
# ## Do the paper's claims hold?
#
# Each of the paper's claims says that some {term}`paired differences <paired difference>` in AUROC
# are positive. We say that it **holds** if all their intervals lie above zero, and that it **does
# not hold** if one lies wholly below. Otherwise we cannot tell. Two claims are looser: “among the
# best” and “loses little” allow a small shortfall, so for them, minus that amount takes the place
# of zero in both rules. “What word2vec adds” is the regression on vectors minus the better bag of
# words, and “what the network adds” is the network minus the regression on vectors.

# %%
verdicts = [row for name, one in results.items() for row in onset_claims(name, one)]
show_table(verdicts)
tally = [row["verdict"] for row in verdicts]

# %% tags=["remove-input"]
say(f"""These records support {tally.count("holds") or "none"} of the {len(tally)} claims, and
refute {tally.count("does not hold") or "none"}. The shortfall allowed is {CLOSE}. With this many
tests, the odd verdict will be luck.""")

# %% [markdown]
# ## As a clinic would use it
#
# In Che's design a case's record ends on the eve of the diagnosis. No clinic knows when that eve
# is. The prospective design instead takes everyone on one day, the **landmark**, which is a fixed
# time after their records start. It asks who will get the disease in the **window** of days that
# follows.

# %%
landmarks, left_out = supported_tasks(study, study.settings.targets, "prospective")
say_unsupported(left_out, anything_left=bool(landmarks))
chosen = [CNN, ("cnn", "Rand"), BOW, BINARY]
prospective = {
    name: task.compare(che_models(task, chosen)) for name, task in landmarks.items()
}
study.report(*prospective.values())

cohorts = {name: task.cohort for name, task in landmarks.items()}
panels = {
    name: {label(key): result[key]["auroc"] for key in chosen}
    for name, result in prospective.items()
}
ceilings = {  # only a simulator knows the true risks
    name: ("the simulator's true risk", result.score(truth)["auroc"].value)
    for name, result in prospective.items()
    if (truth := landmarks[name].true_risks(result.rows)) is not None
}
in_use = {name: result.lead(CNN) for name, result in prospective.items()}
few = [name for name, task in landmarks.items() if task.pooled]

# %% tags=["remove-input"]
show_figure(
    cohort_flow(cohorts, privacy),
    f"""The prospective cohorts. The landmark is day {study.settings.landmark_days}, and the window
    is {study.settings.window_days} days long.""",
)
if few:
    say(f"For {listed(few)} we again use five folds, so everyone is tested once.")
show_figure(
    intervals(panels, "AUROC", reference=ceilings),
    "AUROC in the prospective design.",
)
if ceilings:
    say("""The dashes are the AUROC of the simulator's true risk. That uses stages of disease which
    no record shows, so it is a ceiling and not a goal.""")
for name, lead in in_use.items():
    say(f"""For {name}, at the landmark,
    {in_words(lead, "the network", "the better bag of words")}.""")

# %% [markdown]
# As in the last chapter, we calibrate each prospective network and save it, though {doc}`12_beyond`
# may replace it.

# %%
for name, result in prospective.items():
    bags = result.on(np.arange(result.rows.height), [BOW, BINARY])
    keep_and_summarise(landmarks[name], bags, result.tuned[CNN][0])

# %% [markdown] tags=["any-data"]
# ## Che's tables in public data
#
# Here is the AUROC of every row of the paper's Tables 1 and 2 in {term}`MEPS`, in the paper design.
# Each figure is the mean of five seeds. Here each seed tests one fifth of the patients. In
# {doc}`13_public_data` each seed tests them all, so the figures there are more precise, and differ
# somewhat from these. Where the two disagree on whether a gap is clear, trust that chapter.

# %% tags=["any-data"]
say_recorded()
record, diseases = Record.read(), ["heart failure", "diabetes"]
real = {name: record.estimates(f"MEPS {name}", CHES_TABLES) for name in diseases}
keys = dict.fromkeys(networks[:3] + BASELINES + poolings)
show_table(
    {"AUROC": label(key)}
    | {
        name: beside(
            real[name][row_name(key)],
            published_value("che_table_1", name, key, "auroc")
            or published_value("che_table_2", name, key, "auroc"),
        )
        for name in diseases
    }
    for key in keys
)
over_binary = {
    name: record.lead(f"MEPS {name}", CHES_TABLES, row_name(CNN), row_name(BINARY))
    for name in diseases
}

# %% tags=["any-data", "remove-input"]
for name, lead in over_binary.items():
    say(
        f"""For {name}, {in_words(lead, "the network on word2vec", "the binary bag of words")}."""
    )

# %% [markdown] tags=["any-data"]
# The scores are far below the published ones, since a survey records much less than an insurer
# does. And two diseases give few new cases, so the intervals are wide. To narrow them we put Che's
# two main questions to many long-term diseases. Does the network beat a good bag of words? And does
# it gain from word2vec?

# %% tags=["any-data"]
designs, names = ("paper", "prospective"), [*record.diseases(), MEAN_OF_DISEASES]
by_disease = {
    f"{design} design": {
        name.removeprefix("MEPS").strip(", "): record.lead(name, at_holdoff(design, 0))
        for name in names
    }
    for design in designs
}
of_all = {  # the plain average, with the diseases that the recorded mean leaves out
    title: np.mean([found[name.removeprefix("MEPS ")].value for name in names[:-1]])
    for title, found in by_disease.items()
}
lasting = set(record.diseases("prospective", 180)) & set(record.diseases("paper", 180))
too_rare = [name.removeprefix("MEPS ") for name in names[:-1] if name not in lasting]
from_word2vec = {
    design: record.lead(MEAN_OF_DISEASES, at_holdoff(design, 0), over="cnn_random")
    for design in designs
}

# %% tags=["any-data", "remove-input"]
show_figure(
    intervals(
        by_disease, "lead in AUROC", reference=dict.fromkeys(by_disease, ("no lead", 0))
    ),
    f"""The network's AUROC minus that of the better bag of words, for each disease in MEPS. The
    mean is of the {record.averaged} diseases that have enough cases at every hold-off, which leaves
    out {listed(too_rare)}.""",
)
for (title, found), gain in zip(
    by_disease.items(), from_word2vec.values(), strict=True
):
    lead = found["mean of the diseases"]
    say(f"""**In the {title},** on average,
    {in_words(lead, "the network", "the better bag of words")}, so the first claim
    {how_it_fares(lead)}. Word2vec changes the network's AUROC by {gain:+.3f}, so the second
    {how_it_fares(gain)}. With all {len(names) - 1} diseases, the mean lead over bag of words is
    {number(of_all[title], "+.3f")}.""")

# %% [markdown] tags=["any-data"]
# ## What we learned
#
# - Che's network is Deepr with other options, reading every visit and drug.
# - A matched sample that is cut on the eve of diagnosis asks another question than the one that a
#   clinic faces.
# - A few dozen cases cannot rank models that are close. Many diseases together do better.
# - A first code marks when a disease was written down, which can be long after it began. So a model
#   of onset is partly a model of when doctors start to look.
#
# {doc}`07_early_prediction` moves the cut back from the eve of diagnosis, and {doc}`11_audit`
# crosses from one design to the other a step at a time.

# %% [markdown]
# ## Exercises
#
# **1.** The made-up patient A also has diabetes. When was its onset, and what would the input be?

# %% tags=["solution", "hide-cell"]
diabetes = TARGETS["diabetes"]
first = onsets(example, diabetes).with_columns(index_time="onset")
print(first["onset"].item(), *records_before(example, first, diabetes.kinds)[0])

# Onset is the day of admission, so the kidney disease that was coded in the same stay
# is not in the input. Nor is any medication.

# %% [markdown]
# **2.** Matching should make the length of a record useless as a predictor. Does it?

# %% tags=["solution", "hide-cell"]
for name, result in results.items():
    print(f"{name}: AUROC {result.score(result.rows['events'].to_numpy())['auroc']}")

# %% [markdown]
# **3.** Give the network only the last five events of each matched record. How much of its score is
# left?

# %% tags=["solution", "hide-cell"]
name, task = next(iter(tasks.items()))
glance = task.compare({CNN: task.network(max_words=5)})
print(f"last five: {glance[CNN]['auroc']}\nall: {results[name][CNN]['auroc']}")

# Whatever is left above 0.5 comes from just before the cut.
