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
import time

import numpy as np

from deeprlib import DeeprClassifier
from deeprlib.book.page import say, show_figure, show_table
from deeprlib.cohorts import readmission_cohort
from deeprlib.models import bow_lr
from deeprlib.plots import architecture
from deeprlib.records import simulate
from deeprlib.sentences import readmission_sentences
from deeprlib.study import example_records, open_study, simulated_records

study = open_study("network", data=data, config=config, size=size, seed=seed)

# %% [markdown]
# ## One filter, by hand
#
# Take three words, each with a vector of two numbers, and a sentence made of them.

# %%
embedding = {"heart": [1, 0], "kidney": [0, 1], "knee": [0, 0]}
sentence = ["kidney", "knee", "heart", "kidney", "knee"]
x = np.array([embedding[word] for word in sentence])

# %% [markdown]
# A filter of width $k$ has a vector of weights $W_j$ for each place in its window. Its response
# at position $t$, and its **pooled** value for the sentence, are
#
# $$z_t = \mathrm{ReLU}\Big(b + \sum_{j=0}^{k-1} W_j \, x_{t+j}\Big), \qquad \bar z = \max_t z_t
# .$$
#
# These are the paper's equations 2 and 3. This filter wants `heart` and then `kidney`. Its bias
# makes sure that one of them is not enough.

# %%
W, b = np.array([[1, 0], [0, 1]]), -1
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
# `PlainDeepr` is the textbook version: an `Embedding`, a `Conv1D` for each width, a max that
# ignores padding, and a `Dense` layer. It takes the weights that we just trained.

# %%
from deeprlib.models.plain import PlainDeepr, pad

deepr = models["Deepr"]
plain = PlainDeepr(deepr.network_)
layers = [*plain.embeddings, *plain.convolutions, *plain.head]
show_table(
    {"layer": type(one).__name__, "weights": one.count_params()} for one in layers
)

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
sums = [
    table[sentence[t]][0] + table[sentence[t + 1]][1] for t in range(len(sentence) - 1)
]
assert max(max(sums) + b, 0) == max(z)

# %% [markdown]
# And here are the two full networks, side by side.

# %%
from_keras = plain.predict(pad(deepr.encode(puzzle)), batch_size=256, verbose=0)[:, 0]
difference = np.abs(from_keras - deepr.decision_function(puzzle)).max()
print(f"largest difference in log odds: {difference:.1e}")

# %% [markdown]
# That is rounding error. The saving is real, though. We time two epochs on the simulated
# sentences, once with each backend.

# %%
seconds = {}
for backend in ("keras", "fast"):
    started = time.perf_counter()
    DeeprClassifier(epochs=2, backend=backend).fit(sentences, cohort.labels)
    seconds[backend] = time.perf_counter() - started

# %% tags=["remove-input"]
say(f"""On this machine Keras took {seconds["keras"]:.1f} seconds, its start-up included, and the
table {seconds["fast"]:.2f}: a ratio of {seconds["keras"] / seconds["fast"]:.0f}.""")

# %% [markdown]
# {doc}`speed` has more careful measurements.
#
# ## What we learned
#
# - A filter detects a few words close together, anywhere in the sentence.
# - Max-pooling keeps whether a motif occurs. It forgets how often, and how long ago.
# - Embedding, convolution and max-pooling reduce exactly to look-ups in a table.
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
