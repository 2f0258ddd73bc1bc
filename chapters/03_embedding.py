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
# A network needs numbers, so each word gets a vector: its **embedding**. The vectors can start at
# random, or from **word2vec** {cite:p}`mikolov2013word2vec`, which learns them from the company
# that words keep. You will see that work on a toy language, then on the records.

# %% tags=["parameters"]
data = None  # a folder of records; None simulates them
config = None  # a YAML file of settings
size = None  # small, default or paper
seed = None

# %% tags=["hide-input"] mystnb={"code_prompt_show": "Show the set-up", "code_prompt_hide": "Hide"}
import numpy as np
import polars as pl

from deeprlib.book.page import say, say_source, show_table
from deeprlib.explain import nearest_words
from deeprlib.models import word_vectors
from deeprlib.sentences import Sentences, word_table
from deeprlib.study import Task, open_study

study = open_study("embedding")

# %% [markdown]
# ## A toy language
#
# In this made-up hospital there are two kinds of stay, for the heart and for childbirth. Note that
# `angina` (chest pain) and `infarct` (a heart attack) never appear together, and neither do
# `caesarean` and `forceps`, two ways of delivering a baby.

# %%
toy = [
    ["ecg", "angina", "stent"],
    ["ecg", "infarct", "stent"],
    ["labour", "caesarean", "birth"],
    ["labour", "forceps", "birth"],
]

# %% [markdown]
# Word2vec, in its continuous bag-of-words form, hides a word and tries to guess it from the average
# vector of its neighbours. Words that fit the same blank end up with similar vectors. We train it
# with gensim {cite:p}`rehurek2010gensim`, and measure similarity by the cosine of the angle between
# them:
#
# $$S(w, v) = \frac{x_w^\top x_v}{\lVert x_w \rVert \, \lVert x_v \rVert}.$$

# %%
toy_vectors = word_vectors(
    Sentences.of(toy * 2000), dimension=8, window=2, min_count=1, epochs=20
)
angina, infarct = toy_vectors["angina"], toy_vectors["infarct"]
by_hand = angina @ infarct / np.linalg.norm(angina) / np.linalg.norm(infarct)
print(f"{by_hand:.3f}")

# %% [markdown]
# The library does the same sum for every other word.


# %%
def nearest_to(word, vectors, among, k=3):
    others = {other: vectors[other] for other in among if other != word}
    return nearest_words(vectors[word], others, k)


neighbours = nearest_to("angina", toy_vectors, among=toy_vectors, k=7)
assert np.isclose(dict(neighbours)["infarct"], by_hand, atol=1e-5)
show_table({"word": word, "cosine with angina": cosine} for word, cosine in neighbours)

# %% [markdown]
# ## The records
#
# Word2vec needs no labels, so it is tempting to train it on everyone. But a test patient's whole
# record includes the very readmission that we will ask about. Our vectors never see development
# or test patients.

# %%
task = Task(study, "readmission")
(vectors,) = task.vectors
say_source(task.records, study.privacy)

# %% [markdown]
# Here are the commonest diagnoses, each with its nearest words.

# %%
words = word_table(task.sentences, task.cohort.rows["patient_id"])
words = (
    study.privacy.common(words)
    .filter(pl.col("word").is_in(list(vectors)))["word"]
    .to_list()
)
queries = [word for word in words if word.startswith("dx")][:6]
nearest = {word: nearest_to(word, vectors, among=words) for word in queries}

# %% tags=["remove-input"]
show_table(
    [
        {
            "diagnosis": study.names.word(word),
            "nearest words (cosine)": "; ".join(
                f"{study.names.word(w)} ({c:.2f})" for w, c in found
            ),
        }
        for word, found in nearest.items()
    ],
    "The three words nearest to each common diagnosis, by word2vec.",
)
cosines = [cosine for found in nearest.values() for _, cosine in found]
if cosines and np.median(cosines) > 0.99:
    say(f"""The median of these cosines is {np.median(cosines):.3f}. The vectors all but point the
    same way, so the order of the neighbours deserves little trust.""")

# %% [markdown]
# Good neighbours are a disease's complications, its treatments, and the diagnoses that might have
# been written in its place. If the cosines are all close to 1 and the neighbours look arbitrary,
# there was too little text: the vectors have learned that a word is common, and not much else.
#
# ## What we learned
#
# - An embedding is a table with one learned vector for each word.
# - Word2vec fills it without labels, by making words with similar neighbours similar.
# - Learning without labels can still leak, so it gets training patients only.
#
# {doc}`04_network` builds on these vectors, and {doc}`05_readmission` asks whether the head start
# helps.
#
# ## Exercises
#
# **1.** Add stays of the form `ecg forceps stent` to the toy language. What happens to the cosine
# between `angina` and `forceps`?

# %% tags=["solution", "hide-cell"]
muddled = Sentences.of([*toy, ["ecg", "forceps", "stent"]] * 2000)
changed = word_vectors(muddled, dimension=8, window=2, min_count=1, epochs=20)
before, after = (
    nearest_to("angina", v, ["forceps"])[0][1] for v in (toy_vectors, changed)
)
say(f"""It goes from {before:.2f} to {after:.2f}. Word2vec knows how codes are used, not what they
mean, so a coding habit moves a vector as surely as biology does.""")

# %% [markdown]
# **2.** Change the method: train the vectors again without gap words. How many of each query's
# three nearest codes stay the same?

# %% tags=["solution", "hide-cell"]
(timeless,) = task.rewritten(gaps=False).vectors
codes = [word for word in words if ":" in word and word in timeless]


def top_three(table, word):
    return {other for other, _ in nearest_to(word, table, codes)}


show_table(
    {
        "diagnosis": study.names.word(word),
        "kept": len(top_three(vectors, word) & top_three(timeless, word)),
    }
    for word in queries
)
