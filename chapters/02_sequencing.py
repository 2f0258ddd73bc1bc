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
# How can a record, with its irregular gaps, be fed to a model built for text?
#
# Deepr's answer is to write the record as a **sentence** {cite:p}`nguyen2017deepr`. Each code is
# a word, each stay is a phrase, and the time between stays is a word too. Here you will build one
# sentence by hand, give it its label, and then do the same for every discharge.

# %% tags=["parameters"]
data = None  # a folder of records; None simulates them
config = None  # a YAML file of settings
size = None  # small, default or paper
seed = None
order = None  # shuffled or coded

# %% tags=["hide-input"] mystnb={"code_prompt_show": "Show the set-up", "code_prompt_hide": "Hide"}
import numpy as np
import polars as pl

from deeprlib.book.page import say, say_source, show_figure, show_table
from deeprlib.cohorts import (
    join_episodes,
    link_stays,
    readmission_cohort,
    require_enough,
)
from deeprlib.plots import histograms
from deeprlib.sentences import (
    GAP_WORDS,
    MAX_WORDS,
    Vocabulary,
    gap_word,
    readmission_sentences,
)
from deeprlib.study import example_records, open_study

study = open_study("sequencing")

# %% [markdown]
# ## From stays to episodes
#
# A patient moved to another hospital gets a new admission, but has not been readmitted. So stays
# are first linked into **episodes**. A stay joins the current episode if it starts under 12 hours
# after the latest discharge, or within 24 hours as a transfer.

# %%
example = example_records()
stays = link_stays(example.admissions).filter(patient_id="A")
hours = pl.col("gap").dt.total_hours().alias("hours since discharge")
show_table(stays.select("admitted", "discharged", hours, "transfer", "episode"))

# %% [markdown]
# Patient A's third stay is a transfer for heart surgery on the evening of a discharge, so it
# joins the second.
#
# ## From episodes to words
#
# The time from one episode's end to the next one's start becomes one of five **gap words**:
# `0-1m`, `1-3m`, `3-6m`, `6-12m` or `12+m`.

# %%
spells = join_episodes(example.admissions).filter(patient_id="A")
gap = pl.col("start") - pl.col("end").shift()
show_table(spells.select("start", "end", days=gap.dt.total_days(), word=gap_word(gap)))

# %% [markdown]
# Diagnoses are cut to their category, so `E11.65` and `E11.9` are both `E11`, and procedures to a
# like group, their **block**. Phrases within an episode are joined by `TRANSFER`. Each discharge
# gets a sentence: the whole record up to that moment, and nothing after it.

# %%
worked = readmission_cohort(example)
in_order = readmission_sentences(example, worked.rows, order="coded")
show_table(
    worked.rows.select("patient_id", "label").with_columns(sentence=in_order.joined())
)

# %% [markdown]
# A's sentence grows from diabetes (`E11`), through a heart attack (`I21`), a bypass (`021`) and a
# cataract (`H25`), to heart failure (`I50`).
#
# The **label** is 1 when an unplanned episode starts within the horizon. That is 180 days in this
# example, and `readmission_days` for the book's records. A's second discharge is a 0, since the
# next stay was both late and planned. C's second stay has no row, because she died in it. D has
# none, because the records end too soon to know.
#
# The sentences above are in **coded order**, with each stay's main diagnosis first. That is partly
# a clerk's habit. Deepr shuffles each phrase, so that a narrow window gets to see many
# combinations.

# %%
" ".join(readmission_sentences(example, worked.rows, order="shuffled")[1])

# %% [markdown]
# ## Every discharge
#
# A **cohort** is the set of rows to be predicted: here, every discharge that can be given a label.
# It is split by patient. Models learn from the **training** patients, are tuned on the
# **development** patients, and are scored on the **test** patients.

# %%
records = study.records()
cohort = readmission_cohort(
    records, "prospective", study.seed, study.settings.readmission_days
)
sentences = readmission_sentences(
    records, cohort.rows, study.settings.order, study.seed
)
say_source(records, study.privacy)

# %% [markdown]
# Words too rare to learn from are pooled as `RAREWORD`. The paper's threshold of 100 occurrences
# would erase most of a small hospital's vocabulary, so ours shrinks with the data. We count on
# training patients alone.

# %%
require_enough(cohort, [cohort.split])
training = sentences[cohort.split.train]
vocabulary = Vocabulary.fit(training, study.settings.min_count)
occurrences = vocabulary.encode(training).occurrences()

# %% tags=["remove-input"]
privacy = study.privacy
trimmed = cohort.rows.filter(sentences.lengths > MAX_WORDS)
say(f"""The {privacy.count_rows(cohort.rows)} sentences have a median length of
{np.median(sentences.lengths):.0f}. The vocabulary has {len(vocabulary):,} words, and the share of
training text that becomes `RAREWORD` is {privacy.rate(occurrences[0], occurrences.sum())}. The
network reads only the last {MAX_WORDS} words; the number of sentences that this trims is
{privacy.count_rows(trimmed)}.""")
if np.median(sentences.lengths) <= 3:
    say("""Half of these sentences or more have three words at most. That leaves a network few
    patterns to find.""")
show_figure(
    histograms(
        {
            "words in the sentence": privacy.histogram(
                sentences.lengths, cohort.rows["patient_id"]
            )
        },
        ["discharges"],
    ),
    caption="Sentence length at each discharge. A grey bar gathers all the longer sentences.",
    alt="Histogram of sentence lengths.",
)

# %% [markdown]
# Do gap words earn their place? If they do, the last one in a sentence should say something about
# the next readmission.

# %%
last_gap = (
    sentences.last(MAX_WORDS).joined().str.extract(r".*(?:^| )(\d+-\d+m|12\+m)(?: |$)")
)
by_gap = cohort.rows.with_columns(gap=last_gap.fill_null("none"))[cohort.split.train]
groups = {word: by_gap.filter(gap=word) for word in [*GAP_WORDS, "none"]}

# %% tags=["remove-input"]
show_table(
    [
        {
            "last gap word": word,
            "discharges": privacy.count_rows(rows),
            records.outcome: privacy.rate_of(rows),
        }
        for word, rows in groups.items()
        if rows["patient_id"].n_unique() >= privacy.min_patients
    ],
    """Outcome by the last gap word, in training patients. The more the rates differ, the more a
    model stands to gain from knowing about time.""",
)

# %% [markdown]
# ## What we learned
#
# - Stays link into episodes, so that a transfer is never mistaken for a readmission.
# - A sentence ends at its discharge. It holds neither the readmission nor the gap before it.
# - Time survives only as five coarse words, and nothing tells the model which gap is the latest.
#
# The words are still only symbols. {doc}`03_embedding` gives them numbers.
#
# ## Exercises
#
# **1.** Suppose that A's third stay had not been flagged as a transfer. Predict the sentence at
# that discharge, then check.

# %% tags=["solution", "hide-cell"]
from dataclasses import replace

unflagged = replace(example, admissions=example.admissions.with_columns(transfer=False))
rows = readmission_cohort(unflagged).rows
say(f"""`{" ".join(readmission_sentences(unflagged, rows, "coded")[2])}`. The stay now opens an
episode of its own, and a gap word takes the place of `TRANSFER`.""")

# %% [markdown]
# **2.** Change the method: raise the threshold for `RAREWORD` to the paper's. How much of the
# vocabulary is left?

# %% tags=["solution", "hide-cell"]
show_table(
    {"threshold": least, "words": len(Vocabulary.fit(training, least))}
    for least in (5, 20, 100)
)
