# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Embedding
#
# Can a model learn that two codes are related, with no textbook and no labels?
#
# A network needs numbers. The simplest way to give it a word is **one-hot**: a long list of zeros,
# with a 1 in that word's place. But then every two words are equally unlike. An **embedding**
# instead gives each word a short vector, so that related words can lie close together. The vectors
# can start at random, or they can come from **word2vec** {cite:p}`mikolov2013word2vec`, which
# learns them from the words that occur nearby. You will train word2vec on a toy language, and then
# on medical records.

# %% tags=["parameters"]
data = None  # a folder of records; without one, they are simulated
config = None  # a YAML file of settings
size = None  # small, default or paper
seed = None

# %% tags=["hide-input"] mystnb={"code_prompt_show": "Show the imports", "code_prompt_hide": "Hide"}
import numpy as np
import polars as pl
import seaborn as sns
from gensim.models import Word2Vec

from deeprlib.book.page import say, say_recorded, say_source, show_figure, show_table
from deeprlib.experiments.code_vectors import RecordedCodes
from deeprlib.explain import Names, nearest_words
from deeprlib.models import word_vectors
from deeprlib.plots import new_figure
from deeprlib.sentences import Sentences, word_table
from deeprlib.study import Task, open_study

# %%
study = open_study("embedding")

# %% [markdown]
# ## A toy language
#
# In this made-up hospital there are two kinds of stay, one for the heart and one for childbirth. A
# heart patient has a test called an ECG, then a diagnosis of either `angina` (chest pain) or
# `infarct` (a heart attack), and then a stent, which props open an artery. A baby is delivered
# either by `caesarean` or with `forceps`. Notice that the two words of each pair never appear
# together.

# %%
toy = [
    ["ecg", "angina", "stent"],
    ["ecg", "infarct", "stent"],
    ["labour", "caesarean", "birth"],
    ["labour", "forceps", "birth"],
] * 2000

# %% [markdown]
# Word2vec hides one word, and tries to guess it from the average vector of the words within a
# **window** on either side. This form of it is called the continuous bag of words, or **CBOW**.
# Words that fit the same blank are pushed towards the same vector. We train it with gensim
# {cite:p}`rehurek2010gensim`.

# %%
word2vec = Word2Vec(
    toy,
    vector_size=8,  # numbers in each vector
    window=2,
    min_count=1,
    epochs=20,  # passes over the text
    seed=0,
    workers=1,  # more would be quicker, but not repeatable
)
word2vec.wv["angina"].round(2)

# %% [markdown]
# The numbers mean nothing alone. What matters is which vectors point the same way. We measure that
# by the **cosine** of the angle between two vectors, which is 1 for the same direction and 0 for a
# right angle:
#
# $$S(w, v) = \frac{x_w \cdot x_v}{\lVert x_w \rVert \, \lVert x_v \rVert}.$$

# %%
words = ["angina", "infarct", "ecg", "stent", "caesarean", "forceps", "labour", "birth"]
x = word2vec.wv[words]
directions = x / np.linalg.norm(x, axis=1, keepdims=True)
cosines = directions @ directions.T

figure, axis = new_figure(4.2)
labels = {"xticklabels": words, "yticklabels": words}
_ = sns.heatmap(cosines, vmin=-1, vmax=1, cmap="vlag", square=True, ax=axis, **labels)

# %% tags=["remove-input"]
show_figure(
    figure,
    "The cosine between each two words of the toy language. Red means alike.",
)
say(f"""The cosine of `angina` with `infarct` is {cosines[0, 1]:.2f}, and with `caesarean` it is
{cosines[0, 4]:.2f}. Word2vec has found that the first two can stand in for each other, although it
never saw them together.""")

# %% [markdown]
# The library's `word_vectors` makes the same call to gensim, and gets the same vectors.

# %%
ours = word_vectors(Sentences.of(toy), dimension=8, window=2, min_count=1, epochs=20)
assert np.allclose(ours["angina"], word2vec.wv["angina"])

# %% [markdown]
# ## This book's records
#
# A `Task` bundles a {term}`cohort` with its sentences, and learns word vectors from them when
# asked.
#
# Word2vec needs no labels, so it is tempting to train it on everyone. But a test patient's whole
# record includes the very readmission that we will ask about. That would be a {term}`leak`, so the
# task's vectors come from training patients only.

# %%
task = Task(study, "readmission")
(vectors,) = task.vectors
say_source(task.records, study.privacy)

# %% [markdown]
# Let us look up the nearest words to the commonest diagnoses.


# %% tags=["any-data"]
def nearest_to(word, vectors, among):
    others = {other: vectors[other] for other in among if other != word}
    return nearest_words(vectors[word], others, k=3)


def show_nearest(queries, vectors, among, names):
    show_table(
        {
            "diagnosis": names.word(word),
            "nearest words (cosine)": "; ".join(
                f"{names.word(other)} ({cosine:.2f})"
                for other, cosine in nearest_to(word, vectors, among)
            ),
        }
        for word in queries
    )


# %%
# %%
counted = word_table(task.sentences, task.cohort.rows["patient_id"])
common = study.privacy.common(counted).filter(pl.col("word").is_in(list(vectors)))
common = common["word"].to_list()
queries = [word for word in common if word.startswith("dx")][:5]
show_nearest(queries, vectors, common, study.names)
closeness = [cosine for w in queries for _, cosine in nearest_to(w, vectors, common)]

# %% tags=["remove-input"]
if closeness and np.median(closeness) > 0.99:
    say("""These cosines are nearly all 1, so the nearest words are almost tied. That happens when
    there is too little text, and the order of the neighbours then deserves little trust.""")

# %% [markdown]
# Good neighbours are a disease's complications, its treatments, and the diagnoses that might have
# been written in its place.

# %% [markdown] tags=["any-data"]
# ## Neighbours in public data
#
# The book comes with vectors that were learned from the diagnoses of real people, in a large
# American survey called {term}`MEPS`. Here are the neighbours of diabetes, depression, asthma and
# heart failure.

# %% tags=["any-data"]
say_recorded()
meps = RecordedCodes.read()
familiar = ["dx9:250", "dx9:311", "dx9:493", "dx9:428"]
show_nearest(familiar, meps.vectors, meps.words, Names())

# %% [markdown] tags=["any-data"]
# Nobody told word2vec what these diseases are. Some of the neighbours belong to the same part of
# the body or the mind, and some look arbitrary, because a very common disease keeps company with
# almost everything. {doc}`08_code_space` draws a map of all the diagnoses, and counts how often the
# neighbours make sense.

# %% [markdown] tags=["any-data"]
# ## What we learned
#
# - An embedding is a table with one learned vector for each word.
# - Word2vec fills it without labels, by making words alike when the words around them are alike.
# - Learning without labels can still leak, so word2vec gets training patients only.
#
# {doc}`04_network` builds on these vectors, and {doc}`05_readmission` asks whether they help.

# %% [markdown]
# ## Exercises
#
# **1.** Add stays of the form `ecg forceps stent` to the toy language. What happens to the cosine
# between `angina` and `forceps`?

# %% tags=["solution", "hide-cell"]
muddled = [*toy[:4], ["ecg", "forceps", "stent"]] * 2000
changed = Word2Vec(muddled, vector_size=8, window=2, epochs=20, seed=0, workers=1)
for name, model in {"before": word2vec, "after": changed}.items():
    print(f"{name}: {model.wv.similarity('angina', 'forceps'):.2f}")

# It rises. Word2vec knows how codes are used and not what they mean, so a clerk's habit
# moves a vector as surely as biology does.

# %% [markdown]
# **2.** Train the records' vectors again without gap words. How many of each diagnosis's three
# nearest codes stay the same?

# %% tags=["solution", "hide-cell"]
(timeless,) = task.rewritten(gaps=False).vectors
codes = [word for word in common if ":" in word and word in timeless]
show_table(
    {
        "diagnosis": study.names.word(word),
        "neighbours kept": len(
            dict(nearest_to(word, vectors, codes)).keys()
            & dict(nearest_to(word, timeless, codes)).keys()
        ),
    }
    for word in queries
)
