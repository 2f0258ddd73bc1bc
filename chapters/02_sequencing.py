# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Sequencing
#
# How can a record, with its irregular gaps, be fed to a model that was built for text?
#
# Deepr's answer is to write the record as a **sentence** {cite:p}`nguyen2017deepr`. Each
# {term}`code` is a word, each {term}`stay` is a phrase, and the time between stays is a word too.
# In this chapter you will write one sentence with Polars, give it a label, and then let the library
# do the same for all the records.

# %% tags=["parameters"]
data = None  # a folder of records; without one, they are simulated
config = None  # a YAML file of settings
size = None  # small, default or paper
seed = None
order = None  # shuffled or coded

# %% tags=["hide-input"] mystnb={"code_prompt_show": "Show the imports", "code_prompt_hide": "Hide"}
from datetime import timedelta

import numpy as np
import polars as pl

from deeprlib.book.page import MADE_UP, say, say_source, show_figure, show_table
from deeprlib.cohorts import readmission_cohort, require_enough
from deeprlib.plots import histograms
from deeprlib.sentences import GAP_WORDS, MAX_WORDS, Vocabulary, readmission_sentences
from deeprlib.study import example_records, open_study

# %%
study = open_study("sequencing")

# %% [markdown]
# ## One sentence, by hand
#
# We follow the made-up patient A. First we measure the gap before each of his stays, from the
# previous discharge to this admission.

# %%
example = example_records()
stays = example.admissions.filter(patient_id="A").sort("admitted")
stays = stays.with_columns(gap=pl.col("admitted") - pl.col("discharged").shift())
gap = pl.col("gap")
show_table(stays.select("admitted", "transfer", hours=gap.dt.total_hours()), MADE_UP)

# %% [markdown]
# His third stay began only hours after the second ended, when he was moved for heart surgery. He
# had not been home, so that is no readmission. Stays like these two are joined into one
# **episode**. A stay joins the episode before it if the gap is under 12 hours, or if it is at most
# 24 hours and the stay is marked as a transfer.
#
# Within an episode we write the word `TRANSFER` between stays. Between episodes we write one of
# five **gap words**, which give the time in months.

# %%
soon = gap < timedelta(hours=12)
transferred = pl.col("transfer") & (gap <= timedelta(hours=24))
word_before = (
    pl.when(soon | transferred).then(pl.lit("TRANSFER"))
    .when(gap <= timedelta(days=30)).then(pl.lit("0-1m"))
    .when(gap <= timedelta(days=90)).then(pl.lit("1-3m"))
    .when(gap <= timedelta(days=180)).then(pl.lit("3-6m"))
    .when(gap <= timedelta(days=365)).then(pl.lit("6-12m"))
    .when(gap.is_not_null()).then(pl.lit("12+m"))
)  # fmt: skip
stays = stays.with_columns(word_before=word_before)

# %% [markdown]
# Next come the phrases. We cut each diagnosis to its three-character {term}`category`, so that
# `E11.65` and `E11.9` are both `E11`. We cut procedures likewise, to a group that is called a
# **block**. A prefix says what a word is: `dx10` for a diagnosis in ICD-10, and `px10` for a
# procedure.

# %%
kind = pl.col("kind").cast(pl.String)
prefix = kind.replace_strict({"diagnosis": "dx10:", "procedure": "px10:"})
phrases = (
    example.events.drop_nulls("stay")  # Deepr reads neither visits nor their drugs
    .sort("stay", kind, "rank")
    .group_by("stay", maintain_order=True)
    .agg(phrase=(prefix + pl.col("code").str.head(3)).str.join(" "))
)
stays = stays.join(phrases, on="stay", maintain_order="left")
show_table(stays.select("word_before", "phrase"), MADE_UP)

# %% [markdown]
# Reading that table row by row gives the sentence.

# %%
pieces = pl.concat_str("word_before", "phrase", separator=" ", ignore_nulls=True)
sentence = stays.select(pieces.str.join(" ")).item()
print(sentence)

# %% [markdown]
# It tells of diabetes (`E11`), then a heart attack (`I21`) and bypass surgery (`021`), a cataract
# (`H25`), and at last heart failure (`I50`).
#
# ## A sentence and a label for each episode
#
# We want to predict at the end of every episode. The list of those moments is the **cohort**. Each
# gets a sentence of the stays up to that moment and nothing later, so a patient's sentences grow
# longer. The library's last sentence for patient A is the one that we wrote.

# %%
worked = readmission_cohort(example)
in_order = readmission_sentences(example, worked.rows, order="coded")
assert " ".join(in_order[3]) == sentence
show_table(
    worked.rows.select("patient_id", "label", sentence=in_order.joined()), MADE_UP
)

# %% [markdown]
# The **label** is 1 for a **readmission**, which is an unplanned episode that starts within 180
# days. (The setting `readmission_days` changes that.) A's second row is a 0, because his next stay
# was both late and planned. C has no row for her second stay, because she died in it. D has no row
# at all, because the records end too soon to tell whether he came back.
#
# These sentences are in **coded order**, with each stay's main diagnosis first. That order is
# partly a clerk's habit, so Deepr shuffles the words within each phrase.

# %%
print(*readmission_sentences(example, worked.rows, order="shuffled")[1])

# %% [markdown]
# ## All the records
#
# Now the library does the same for this book's records.

# %%
records, settings, privacy = study.records(), study.settings, study.privacy
say_source(records, privacy)
cohort = readmission_cohort(records, seed=study.seed, days=settings.readmission_days)
sentences = readmission_sentences(records, cohort.rows, settings.order, study.seed)

# %% [markdown]
# The cohort comes divided into three sets. Models learn from the **training set**, their settings
# are chosen on the **validation set** (`dev` in the code), and they are scored once on the **test
# set**. All of one patient's rows go to the same set. {doc}`11_audit` shows what goes wrong
# otherwise.
#
# A word that is too rare to learn from is replaced by `RAREWORD`. The paper's threshold of 100
# occurrences would erase most of a small hospital's vocabulary, so ours shrinks with the data. We
# count words in the training set alone.

# %%
require_enough(cohort, [cohort.split])
training = sentences[cohort.split.train]
vocabulary = Vocabulary.fit(training, settings.min_count)
occurrences = vocabulary.encode(training).occurrences()
rare = privacy.rate(occurrences[0], occurrences.sum())

median = np.median(sentences.lengths)
empty = privacy.count_rows(cohort.rows.filter(sentences.lengths == 0))
too_long = privacy.count_rows(cohort.rows.filter(sentences.lengths > MAX_WORDS))
lengths = privacy.histogram(sentences.lengths, cohort.rows["patient_id"])

# %% tags=["remove-input"]
show_figure(
    histograms({"words in the sentence": lengths}, ["sentences"]),
    """The length of the sentences. A grey bar gathers that length and all longer ones. A bar of
    very few real patients is left out.""",
)
say(f"""There are {privacy.count_rows(cohort.rows)} sentences, and their median length is
{median:.0f}. The vocabulary has {len(vocabulary):,} words, and the share of the text that becomes
`RAREWORD` is {rare}. Like the paper, we let the network read only the last {MAX_WORDS} words. The
number of sentences that this shortens is {too_long}.""")
if median <= 3:
    say("Such short sentences leave a network few patterns to find.")
if empty != "0":
    say(f"The number of empty sentences is {empty}. Their stays came with no codes.")

# %% [markdown]
# Are gap words worth having? If they are, the last one in a sentence should say something about the
# next readmission. Let us compare the rates of readmission in the training set.

# %%
last_gap = (
    sentences.last(MAX_WORDS).joined().str.extract(r"(?:.* |^)(\d+-\d+m|12\+m)\b")
)
rows = cohort.rows.with_columns(gap=last_gap.fill_null("none"))[cohort.split.train]
groups = {word: rows.filter(gap=word) for word in [*GAP_WORDS, "none"]}
show_table(
    {
        "last gap word": word,
        "sentences": privacy.count_rows(group),
        "readmitted": privacy.rate_of(group),
    }
    for word, group in groups.items()
    if group["patient_id"].n_unique() >= privacy.min_patients
)

# %% [markdown]
# Compare the first row, of patients who last came back quickly, with the row “none”, of patients in
# their first episode. The further apart those rates are, the more a model can gain from knowing
# about earlier stays. Only the differences among the five gap words show what the *length* of a gap
# adds.

# %% [markdown] tags=["any-data"]
# ## What we learned
#
# - Stays are joined into episodes, so that a move between hospitals does not count as a
#   readmission. A move that the records neither mark nor date closely enough will still look like
#   one.
# - A sentence ends with its episode. It holds neither the readmission nor the gap before it.
# - Time survives only as five coarse words.
#
# The words are still only symbols. {doc}`03_embedding` turns them into numbers.

# %% [markdown]
# ## Exercises
#
# **1.** Suppose that A's third stay had not been marked as a transfer. Predict the sentence at its
# discharge, and then check.

# %% tags=["solution", "hide-cell"]
from dataclasses import replace

unmarked = replace(example, admissions=example.admissions.with_columns(transfer=False))
print(*readmission_sentences(unmarked, readmission_cohort(unmarked).rows, "coded")[2])

# The stay now opens an episode of its own, so a gap word takes the place of `TRANSFER`.

# %% [markdown]
# **2.** Raise the threshold for `RAREWORD` to the paper's. How much of the vocabulary is left?

# %% tags=["solution", "hide-cell"]
show_table(
    {"threshold": least, "words": len(Vocabulary.fit(training, least))}
    for least in (5, 20, 100)
)
