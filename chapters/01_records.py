# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Records
#
# What does a hospital know about a patient, and how much of it can be trusted?
#
# Every model in this book starts from three plain tables. Here you will meet them on four made-up
# patients, see which rows get thrown out and why, and then size up the records that the rest of
# the book is run on.
#
# Each chapter opens with its parameters. `None` means the default; {doc}`commands` shows how to
# change them.

# %% tags=["parameters"]
data = None  # a folder of records; None simulates them
config = None  # a YAML file of settings
size = None  # small, default or paper
seed = None

# %% tags=["hide-input"] mystnb={"code_prompt_show": "Show the set-up", "code_prompt_hide": "Hide"}
import polars as pl

from deeprlib.book.page import say, say_source, show_figure, show_table
from deeprlib.explain import Names
from deeprlib.plots import histograms, timelines
from deeprlib.sentences import with_words
from deeprlib.study import example_records, open_study

study = open_study("records")

# %% [markdown]
# ## Four patients, by hand
#
# The **admissions** table has a row for each **stay** in hospital, from admission to **discharge**.
# Two flags matter later: whether the stay was **unplanned**, as an emergency is and a booked
# operation is not, and whether it began as a **transfer** from another ward or hospital.

# %%
example = example_records()
show_table(example.admissions.drop("stay"))

# %% tags=["remove-input"]
show_figure(
    timelines(example.admissions),
    caption="""The stays of the four made-up patients. A keeps coming back, B has a baby, C returns
    within weeks and dies, and D is seen shortly before the records end.""",
    alt="Timelines of four made-up patients, with planned and unplanned stays marked.",
)

# %% [markdown]
# The **events** table has a row for each diagnosis, procedure or medication, written as a **code**.
# Diagnoses come from the International Classification of Diseases (**ICD**), in its ninth or tenth
# revision, and rank 1 marks the main one. Here is A's first stay.
#
# Coders write up a stay after it ends, so we date its codes at discharge. Dating them at admission
# would let a model read the future.

# %%
first_stay = example.events.filter(stay=0).sort("rank")
names = pl.Series("name", [Names().word(f"dx10:{code}") for code in first_stay["code"]])
show_table(first_stay.select("time", "kind", "system", "code", "rank", names))

# %% [markdown]
# The **patients** table says who died, and for how long each patient could be seen. That second
# fact is easy to overlook. If the records stop a week after a discharge, "no readmission" means
# only that nobody was looking.

# %%
show_table(example.patients)

# %% [markdown]
# Real exports hold impossible rows. The example has one on purpose: patient D has a stay that
# ends before it starts. The library drops such rows, and keeps a ledger of them.

# %%
dict(example.ledger.dropped)

# %% [markdown]
# ## The records behind this book

# %%
records = study.records()
say_source(records, study.privacy)

# %% tags=["remove-input"]
count, count_rows = study.privacy.count, study.privacy.count_rows
stays_each = records.admissions.group_by("patient_id").len()
say(f"""There are {count(records.patients.height)} patients, {count_rows(records.events)} events
and {count_rows(records.admissions)} stays. Of the patients, {count(stays_each.height)}
have a stay. The end of observation is {records.end_rule}.""")

ledger = [
    {"action": action, "reason": reason, "rows": count(rows, records.patients.height)}
    for action, counts in {
        "dropped": records.ledger.dropped,
        "kept": records.ledger.repaired,
    }.items()
    for reason, rows in counts.items()
]
if ledger:
    show_table(ledger, "Every row that was dropped, or kept with an assumption.")
else:
    say("No row had to be dropped or repaired.")
if records.remarks:
    show_table({"what was assumed in reading": remark} for remark in records.remarks)

# %% [markdown]
# How long is a record? A network that looks for patterns across stays has little to work with in
# a patient who has had just one.

# %%
coded = records.events.drop_nulls("code")
codes_each = coded.group_by("patient_id").len()
panels = {
    label: study.privacy.histogram(table["len"].to_numpy(), table["patient_id"])
    for label, table in {
        "stays in the record": stays_each,
        "codes in the record": codes_each,
    }.items()
    if table.height
}

# %% tags=["remove-input"]
show_figure(
    histograms(panels, ["patients"] * len(panels)),
    caption="How much each patient's record holds. A grey bar gathers all the longer records.",
    alt="Histograms of the number of stays and of codes in a patient's record.",
)

# %% [markdown]
# And what is in them? ICD codes get more specific from left to right, and the first three
# characters name a **category**: `E11` is type 2 diabetes of any kind. We cut codes to their
# categories, as Deepr does, and list those that the most patients have.

# %%
categories = with_words(coded, records.groups).group_by(pl.col("word").cast(pl.String))
categories = categories.agg(patients=pl.col("patient_id").n_unique())
commonest = study.privacy.common(categories).top_k(10, by=["patients", "word"])
commonest = commonest.sort("patients", "word", descending=True)

# %% tags=["remove-input"]
show_table(
    [
        {"word": word, "name": study.names.word(word), "patients": count(n)}
        for word, n in commonest.rows()
    ],
    """The categories found in the most patients. In the prefix, dx is a diagnosis, px a procedure
    and rx a medication, and 9 or 10 is the revision of ICD.""",
)

# %% [markdown]
# ## Where simulated records come from
#
# Neither paper's data is public, so with no `data` the book simulates a hospital. Its patients have
# an age, a sex, clusters of chronic conditions that progress, and a frailty that is never written
# down. They come in for emergencies, operations, births, dialysis and chemotherapy. They are
# transferred, and some die. For the chapters on onset it also simulates **insurance claims**, which
# follow people through visits to the doctor and their prescriptions.
#
# The simulator knows the true risk at each discharge, so it can tell us the best score that any
# model could reach. Real data never can. But its tables are plausible guesses, not estimates, and
# a model that wins here has won nothing in medicine.
#
# ## What we learned
#
# - Three tables are enough: events, admissions and patients.
# - A stay's codes become known at its discharge.
# - The end of observation is a fact about the data, and must not depend on the patient's fate.
# - No row is dropped without being counted.
#
# Next, {doc}`02_sequencing` turns these tables into something that a network can read.
#
# ## Exercises
#
# **1.** Which of the four made-up patients spent the most days in hospital?

# %% tags=["solution", "hide-cell"]
days = (pl.col("discharged") - pl.col("admitted")).dt.total_hours() / 24
show_table(
    example.admissions.group_by("patient_id").agg(days=days.sum()).sort(-pl.col("days"))
)

# %% [markdown]
# **2.** Change the method: remove `observed_to` from the example and rebuild it with
# `make_records`. What end of observation is inferred? Why would each patient's last event be a
# dangerous choice?

# %% tags=["solution", "hide-cell"]
from deeprlib.records import make_records

tables = example.events.drop("stay"), example.admissions.drop("stay")
inferred = make_records(*tables, example.patients.drop("observed_to"))
say(f"""Everyone is taken to be observed until
{inferred.end_rule}. With each patient's last event as the end, only those who came back would
have any follow-up, and readmission would look far commoner than it is.""")
