# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # The networks that came after
#
# Why not use a transformer?
#
# Since the two papers, it has become usual to read a medical record with a network for sequences,
# though some of those are older than Deepr. In this chapter you will meet three of them as short
# Keras models: a GRU, RETAIN and a small transformer. We also try the improvement that both papers
# proposed, a convolution that knows about time. Then we ask how many cases such a network needs
# before it is worth having.

# %% tags=["parameters"]
from types import SimpleNamespace

data = None  # a folder of records; without one, they are simulated
config = None  # a YAML file of settings
size = None  # small, default or paper
seed = None
backend = None  # fast or keras
network = SimpleNamespace()  # options of the network, such as network.filters

# %% tags=["hide-input"] mystnb={"code_prompt_show": "Show the imports", "code_prompt_hide": "Hide"}
import keras
import polars as pl
import seaborn as sns
from sklearn.metrics import roc_auc_score

from deeprlib.book.page import (
    how_it_fares,
    in_words,
    say,
    say_recorded,
    say_simulated,
    say_source,
    say_unsupported,
    show_figure,
    show_source,
    standing,
)
from deeprlib.experiments.recorded import ORDER, SUCCESSORS, Record
from deeprlib.experiments.successors import order_matters, successors
from deeprlib.models import as_arrays, bow_lr
from deeprlib.models.successors import (
    WORDS,
    Embedded,
    convolution,
    fading_convolution,
    filter_responses,
    gru,
    retain,
    sequence_model,
    transformer,
    visit_vectors,
)
from deeprlib.plots import intervals, new_figure
from deeprlib.study import MODEL_NAMES, PLUS, open_study, supported_tasks, task_names

# %%
study = open_study("successors")

# %% [markdown]
# ## What they share
#
# The new networks get the last 100 words of the {term}`full timeline`, stored with the latest
# first. With each word comes how many days ago it was written, and the number of its visit,
# counting back from 0. Facts such as age and sex come separately.
#
# The start and the end of every model are the same. A word's vector is added to a vector for how
# long ago it was written, and some words are dropped at random during training. Then a function,
# `summarise`, turns the words into one patient vector, and a logistic regression on that gives the
# log odds. The models differ only in `summarise`.

# %%
show_source(Embedded, sequence_model)

# %% [markdown]
# ## A GRU
#
# A **recurrent network** reads one visit at a time, and carries a vector of memory from each visit
# to the next. A gated recurrent unit, or **GRU** {cite:p}`cho2014gru`, learns at each step how much
# of that memory to keep. Its last memory is the patient vector. A convolution sees only a few
# neighbouring words, but a GRU can link visits that are years apart.

# %%
show_source(visit_vectors, gru)

# %% [markdown]
# ## RETAIN
#
# A GRU's memory is hard to read. **RETAIN** {cite:p}`choi2016retain` makes the patient vector a
# weighted sum of the visits, so that each visit's share can be shown. Such learned weights are
# called **attention**. One GRU decides how much each visit matters, and another decides which parts
# of its vector do. Both read backwards from the latest visit, as a doctor might.

# %%
show_source(retain)

# %% [markdown]
# ## A transformer
#
# A **transformer** has no memory to carry. Instead every word looks at every other word, and takes
# in those that are relevant to it. This is **self-attention**. BEHRT {cite:p}`li2020behrt` brought
# it to medical records, with many layers and pre-training on more than a million patients. Ours has
# one layer and is not pre-trained, so it shows the idea at the size that one hospital's laptop can
# train.

# %%
show_source(transformer)

# %% [markdown]
# ## A convolution that knows about time
#
# Both papers end by suggesting that pooling should know about time. The function
# `fading_convolution` multiplies each response by a weight that fades with its age, before it takes
# the maximum. Each filter learns its own rate of fading, together with everything else.

# %%
show_source(filter_responses, convolution, fading_convolution)

# %% [markdown]
# ## A case where order matters
#
# A sequence model should shine when the order of distant events matters, so let us make that so. In
# these made-up records everyone takes each of three drugs once, and has each of three illnesses
# once. The risk rises for every illness that comes *after* its drug, as a side effect would.

# %%
say_simulated()
cohort, timelines = order_matters(patients=8000, seed=study.seed)
train, dev, test = cohort.split
labels = cohort.labels
print(*[word for word in timelines[0] if "other" not in word], "-> label", labels[0])

# %% [markdown]
# We train the GRU in plain Keras. Its output is the log odds, so we tell the loss that with
# `from_logits`.


# %%
def inputs(rows):
    return as_arrays(timelines[rows], WORDS)


keras.utils.set_random_seed(study.seed)
model = sequence_model(gru)
model.compile(
    keras.optimizers.Adam(0.005), keras.losses.BinaryCrossentropy(from_logits=True)
)
model.fit(inputs(train), labels[train], epochs=8, batch_size=128, verbose=0)

log_odds = {
    "GRU": model.predict(inputs(test), batch_size=2048, verbose=0)[:, 0],
    "bag of words": bow_lr()
    .fit(timelines[train], labels[train])
    .decision_function(timelines[test]),
}
for name, found in log_odds.items():
    print(f"{name}: AUROC {roc_auc_score(labels[test], found):.3f}")

# %% [markdown]
# Every patient has the same six meaningful words, so plain counts can only guess. Whatever the GRU
# scores above 0.5, it has learned from their order.
#
# ## This book's records
#
# Now the three sequence models meet Deepr+ and its rivals, on the same timelines and the same test
# patients. Like Deepr+, each is trained once, at settings that we fixed beforehand, and is stopped
# when its loss on the validation set no longer falls.

# %% tags=["any-data"]
newer = {"gru": "the GRU", "retain": "RETAIN", "transformer": "the transformer"}

# %%
tasks, reasons = supported_tasks(study, task_names(study)[:1])
if not tasks:
    tasks, reasons = supported_tasks(study, task_names(study))
say_unsupported([] if tasks else reasons, anything_left=bool(tasks))
task = next(iter(tasks.values()))
say_source(task.records, study.privacy)

result = task.compare(task.care_models() | successors(task.timelines, study.seed))
study.report(result)
panel = {MODEL_NAMES[key[0]]: result[key]["auroc"] for key in result.scores}
leads = {title: (result[PLUS] - result[name])["auroc"] for name, title in newer.items()}

# %% tags=["remove-input"]
show_figure(
    intervals({task.name: panel}, "AUROC"),
    """Prospective AUROC of six models on the same timelines. The sequence models read only the last
    100 words, and only Deepr+ is pre-trained.""",
)
say(f"By paired differences, {standing('Deepr+', leads)}.")

# %% [markdown] tags=["any-data"]
# ## In public data
#
# Here are the same models for readmission in {term}`MEPS`, with the two convolutions, as the mean
# of five seeds. Each seed tests one fifth of the patients, so the score of Deepr+ differs somewhat
# from that in {doc}`13_public_data`, where it tests them all.

# %% tags=["any-data"]
say_recorded()
record, meps = Record.read(), "MEPS readmission"
real = {MODEL_NAMES[m]: one for m, one in record.estimates(meps, SUCCESSORS).items()}
real_leads = {
    title: record.lead(meps, SUCCESSORS, "deepr_plus", name)
    for name, title in newer.items()
}
plain, best = real[MODEL_NAMES["convolution"]], max(real[MODEL_NAMES[m]] for m in newer)
fading = record.lead(meps, SUCCESSORS, "fading_convolution", "convolution")

# %% tags=["any-data", "remove-input"]
show_figure(
    intervals({meps: real}, "AUROC"),
    "Prospective AUROC for readmission in MEPS.",
)
say(f"""Here {standing("Deepr+", real_leads)}. The best of those three scores {best.value:.3f}, and
a plain convolution on the same input {plain.value:.3f}. As for time,
{in_words(fading, "pooling that fades", "plain pooling")}. So the papers' hope for it
{how_it_fares(fading)} on these records, where both convolutions already see each word's age in its
vector.""")

# %% [markdown] tags=["any-data"]
# ## How many cases does it take?
#
# A **learning curve** shows a model's score as its training set grows. We trained each model on
# more and more patients, and kept the validation and test sets the same. Pre-training would have
# read the patients who were left out, so here Deepr+ goes without it.
#
# The first panel is real readmission. The second is the made-up records in which only order
# matters. The regression is above chance there too, because counts that fade know roughly when each
# word came.

# %% tags=["any-data"]
curves = {
    name: record.frame(name, "cases").cast({"cases": int}) for name in (meps, ORDER)
}

figure, axes = new_figure(6.6, 2)
for axis, (name, curve) in zip(axes, curves.items(), strict=True):
    table = curve.with_columns(pl.col("model").replace(MODEL_NAMES)).to_dict(
        as_series=False
    )
    lines = {"hue": "model", "style": "model", "markers": True, "dashes": False}
    sns.lineplot(table, x="cases", y="value", legend=name == meps, ax=axis, **lines)
    axis.set(title=name, xscale="log", xlabel="cases in training", ylabel="AUROC")
    axis.set_xticks(cases := curve["cases"].unique(), map(str, cases))
    axis.minorticks_off()
sns.move_legend(axes[0], "lower right", title=None, fontsize=8.5)


# %% tags=["any-data"]
def best_sequence_model(name, cases):
    found = record.estimates(name, f"cases: {cases}")
    best = max(newer, key=found.get)
    return newer[best], record.lead(name, f"cases: {cases}", "deepr_plus", best)


ends = {
    (name, cases): best_sequence_model(name, cases)
    for name, curve in curves.items()
    for cases in (curve["cases"].min(), curve["cases"].max())
}

# %% tags=["any-data", "remove-input"]
show_figure(figure, "Learning curves, as the mean of five seeds.")
for (name, cases), (best, lead) in ends.items():
    say(f"""- **{name}, {cases:,} cases.** The best sequence model is {best}, and
    {in_words(lead, "Deepr+", "it")}.""")

# %% [markdown] tags=["any-data"]
# ## What we learned
#
# - A GRU, RETAIN and a transformer differ only in how they turn word vectors into a patient vector.
# - They can learn the order of distant events, which counts and narrow filters see only dimly. They
#   pay for that by needing more cases.
# - A sequence model is worth trying when you have at least several hundred cases, and a reason to
#   think that order matters. Always run it beside a regression that reads the same timeline.
#
# Ours are small, and were tuned only lightly. A large transformer that was pre-trained on millions
# of patients is another matter, and this book does not test one.

# %% [markdown]
# ## Exercises
#
# **1.** How many weights does each model have, apart from its embeddings?

# %% tags=["solution", "hide-cell"]
for summarise in (gru, retain, transformer, convolution):
    layers = sequence_model(summarise).layers
    weights = sum(one.count_params() for one in layers if "embedding" not in one.name)
    print(f"{summarise.__name__}: {weights:,}")

# %% [markdown]
# **2.** Write a `summarise` that just adds up the word vectors, and train it on the made-up
# records. Each vector includes its age. Is that enough to learn the order?

# %% tags=["solution", "hide-cell"]
summed = sequence_model(lambda record: keras.ops.sum(record.vectors, axis=1))
summed.compile("adam", keras.losses.BinaryCrossentropy(from_logits=True))
summed.fit(inputs(train), labels[train], epochs=4, batch_size=128, verbose=0)
found = summed.predict(inputs(test), batch_size=2048, verbose=0)[:, 0]
print(f"AUROC {roc_auc_score(labels[test], found):.3f}")

# It is not. A sum keeps which words occurred and which ages occurred, but loses which
# word had which age.
