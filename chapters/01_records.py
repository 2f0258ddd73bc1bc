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
# Every model in this book starts from three plain tables. In this chapter you will meet them on
# four made-up patients, see which rows get thrown out and why, and then size up the records that
# the rest of the book is run on.
#
# Each chapter opens with its parameters, where `None` means the default. {doc}`commands` shows how
# to change them. A `study` holds those settings, and reads the records when they are first needed.

# %% tags=["parameters"]
data = None  # a folder of records; without one, they are simulated
config = None  # a YAML file of settings
size = None  # small, default or paper
seed = None

# %% tags=["hide-input"] mystnb={"code_prompt_show": "Show the imports", "code_prompt_hide": "Hide"}
import polars as pl
import seaborn as sns

from deeprlib.book.page import MADE_UP, say, say_source, show_figure, show_table
from deeprlib.explain import Names
from deeprlib.plots import histograms, new_figure, timelines, wrapped
from deeprlib.sentences import with_words
from deeprlib.study import example_records, open_study

# %%
study = open_study("records")

# %% [markdown]
# ## Four made-up patients
#
# The **admissions** table has a row for each **stay** in hospital, from admission to **discharge**,
# when the patient leaves. Two columns will matter later. A stay is **unplanned** if it was an
# emergency, and planned if it was booked, as most operations are. And it is a **transfer** if the
# patient came straight from another ward or hospital.

# %%
example = example_records()
columns = ["patient_id", "admitted", "discharged", "unplanned", "transfer"]
show_table(example.admissions.select(columns), MADE_UP)

# %% tags=["remove-input"]
show_figure(
    timelines(example.admissions),
    """The stays of the four made-up patients. A keeps coming back, B has a baby, C returns within
    weeks and dies, and D is seen shortly before the records end.""",
)

# %% [markdown]
# The **events** table has a row for each diagnosis, procedure or medication, written as a short
# **code**. Diagnoses come from the International Classification of Diseases (**ICD**), in its ninth
# or tenth revision. The main diagnosis of a stay has rank 1. Here are the events of patient A's
# first stay.

# %%
first_stay = example.events.filter(stay=0).sort("rank")
meaning = pl.Series([Names().word(f"dx10:{code}") for code in first_stay["code"]])
show_table(first_stay.select("code", "rank", "time", meaning=meaning), MADE_UP)

# %% [markdown]
# All three codes carry the time of the discharge. That is on purpose. Hospital clerks choose a
# stay's codes after it ends, so a model that saw them at admission would be reading the future.
#
# The **patients** table says who died, and between which dates the records would have shown a
# patient's care. Those dates are easy to overlook. If the records stop a week after a discharge,
# then “did not come back” means only that nobody was looking.

# %%
show_table(example.patients, MADE_UP)

# %% [markdown]
# Real exports hold impossible rows. The example has one on purpose: patient D has a stay that ends
# before it starts. The library has already dropped it from the table above. It drops all such rows,
# and counts them in a **ledger**, so that none vanishes unnoticed.

# %%
dict(example.ledger.dropped)

# %% [markdown]
# ## The records behind this book
#
# Now for the records that this copy of the book was run on. A note like the one below appears in
# every chapter, and says which records its results describe.

# %%
records, privacy = study.records(), study.privacy
say_source(records, privacy)

# %% [markdown]
# A page about real patients must not reveal any of them. So every count goes through `privacy`,
# which rounds it and withholds small groups, unless the patients are simulated.

# %%
stays_each = records.admissions.group_by("patient_id").len()
sizes = {
    "patients": privacy.count(records.patients.height),
    "patients with a stay": privacy.count(stays_each.height),
    "stays": privacy.count_rows(records.admissions),
    "events": privacy.count_rows(records.events),
}
show_table({"counted": name, "number": size} for name, size in sizes.items())

# %% [markdown]
# Here is the ledger of these records (care without an admission is a **visit**), with anything that
# had to be assumed in reading them. A row that was “kept” had something mended, such as a zero that
# a spreadsheet had taken off the front of a code.

# %%
ledger = {"dropped": records.ledger.dropped, "kept": records.ledger.repaired}
everyone = records.patients.height
changes = [
    {"reason": reason, "action": action, "rows": privacy.count(rows, everyone)}
    for action, counts in ledger.items()
    for reason, rows in counts.items()
]
assumptions = [f"The end of observation is {records.end_rule}.", *records.remarks]

# %% tags=["remove-input"]
show_table(changes) if changes else say("No row had to be dropped or repaired.")
show_table({"what was assumed": one.replace("`", "")} for one in assumptions)

# %% [markdown]
# How long is a record? That matters, because a network that looks for patterns across stays has
# little to work with in a patient who has had just one.

# %%
coded = records.events.drop_nulls("code")
codes_each = coded.group_by("patient_id").len()
lengths = {"stays in the record": stays_each, "codes in the record": codes_each}
panels = {
    label: privacy.histogram(table["len"].to_numpy(), table["patient_id"])
    for label, table in lengths.items()
    if table.height
}
once = privacy.rate(stays_each.filter(len=1).height, stays_each.height)

# %% tags=["remove-input"]
show_figure(
    histograms(panels, ["patients"] * len(panels)),
    """How much each patient's record holds. A grey bar gathers that length and all longer ones. A
    bar of very few real patients is left out.""",
)
if stays_each.height:
    say(f"Of the patients with a stay, the share who had only one is {once}.")

# %% [markdown]
# And what is in the records? ICD codes get more specific from left to right, and the first three
# characters name a **category**. For example, `E11` is type 2 diabetes of any kind in ICD-10, and
# `250` is diabetes in ICD-9. We cut each diagnosis to its category, as the Deepr paper does, and
# each procedure to a like group. Then we count the patients who have each.

# %%
commonest = (
    with_words(coded, records.groups)
    .group_by(pl.col("word").cast(pl.String))
    .agg(patients=pl.col("patient_id").n_unique())
    .pipe(privacy.common)
    .sort("patients", "word", descending=True)
    .head(10)
)
names = [wrapped(study.names.label(word), 34) for word in commonest["word"]]
counts = [privacy.rounded(count) for count in commonest["patients"]]

figure, axis = new_figure(4.4)
sns.barplot(x=counts, y=names, orient="h", errorbar=None, ax=axis)
_ = axis.set_xlabel("patients")

# %% tags=["remove-input"]
if names:
    show_figure(
        figure,
        """The categories found in the most patients. The other categories are rarer than these,
        and most are far rarer, so a model has few examples from which to learn what they mean.""",
    )

# %% [markdown]
# ## When there are no records
#
# Neither paper's data is public, so when the book is given no `data` it simulates a hospital. The
# simulated patients have an age, a sex, long-term diseases that slowly get worse, and a frailty
# that is never written down. They come in for emergencies, operations, births and repeated
# treatments. For the chapters on the onset of disease the book also simulates **insurance claims**,
# which follow people through their visits to the doctor and their prescriptions.
#
# The simulator knows the true risk at each discharge, so it gives a ceiling that no model can pass.
# Models may fall well short of it, since it uses facts that the records omit. And the simulator's
# numbers are only plausible guesses, so a model that wins on its patients has won nothing in
# medicine.
#
# ## What we learned
#
# - Three tables are enough: admissions, events and patients.
# - A stay's codes become known at its discharge.
# - We must know when observation ends, or we will mistake “not seen” for “stayed well”.
# - No row is dropped without being counted.
#
# Next, {doc}`02_sequencing` turns these tables into something that a network can read.
#
# ## Exercises
#
# **1.** Which of the four made-up patients spent the most days in hospital?

# %% tags=["solution", "hide-cell"]
days = (pl.col("discharged") - pl.col("admitted")).dt.total_seconds() / 86_400
totals = example.admissions.group_by("patient_id").agg(days=days.sum())
show_table(totals.sort("days", descending=True), MADE_UP)

# %% [markdown]
# **2.** Remove `observed_to` from the example, and rebuild it with `make_records`. What end of
# observation does the library infer? Why would each patient's last event be a dangerous choice?

# %% tags=["solution", "hide-cell"]
from deeprlib.records import make_records

tables = example.events.drop("stay"), example.admissions.drop("stay")
inferred = make_records(*tables, example.patients.drop("observed_to"))
print(inferred.end_rule)

# If each patient's last event were the end, only those who came back would have been
# watched after a discharge. Readmission would then look far commoner than it is.
