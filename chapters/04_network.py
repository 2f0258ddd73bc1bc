# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # The network
#
# What can a convolution see that a count of words cannot?
#
# Deepr slides small **filters** along the sentence, as networks that classify text do
# {cite:p}`kim2014sentence`. Each looks for one **motif**, a few words that occur close together,
# and reports the best match that it found anywhere. You will compute one filter by hand, meet the
# same network in Keras, and see why the library can skip most of the arithmetic without changing
# the answer.
#
# This chapter uses made-up and simulated patients only, whatever `data` is.

# %% tags=["parameters"]
data = None  # a folder of records; None simulates them
config = None  # a YAML file of settings
size = None  # small, default or paper
seed = None

# %% tags=["hide-input"] mystnb={"code_prompt_show": "Show the set-up", "code_prompt_hide": "Hide"}
import inspect
import time

import numpy as np
from IPython.display import Markdown
from sklearn.metrics import log_loss, roc_auc_score

from deeprlib import DeeprClassifier
from deeprlib.book.page import say, show_figure, show_table
from deeprlib.cohorts import readmission_cohort
from deeprlib.models import bow_lr
from deeprlib.plots import architecture
from deeprlib.records import simulate
from deeprlib.sentences import readmission_sentences
from deeprlib.study import example_records, open_study, simulated_records

study = open_study("network")

# %% [markdown]
# ## One filter, by hand
#
# Take three words, each with a vector of two numbers, and a sentence made of them.

# %%
embedding = {"heart": [1, 0], "kidney": [0, 1], "knee": [0, 0]}
sentence = ["kidney", "knee", "heart", "kidney", "knee"]
x = np.array([embedding[word] for word in sentence])

# %% [markdown]
# A filter of width $k$ has a vector of weights $W_j$ for each place in its window. In a sentence
# of $n$ words $x_0, \dots, x_{n-1}$, its response to the window that starts at $t$, and its
# **pooled** value, are
#
# $$z_t = \mathrm{ReLU}\Big(b + \sum_{j=0}^{k-1} W_j \, x_{t+j}\Big), \qquad
# \bar z = \max_{1-k \,\le\, t \,<\, n} z_t .$$
#
# These are the paper's equations 2 and 3, with the ends of the sentence spelled out. A window may
# overhang either end as long as it holds one word, and $x$ is zero outside the sentence. So a
# sentence that is shorter than the filter still gets a response.
#
# This filter wants `heart` and then `kidney`. Its bias makes sure that one of them is not enough.

# %%
W, b = np.array([[1, 0], [0, 1]]), -1
x = np.pad(x, [(1, 1), (0, 0)])  # a vector of zeros beyond each end
z = [int(max(b + W[0] @ x[t] + W[1] @ x[t + 1], 0)) for t in range(len(x) - 1)]
print("responses:", z, " pooled:", max(z))

# %% [markdown]
# The pooled values of all the filters make the **patient vector**, and a logistic regression on
# that vector gives the risk. Training adjusts embedding, filters and regression together. The
# paper's equation 1 is that chain, for a record $r$:
#
# $$f(r) = \text{Class}(\text{Pool}(\text{ReLU}(\text{Conv}(\text{Embed}(\text{Seq}(r)))))).$$
#
# ## The whole network
#
# To draw every number we train a miniature Deepr on simulated patients, and hand it patient A.

# %%
simulated = simulated_records(simulate("hospital", 4000, study.seed), "hospital")
cohort = readmission_cohort(simulated, seed=study.seed)
sentences = readmission_sentences(simulated, cohort.rows, seed=study.seed)
miniature = DeeprClassifier(
    embedding_dim=5, filters=6, widths=[3], dropout=0, learning_rate=0.01
)
miniature.fit(sentences, cohort.labels)

example = example_records()
patient_a = readmission_sentences(example, readmission_cohort(example).rows, "coded")[3]

# %% tags=["remove-input"]
show_figure(
    architecture(miniature, patient_a),
    caption="""Deepr's Figure 1, drawn from the made-up patient A and a miniature network. Read
    upwards. Diagnoses are blue, procedures green, gaps and transfers orange. Darker cells are
    stronger responses, and each filter's strongest is outlined. For the lowest filter, lines lead
    back to the window that won.""",
    alt="A sentence of codes becomes a grid of word vectors, then of filter responses, then one "
    "pooled column, then a risk.",
)

# %% [markdown]
# Deepr itself is the same, only larger: vectors of 100 numbers, and 100 filters each of widths 3, 4
# and 5. Those are the defaults of `DeeprClassifier`, a scikit-learn estimator
# {cite:p}`pedregosa2011sklearn` over lists of words.
#
# ## What counting cannot see
#
# Here is a problem with no answer in the counts. Every sentence holds `heart` once and `kidney`
# once, and the label says whether they are neighbours. We set Deepr against **bag of words**, a
# logistic regression on how often each word occurs.

# %%
random = np.random.default_rng(study.seed)
labels = random.integers(2, size=3000)
puzzle = []
for label in labels:
    words = [f"w{number}" for number in random.integers(20, size=14)]
    first = random.integers(7)
    words[first], words[first + (1 if label else 7)] = "heart", "kidney"
    puzzle.append(words)

# %%
models = {"bag of words": bow_lr(), "Deepr": DeeprClassifier()}
accuracy = {
    name: model.fit(puzzle[:2000], labels[:2000]).score(puzzle[2000:], labels[2000:])
    for name, model in models.items()
}
show_table({"model": name, "test accuracy": value} for name, value in accuracy.items())

# %% [markdown]
# That is the case for Deepr. Whether real records hold such patterns is another matter.
#
# ## The same network in Keras
#
# This function is the whole network, for both papers. Deepr has one trained embedding and no
# hidden layer. Che's network uses `tanh` and a hidden layer, and may add a fixed embedding.

# %% tags=["remove-input"]
from deeprlib.models.keras_model import deepr_model

Markdown(f"```python\n{inspect.getsource(deepr_model)}```")

# %% [markdown]
# Keras needs a rectangle of numbers, so `pad` numbers the words from 1 and fills short rows with
# zeros. The model gives that **padding** a vector of zeros, and lets no window of padding alone
# win. A patient's risk therefore does not depend on how long the other records are.

# %%
deepr = models["Deepr"]
deepr.pad([["heart", "kidney", "w3"], ["kidney"], []])

# %% [markdown]
# `to_keras` builds the model, and gives it the weights that we just trained. You can save it as a
# `.keras` file, and load it where this library is not installed.

# %%
in_keras = deepr.to_keras()
show_table(
    {"layer": layer.name, "kind": type(layer).__name__, "weights": layer.count_params()}
    for layer in in_keras.layers
    if layer.weights
)

# %% [markdown]
# ## How it is trained
#
# Training minimises the **log loss** of the risks $p_i$ against the labels $y_i$, plus a penalty
# on the squared weights $w$ of the filters and the dense layers. Over $N$ records that is
#
# $$-\frac{1}{N} \sum_i \big(y_i \log p_i + (1 - y_i) \log (1 - p_i)\big)
# + \frac{\lambda}{2N} \sum w^2 .$$
#
# The option `l2` is $\lambda$, and `decay` in the code above is $\lambda / N$.

# %% tags=["remove-input"]
say(f"""The optimiser is Adam for Deepr, and AdaDelta for Che's network. Each step takes a batch of
{deepr.batch_size} records, and **dropout** hides a random {deepr.dropout:.0%} of each patient
vector. Deepr passes over the data {deepr.epochs} times, and each pass is an **epoch**. Given
development patients, it keeps the epoch with the lowest log loss on them.""")

# %% [markdown]
# ## Why the fast version is exact
#
# `Conv1D` multiplies a word's vector by every filter each time that the word occurs, and does the
# same for padding. The library takes three short cuts, none of them an approximation.
#
# 1. **A table.** The product $W_j x_w$ depends on the word $w$ and the place $j$, but not on the
# sentence. Compute it once for each distinct word. A response is then a few look-ups, added.
# 2. **The max goes first.** Adding a bias and applying ReLU never changes which response is
# largest, so both can wait until after pooling. Padding is never visited.
# 3. **One window learns.** Only the winning window reaches the output, so only its words have a
# gradient.
#
# Here is the first short cut on the filter from the top of the page.

# %%
table = {word: W @ vector for word, vector in embedding.items()}
words = ["", *sentence, ""]
table[""] = [0, 0]  # beyond the ends
sums = [table[words[t]][0] + table[words[t + 1]][1] for t in range(len(words) - 1)]
assert max(max(sums) + b, 0) == max(z)

# %% [markdown]
# And here are the two full networks, side by side.

# %%
from_keras = in_keras.predict(deepr.pad(puzzle), batch_size=256, verbose=0)
difference = np.abs(from_keras - deepr.predict_proba(puzzle)[:, 1]).max()
print(f"largest difference in risk: {difference:.1e}")

# %% [markdown]
# That is rounding error.
#
# ## Where the two backends differ
#
# The same weights give the same risks and the same gradients. Training with `backend="keras"`
# still ends at other weights than training with `backend="fast"`, for two reasons.
#
# - The fast backend updates only the words in the batch. Keras updates every word at every step,
# so Adam's momentum keeps moving a word for a while after it was last seen.
# - They start from the same weights, but draw different batches and different dropout.
#
# Does that matter? We train a small Deepr on the simulated patients with each backend and several
# seeds, and score it on patients that it has not seen.

# %%
train, held_out = cohort.split.train, np.r_[cohort.split.dev, cohort.split.test]
small = DeeprClassifier(16, 16, widths=[3], epochs=3, learning_rate=0.005)
runs = {"fast": [], "keras": []}
for backend, results in runs.items():
    for run in range(3):
        started = time.perf_counter()
        small.set_params(backend=backend, random_state=study.seed + run)
        small.fit(sentences[train], cohort.labels[train])
        seconds = time.perf_counter() - started
        scored = cohort.labels[held_out], small.predict_proba(sentences[held_out])[:, 1]
        results.append([roc_auc_score(*scored), log_loss(*scored), seconds])

# %% tags=["remove-input"]
runs = {backend: np.array(results) for backend, results in runs.items()}
show_table(
    (
        {"backend": backend, "seed": study.seed + run, "AUROC": auroc, "log loss": loss}
        for backend, results in runs.items()
        for run, (auroc, loss, _) in enumerate(results.tolist())
    ),
    caption="Each row is one fit, scored on the same held-out patients.",
)
gap = np.abs(runs["fast"].mean(0) - runs["keras"].mean(0))
spread = np.maximum(*(np.ptp(results, axis=0) for results in runs.values()))
verdict = "no more" if (gap <= spread)[:2].all() else "more"
ratio = np.median(runs["keras"][:, 2] / runs["fast"][:, 2])
say(f"""The backends' means differ by {gap[0]:.4f} in AUROC and {gap[1]:.4f} in log loss. Within
one backend, seeds differ by up to {spread[0]:.4f} and {spread[1]:.4f}. So here the backend moves
the results {verdict} than another seed does. On this machine Keras took {ratio:.0f} times as
long, which includes setting up its graph for each fit.""")

# %% [markdown]
# {doc}`speed` has more careful measurements.
#
# ## What we learned
#
# - A filter detects a few words close together, anywhere in the sentence.
# - Max-pooling keeps whether a motif occurs. It forgets how often, and how long ago.
# - The network is a plain Keras model, whose embedding, convolution and max-pooling reduce exactly
# to look-ups in a table.
#
# {doc}`05_readmission` puts the network to work. {doc}`12_beyond` comes back to what it forgets.
#
# ## Exercises
#
# **1.** Write a filter of width 2 that fires on `kidney` followed by `heart`. Does it fire on the
# sentence at the top of the page?

# %% tags=["solution", "hide-cell"]
reverse = np.array([[0, 1], [1, 0]])
pooled = max(
    max(b + reverse[0] @ x[t] + reverse[1] @ x[t + 1], 0) for t in range(len(x) - 1)
)
say(f"""Its pooled value is {pooled}, since `knee` stands between the two. A filter cares about
order, so shuffled phrases need several filters for one combination of codes.""")

# %% [markdown]
# **2.** Can filters of width 1 solve the puzzle? Predict, then try widths 1 and 2.

# %% tags=["solution", "hide-cell"]
for width in (1, 2):
    narrow = DeeprClassifier(widths=[width]).fit(puzzle[:2000], labels[:2000])
    print(f"width {width}: {narrow.score(puzzle[2000:], labels[2000:]):.3f}")
say("With width 1 the network learns only which words are present, and not where.")

# %% [markdown]
# **3.** Take a long sentence and write it twice, then three times. How does the risk change? What
# does that mean for a patient who keeps returning with the same problem?

# %% tags=["solution", "hide-cell"]
risks = deepr.predict_proba([puzzle[0] * 2, puzzle[0] * 3])[:, 1]
say(f"""The risks are {risks[0]:.4f} and {risks[1]:.4f}. The third copy brings no new window, so
the maximum cannot move. Deepr cannot count.""")

# %% [markdown]
# **4.** Change the method: pool the hand-made filter by its sum, not its maximum. Can it count now?
# What might that cost?

# %% tags=["solution", "hide-cell"]
for copies in (1, 2, 3):
    long = np.tile(x, (copies, 1))
    responses = np.maximum(b + long[:-1] @ W[0] + long[1:] @ W[1], 0)
    print(f"copies {copies}: max {responses.max()}, sum {responses.sum()}")
say("""The sum counts. But it also grows with any long record, whose many weak matches can drown
one strong one, and the second and third short cuts no longer hold.""")
