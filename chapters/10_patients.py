# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Similar patients
#
# Do patients who look alike to the network go on to fare alike?
#
# Max-pooling turns a record of any length into one {term}`patient vector`. The Deepr paper says
# that patients with close vectors share not only a past but a future, and that bag of words does
# this less well {cite:p}`nguyen2017deepr`. Its evidence is a map of patients, its Figure 2. In this
# chapter you will draw that map, look up similar patients, and test the claim.

# %% tags=["parameters"]
from types import SimpleNamespace

data = None  # a folder of records; without one, they are simulated
config = None  # a YAML file of settings
size = None  # small, default or paper
seed = None
backend = None  # fast or keras
network = SimpleNamespace()  # options of the network, such as network.filters

# %% tags=["hide-input"] mystnb={"code_prompt_show": "Show the imports", "code_prompt_hide": "Hide"}
import numpy as np
from scipy.stats import rankdata

from deeprlib.book.page import (
    how_it_fares,
    in_words,
    say,
    say_recorded,
    say_source,
    say_unsupported,
    show_figure,
    show_table,
    single_patients,
)
from deeprlib.cohorts import MIN_PATIENTS
from deeprlib.evaluation import score
from deeprlib.experiments.inspected import inspect_networks
from deeprlib.experiments.recorded import NEIGHBOURS, Record
from deeprlib.explain import (
    MAP_POINTS,
    balanced_rows,
    map_cells,
    nearest_rows,
    on_a_border,
    one_row_each,
    rows_of_some_patients,
    tsne,
)
from deeprlib.plots import cell_maps, intervals, patient_maps
from deeprlib.study import open_study

# %%
study = open_study("patients")
privacy, pages = study.privacy, study.folder / "pages"

# %% [markdown]
# ## A vote of neighbours, by hand
#
# Here are four made-up past patients, whose outcomes we know, and a new one. Each vector holds the
# responses of two filters. We rank the past patients by their {term}`cosine` with the new one.

# %%
past = np.array([[4.0, 0.0], [3.0, 1.0], [1.0, 2.0], [0.0, 3.0]])
outcomes = np.array([1, 0, 0, 0])
new = np.array([5.0, 1.0])
cosines = past @ new / np.linalg.norm(past, axis=1) / np.linalg.norm(new)
print(cosines.round(3))

# %% [markdown]
# The share of the nearest patients who had the outcome is a forecast for the new one. We call it
# the **neighbours' vote**. The library finds the same two nearest patients, and one of the two had
# the outcome.

# %%
found, _ = nearest_rows(new[None], past, k=2)
assert list(found[0]) == list(np.argsort(-cosines)[:2])
print(outcomes[found].mean())

# %% [markdown]
# ## Three views of a patient
#
# We take the network for readmission or, if these records cannot support it, the one for a disease.
# We also fit the two bags of words to the same sentences.

# %%
networks, reasons = inspect_networks(study, diseases=1)
say_unsupported([] if networks else reasons, anything_left=bool(networks))
inspected = next(iter(networks.values()))
task = inspected.task
say_source(task.records, privacy)

(counts,), (binary,) = task.compare(task.bags_of_words()).tuned.values()
models = {"counts": counts.model, "binary": binary.model, "network": inspected.model}

# %% [markdown]
# Each model has its own **view** of a patient. For the network that is the patient vector, and for
# a bag of words it is the row of counts, or of ones and zeros.

# %%
sentences, rows, labels = task.sentences, task.cohort.rows, task.cohort.labels
train, _, test = task.folds[0]


def vectors(view, chosen):
    viewer = models[view] if view == "network" else models[view]["features"]
    return viewer.transform(sentences[chosen])


def risks(view, chosen):
    return models[view].predict_proba(sentences[chosen])[:, 1].astype(float)


# %% [markdown]
# ## Figure 2: a map of patients
#
# We flatten the vectors with t-SNE, as we did the codes in {doc}`08_code_space`. As in the paper,
# we draw test patients of whom half had the outcome, and we compare the counts with the network.
# The paper shades the map by whether a risk is above one half. A rare outcome seldom gets such a
# risk, so we ask whether it is above the median.

# %%
mapped = test[balanced_rows(rows[test], MAP_POINTS, study.seed)]
enough = len(mapped) >= 2 * MIN_PATIENTS
say_unsupported(["There are too few test patients for a map."] * (not enough), enough)

maps = {}
for view in ("counts", "network"):
    points = study.cache.call(tsne, vectors(view, mapped), study.seed)
    ranks = (rankdata(risks(view, mapped)) - 0.5) / len(mapped)  # from 0 to 1
    maps[view] = points, ranks

# %% tags=["remove-input"]
with single_patients(privacy, pages / "map.html"):
    show_figure(
        patient_maps(maps, labels[mapped]),
        f"""Our version of Deepr's Figure 2, for {task.name}. Each point is a test patient. The
        background is orange where the model puts the nearest patient above the median risk.""",
    )

# %% [markdown]
# Each point is a person, so with real records that figure stays private. The version that is safe
# to share pools the points into boxes.

# %%
boxes = {view: map_cells(points, ranks) for view, (points, ranks) in maps.items()}
on_border = {
    view: int(on_a_border(points, ranks > 0.5).sum())
    for view, (points, ranks) in maps.items()
}
borders = {view: privacy.rate(count, len(mapped)) for view, count in on_border.items()}
simpler = "is" if on_border["network"] < on_border["counts"] else "is not"

# %% tags=["remove-input"]
show_figure(
    cell_maps(boxes),
    f"""The maps of test patients, cut into boxes of at least {MIN_PATIENTS}. A strong colour means
    that the patients in a box get similar predictions. A pale box holds middling risks, or a mix
    of high and low.""",
)
say("""The paper sees a simpler boundary between high and low risk for the network. To measure that,
we counted the patients whose nearest point lies on the other side of the median. A smaller share of
them means a simpler boundary, and a share is withheld if it is so small that it is of very few real
patients.""")
show_table(
    {"view": view, "share on the boundary": share} for view, share in borders.items()
)
say(f"On these maps, the network's boundary {simpler} the simpler one.")

# %% [markdown]
# A tidy boundary, however, would show only that a model agrees with itself. The network's risk is
# computed from the very vector that we mapped, so it could be tidy and wrong.
#
# ## Looking up similar patients
#
# Now we search the full vectors, among the training patients. We take one row of each, so that no
# one person can fill a list. Our query is the mapped patient whom the network thinks most at risk,
# and under it we list the three nearest in each view.

# %%
voters = train[one_row_each(rows[train], study.seed)]


def neighbours(view, chosen, k):
    found, _ = nearest_rows(vectors(view, chosen), vectors(view, voters), k)
    return voters[found]


query = mapped[risks("network", mapped).argmax()]
similar = [("the query", query)]
for view in ("counts", "network"):
    similar += [(f"by {view}", row) for row in neighbours(view, [query], k=3)[0]]

with single_patients(privacy, pages / "neighbours.html"):
    show_table(
        {
            "patient": who,
            "outcome": bool(labels[row]),
            "last words": "; ".join(map(study.names.word, sentences[row][-4:])),
        }
        for who, row in similar
    )

# %% [markdown]
# ## Do neighbours share a future?
#
# One example proves nothing. If neighbours do share a future, then their vote should rank the test
# patients by outcome, and {term}`AUROC` measures that. We let the 50 nearest vote in each view. For
# scale, we also score each model's own prediction.

# %%
asked = test[rows_of_some_patients(rows[test], 10_000, study.seed)]


def scored(forecasts):
    ids = rows["patient_id"][asked]
    return score(labels[asked], forecasts, ids, study.size.resamples, study.seed)


futures = {view: labels[neighbours(view, asked, k=50)] for view in models}
votes = {view: scored(futures[view].mean(axis=1)) for view in models}
direct = {view: scored(risks(view, asked)) for view in models}

panels = {
    "The neighbours' vote": {view: one["auroc"] for view, one in votes.items()},
    "The model's own prediction": {view: one["auroc"] for view, one in direct.items()},
}
lead = min((votes["network"] - votes[bag])["auroc"] for bag in ("counts", "binary"))
cost = (votes["network"] - direct["network"])["auroc"]

# %% tags=["remove-input"]
show_figure(intervals(panels, "AUROC"), f"How well each view foretells {task.name}.")
say(f"""Here {in_words(lead, "the vote by patient vector", "the better vote by bag of words")}. So
on this one split, the paper's claim {how_it_fares(lead)}. And
{in_words(cost, "the vote by patient vector", "the network's own prediction")}.""")

# %% [markdown]
# The contest is not even. The network was trained on the outcomes of the patients who vote, while
# counts of words know nothing of outcomes. That is the paper's point, but it also means that
# “similar” holds for this one outcome only.

# %% [markdown] tags=["any-data"]
# ## The vote in public data
#
# Here is the same test for readmission in two sets of real patients, as the mean of five seeds.
# Here each seed tests one fifth of the patients. {doc}`13_public_data` scores the network's own
# prediction on all of them, so its figure differs somewhat from the last row's.

# %% tags=["any-data"]
say_recorded(with_chile=True)
record, real = Record.read(), ["MEPS readmission", "Chile readmission"]
ways = {"bow_lr_vote": "vote by counts", "bow_binary_vote": "vote by binary"}
ways |= {"cnn_vote": "vote by network", "cnn": "network's own prediction"}
show_table(
    {"AUROC": title}
    | {name: record.estimates(name, NEIGHBOURS)[model] for name in real}
    for model, title in ways.items()
)
leads = {
    name: min(record.lead(name, NEIGHBOURS, "cnn_vote", bag) for bag in list(ways)[:2])
    for name in real
}

# %% tags=["any-data", "remove-input"]
for name, lead in leads.items():
    found = in_words(
        lead, "The vote by patient vector", "the better vote by bag of words"
    )
    say(f"""**{name}.** {found}. The paper's claim {how_it_fares(lead)}.""")

# %% [markdown] tags=["any-data"]
# ## What we learned
#
# - A patient vector lets us look up similar patients, which a doctor may find easier to weigh than
#   a bare risk.
# - A tidy map is not evidence. The neighbours' vote is.
# - Compare the vote with the model's own prediction before using it as a forecast.
#
# So far we have taken the papers' methods as given. {doc}`11_audit` questions them.

# %% [markdown]
# ## Exercises
#
# **1.** In the case by hand, what is the vote of three neighbours? Would doubling the new patient's
# vector change it?

# %% tags=["solution", "hide-cell"]
for factor in (1, 2):
    print(f"{outcomes[nearest_rows(factor * new[None], past, k=3)[0]].mean():.2f}")

# A cosine sees which filters respond, and ignores how strongly they all do.

# %% [markdown]
# **2.** Let fewer neighbours vote. How many does it take?

# %% tags=["solution", "hide-cell"]
show_table(
    {"neighbours": k, "AUROC": scored(futures["network"][:, :k].mean(axis=1))["auroc"]}
    for k in (1, 10, 50)
)

# One neighbour's outcome is one toss of a weighted coin, however alike the two patients
# are. A handful of similar patients can illustrate a risk, but cannot estimate it.

# %% [markdown]
# **3.** Let the counts know about the outcome too, by weighting each word with the size of its
# coefficient in the regression. Does their vote improve?

# %% tags=["solution", "hide-cell"]
weights = np.abs(models["counts"]["model"].coef_)
weighted = (
    vectors("counts", part).multiply(weights).tocsr() for part in (asked, voters)
)
found, _ = nearest_rows(*weighted, 50)
change = scored(labels[voters[found]].mean(axis=1)) - votes["counts"]
print(f"change in AUROC: {change['auroc']}")
