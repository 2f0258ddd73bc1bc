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
# {cite:p}`kim2014sentence`. Each filter looks for a few words that occur close together, which the
# paper calls a **motif**, and reports the best match that it found anywhere. In this chapter you
# will compute one filter by hand, build and train the whole network in Keras, and check that the
# library's faster version gives the same answers.

# %% tags=["parameters"]
data = None  # a folder of records; without one, they are simulated
config = None  # a YAML file of settings
size = None  # small, default or paper
seed = None

# %% tags=["hide-input"] mystnb={"code_prompt_show": "Show the imports", "code_prompt_hide": "Hide"}
from collections import Counter

import keras
import numpy as np
import seaborn as sns
from keras import layers, ops
from sklearn.metrics import roc_auc_score

from deeprlib import DeeprClassifier
from deeprlib.book.page import say, say_simulated, show_figure, show_table
from deeprlib.cohorts import readmission_cohort
from deeprlib.models import bow_lr
from deeprlib.plots import architecture, new_figure
from deeprlib.records import simulate
from deeprlib.sentences import Vocabulary, readmission_sentences
from deeprlib.study import example_records, open_study, simulated_records

# %%
study = open_study("network")
say_simulated()

# %% [markdown]
# ## One filter, by hand
#
# Take three words, each with a vector of two numbers, and a sentence made of them.

# %%
embedding = {"heart": [1, 0], "kidney": [0, 1], "knee": [0, 0]}
sentence = ["kidney", "knee", "heart", "kidney", "knee"]
x = np.array([embedding[word] for word in sentence])

# %% [markdown]
# A filter of width $k$ looks at a **window** of $k$ words in a row. It has a vector of weights
# $W_j$ for each place $j$ in the window, and one bias $b$. Its response to the window that starts
# at word $t$ is
#
# $$z_t = \mathrm{ReLU}\Big(b + \sum_{j=0}^{k-1} W_j \cdot x_{t+j}\Big),$$
#
# where ReLU turns a negative number into zero and leaves the rest alone. Computing this for every
# $t$ is a **convolution**. The filter then keeps only its largest response, $\bar z = \max_t z_t$,
# which is called **max-pooling**. These are the paper's equations 2 and 3.
#
# We let a window hang over either end of the sentence, as long as it still holds one word, and take
# $x$ to be zero out there. That way even a sentence of one word gets a response.
#
# The filter below wants `heart` and then `kidney`. Its bias makes sure that one of them is not
# enough.

# %%
W, b = np.array([[1, 0], [0, 1]]), -1
x = np.pad(x, [(1, 1), (0, 0)])  # a vector of zeros beyond each end
z = [int(max(b + W[0] @ x[t] + W[1] @ x[t + 1], 0)) for t in range(len(x) - 1)]
print("responses:", z, " pooled:", max(z))

# %% [markdown]
# Only the window that holds `heart kidney` responds. A real network has hundreds of filters, and
# their pooled values together make the **patient vector**. A logistic regression on that vector
# gives the risk. Training adjusts the word vectors, the filters and the regression together.
#
# ## The whole network, in a picture
#
# To train anything we need patients, so we simulate a small hospital, and write its sentences as in
# {doc}`02_sequencing`.

# %%
records = simulated_records(simulate("hospital", 6000, study.seed), "hospital")
cohort = readmission_cohort(records, seed=study.seed)
sentences = readmission_sentences(records, cohort.rows, seed=study.seed)
labels = cohort.labels
train, dev, test = cohort.split  # row numbers of the training, validation and test sets

# %% [markdown]
# The library's `DeeprClassifier` is the network as a scikit-learn estimator
# {cite:p}`pedregosa2011sklearn`. Here is one so small that we can draw every number in it, as it
# reads the made-up patient A.

# %%
miniature = DeeprClassifier(embedding_dim=5, filters=6, widths=[3], dropout=0)
miniature.set_params(learning_rate=0.01).fit(sentences[train], labels[train])

example = example_records()
patient_a = readmission_sentences(example, readmission_cohort(example).rows, "coded")[3]

# %% tags=["remove-input"]
show_figure(
    architecture(miniature, patient_a),
    """Our version of Deepr's Figure 1, for the made-up patient A. Read it upwards. Each word (1)
    becomes a column of numbers (2). Each filter makes a row of responses (3), darker where they
    are stronger, and its strongest is outlined. Those are pooled (4) and give the risk (5). For
    the lowest filter, two lines lead back to the window that won.""",
)

# %% [markdown]
# ## Deepr in Keras
#
# ### From words to numbers
#
# We use Keras 3, running on TensorFlow. It needs a rectangle of whole numbers. We number the words
# that are common in the training set from 2 upwards, and give every other word the number 1. We
# keep each sentence's last 100 words, as the paper does, and fill short rows with zeros. Those
# zeros are called **padding**.

# %%
counts = Counter(word for words in sentences[train] for word in words)
known = [word for word, count in counts.most_common() if count >= 10]
number_of = {word: number for number, word in enumerate(known, start=2)}

numbered = [[number_of.get(word, 1) for word in words] for words in sentences]
X = keras.utils.pad_sequences(numbered, maxlen=100, padding="post", truncating="pre")
X[:3, :12]

# %% [markdown]
# ### The layers
#
# Padding needs care. If it were read as a word, a patient's risk would depend on how far their row
# happened to be padded. So we **mask** it twice. We multiply its vectors by zero, and we multiply
# by zero the response of any window that holds nothing but padding. Keras has a mask of its own,
# `mask_zero`, but `Conv1D` ignores it.
#
# A response of zero can never beat a real one, because ReLU's are never negative. With an
# activation that can be negative, such as tanh, you would subtract a huge number from those windows
# instead.
#
# The paper uses vectors of 100 numbers, and 100 filters of each of the widths 3, 4 and 5. We take
# 32 of each, to be quick. The comments give the shape of each array for one sentence, and `None`
# lets a sentence have any length.

# %%
DIMENSION, FILTERS, WIDTHS = 32, 32, (3, 4, 5)
keras.utils.set_random_seed(study.seed)
penalty = keras.regularizers.L2(1 / (2 * len(train)))  # see "Training", below

numbers = keras.Input(shape=(None,), dtype="int32")  # (words,)
is_word = ops.cast(numbers > 0, "float32")[..., None]  # (words, 1)
embed = layers.Embedding(len(known) + 2, DIMENSION, name="embedding")
vectors = embed(numbers) * is_word  # (words, DIMENSION)

# %% [markdown]
# Each width has a convolution of its own. `ZeroPadding1D` lets the windows hang over the ends.
# Sliding a maximum over `is_word` tells us which windows hold at least one word.

# %%
pooled = []
for width in WIDTHS:
    overhang = layers.ZeroPadding1D(width - 1)
    convolve = layers.Conv1D(
        FILTERS,
        width,
        activation="relu",
        kernel_regularizer=penalty,
        name=f"width_{width}",
    )
    responses = convolve(overhang(vectors))  # (windows, FILTERS)
    holds_a_word = layers.MaxPooling1D(width, strides=1)(overhang(is_word))
    pooled.append(layers.GlobalMaxPooling1D()(responses * holds_a_word))  # (FILTERS,)

# %% [markdown]
# The pooled values are joined into the patient vector. During training, **dropout** hides a random
# half of that vector, so that the network cannot lean on any one filter. A single sigmoid unit then
# gives the risk. We start its bias where it predicts the rate of readmission for everyone. From a
# bias of zero, the first epochs would be spent on learning that rate, and the filters would be bent
# to help.

# %%
patient = layers.Dropout(0.5)(layers.Concatenate()(pooled))  # (3 * FILTERS,)
rate = labels[train].mean()
start = keras.initializers.Constant(np.log(rate / (1 - rate)))
output = layers.Dense(
    1, "sigmoid", bias_initializer=start, kernel_regularizer=penalty, name="output"
)
model = keras.Model(numbers, output(patient))
print(f"{model.count_params():,} weights")

# %% [markdown]
# ### Training
#
# We minimise the **log loss**, which Keras calls binary cross-entropy. It is minus the log of the
# chance that the model gave to what really happened, averaged over the $N$ training rows. To it we
# add a penalty on the squared weights $w$ of the filters and the output. With risks $p_i$ and
# labels $y_i$, the whole loss is
#
# $$\begin{aligned} &-\frac{1}{N} \sum_i \big(y_i \log p_i + (1 - y_i) \log (1 - p_i)\big) \\
# &+ \frac{\lambda}{2N} \sum w^2 . \end{aligned}$$
#
# The `penalty` above has $\lambda = 1$. The paper names no optimiser, so we use Adam, a form of
# gradient descent that adapts its step for each weight, on batches of 64 rows. One pass over the
# training set is an **epoch**. We run at most 10, and keep the one with the lowest loss on the
# validation set.

# %%
model.compile(keras.optimizers.Adam(0.001), loss="binary_crossentropy")
keep_best = keras.callbacks.EarlyStopping(patience=3, restore_best_weights=True)
history = model.fit(
    X[train],
    labels[train],
    validation_data=(X[dev], labels[dev]),
    epochs=10,
    batch_size=64,
    callbacks=[keep_best],
    verbose=0,
).history

# %%
epochs = np.arange(len(history["loss"])) + 1
figure, axis = new_figure(2.8)
sns.lineplot(x=epochs, y=history["loss"], marker="o", label="training", ax=axis)
sns.lineplot(x=epochs, y=history["val_loss"], marker="s", label="validation", ax=axis)
_ = axis.set(xlabel="epoch", ylabel="loss", xticks=epochs)

# %% tags=["remove-input"]
show_figure(
    figure,
    "The loss of our Keras network after each epoch, on simulated patients.",
)
say(f"""The validation loss was lowest after epoch {keep_best.best_epoch + 1}, so those are the
weights that we keep. When the training loss goes on falling and the validation loss does not, the
network is memorising its training patients.""")

# %% [markdown]
# ### Scoring
#
# We score the network by its **AUROC** on the test set. That is the chance that a row which was
# followed by a readmission gets a higher risk than a row which was not. Guessing gives 0.5, and a
# perfect ranking gives 1.

# %%
risks = model.predict(X[test], batch_size=512, verbose=0)[:, 0]
by_hand = roc_auc_score(labels[test], risks)
print(f"AUROC: {by_hand:.3f}")

# %% [markdown]
# Did the masks work? If so, a hundred more zeros on every row will change no risk.

# %%
longer = np.pad(X[test], [(0, 0), (0, 100)])
assert np.allclose(
    model.predict(longer, batch_size=512, verbose=0)[:, 0], risks, atol=1e-6
)

# %% [markdown]
# That is a working Deepr. To start it from word2vec, as the paper's best model does, copy the
# vectors of {doc}`03_embedding` into the embedding before training. The last exercise shows how.
#
# ## The library's version
#
# The rest of the book fits hundreds of networks, so the library has a faster way to compute the
# same thing. We train it with the same sizes and vocabulary, from three seeds.

# %%
options = {"vocabulary": Vocabulary.of(known), "filters": FILTERS, "widths": WIDTHS}
aurocs = {"Keras, by hand": by_hand}
for run in range(study.seed, study.seed + 3):
    fast = DeeprClassifier(DIMENSION, random_state=run, **options)
    fast.fit(sentences[train], labels[train], (sentences[dev], labels[dev]))
    fast_risks = fast.predict_proba(sentences[test])[:, 1]
    aurocs[f"the library, seed {run}"] = roc_auc_score(labels[test], fast_risks)
show_table({"network": name, "test AUROC": value} for name, value in aurocs.items())

# %% [markdown]
# No two rows are the same, because each fit starts from other weights and meets its batches in
# another order. The library also updates only the words that are in the batch, where Keras goes on
# moving a word for a while after it was last seen. (With `backend="keras"` the library trains in
# Keras.)
#
# The real test is to give both the same weights. `to_keras` exports the library's, and we copy them
# into the model that we built.

# %%
exported = fast.to_keras()
for layer in model.layers:
    if layer.weights:
        layer.set_weights(exported.get_layer(layer.name).get_weights())

from_keras = model.predict(X[test], batch_size=512, verbose=0)[:, 0]
assert np.allclose(from_keras, fast_risks, atol=1e-5)
print(f"largest difference in risk: {np.abs(from_keras - fast_risks).max():.1e}")

# %% [markdown]
# The risks agree to within rounding. The library is faster because it takes three short cuts, none
# of which is an approximation. {doc}`speed` has the timings.
#
# 1. **It uses a table.** The product $W_j \cdot x$ depends on the word and its place in the window,
#    but not on the sentence. So it is computed once for each distinct word, and a response is a few
#    look-ups added together.
# 2. **It pools first.** Adding a bias and applying ReLU never change which response is largest, so
#    both can wait until after the maximum. Padding is never visited.
# 3. **Only one window learns.** Just the winning window reaches the output, so just its words have
#    a gradient.
#
# ## What counting cannot see
#
# Deepr's rival in the paper is **bag of words**: a logistic regression on how often each word
# occurs. Here is a puzzle that counts cannot solve. Every sentence holds `heart` once and `kidney`
# once, and the label says whether the two are neighbours.

# %%
random = np.random.default_rng(study.seed)
answers, puzzle = random.integers(2, size=3000), []
for together in answers:
    words = [f"w{number}" for number in random.integers(20, size=14)]
    first = random.integers(7)
    words[first], words[first + (1 if together else 7)] = "heart", "kidney"
    puzzle.append(words)

# %%
rivals = {"bag of words": bow_lr(), "Deepr": DeeprClassifier()}
for name, rival in rivals.items():
    rival.fit(puzzle[:2000], answers[:2000])
    print(f"{name}: accuracy {rival.score(puzzle[2000:], answers[2000:]):.2f}")

# %% [markdown]
# Bag of words can only guess, while the network can see which words are neighbours. That is the
# argument for Deepr. Whether real records hold such patterns is the question for the rest of the
# book.
#
# ## What we learned
#
# - A filter detects a few words that are close together, anywhere in the sentence.
# - Max-pooling keeps whether a motif occurs. It forgets how often, and how long ago.
# - Padding must be masked, or it changes the answer.
# - The library's network is the Keras one, computed faster.
#
# {doc}`05_readmission` puts the network to work, and {doc}`12_beyond` comes back to what it
# forgets.
#
# ## Exercises
#
# **1.** Write a filter of width 2 that responds to `kidney` followed by `heart`. Does it respond to
# the sentence at the top of the page?

# %% tags=["solution", "hide-cell"]
reverse = np.array([[0, 1], [1, 0]])
print(np.maximum(b + x[:-1] @ reverse[0] + x[1:] @ reverse[1], 0).max())

# It does not, since `knee` stands between the two. A filter cares about order, so when
# phrases are shuffled it takes several filters to catch one combination of codes.

# %% [markdown]
# **2.** Can filters of width 1 solve the puzzle? Predict, and then try widths 1 and 2.

# %% tags=["solution", "hide-cell"]
for width in (1, 2):
    narrow = DeeprClassifier(widths=[width]).fit(puzzle[:2000], answers[:2000])
    print(f"width {width}: {narrow.score(puzzle[2000:], answers[2000:]):.2f}")

# With width 1 the network learns only which words are present, and not where they are.

# %% [markdown]
# **3.** Write a sentence twice over, and then three times. How does the risk change? What does that
# mean for a patient who keeps returning with the same problem?

# %% tags=["solution", "hide-cell"]
print(rivals["Deepr"].predict_proba([puzzle[0] * 2, puzzle[0] * 3])[:, 1])

# The third copy brings no new window, so no maximum can move. Deepr cannot count.

# %% [markdown]
# **4.** Train word2vec on the training sentences, and put its vectors in the Keras model's
# embedding.

# %% tags=["solution", "hide-cell"]
from gensim.models import Word2Vec

word2vec = Word2Vec(list(sentences[train]), vector_size=DIMENSION, seed=0, workers=1)
(table,) = embed.get_weights()
table[2:] = word2vec.wv[known]
table[2:] *= 0.05 / table[2:].std()  # about as small as a random start
embed.set_weights([table])

# To train from these vectors, run the cells that build the layers again, and do this
# before `fit`. The library does the same when it is given `pretrained` vectors.
