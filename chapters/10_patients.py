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
# Max-pooling turns a record of any length into one **patient vector**. The Deepr paper says that
# patients with close vectors share not only a past but a future, and that bag of words does this
# less well {cite:p}`nguyen2017deepr`. Its evidence is its Figure 2. You will draw that figure,
# retrieve similar patients, and put the claim to a test.

# %% tags=["parameters"]
from types import SimpleNamespace

data = None  # a folder of records; None simulates them
config = None  # a YAML file of settings
size = None  # small, default or paper
seed = None
backend = None  # fast or keras
network = SimpleNamespace()  # options of the network, such as network.filters

# %% tags=["hide-input"] mystnb={"code_prompt_show": "Show the set-up", "code_prompt_hide": "Hide"}
import numpy as np
from scipy.stats import rankdata

from deeprlib.book.page import (
    in_words,
    say,
    say_source,
    say_unsupported,
    show_figure,
    show_table,
    single_patients,
    standing,
)
from deeprlib.cohorts import MIN_PATIENTS
from deeprlib.evaluation import score
from deeprlib.experiments.inspected import inspect_networks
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

study = open_study("patients")
pages = study.folder / "pages"

# %% [markdown]
# ## One patient, by hand
#
# Here are four past patients with known outcomes, and a new one. Each vector holds the responses
# of two made-up filters. We rank the past patients by their cosine with the new one.

# %%
past = np.array([[4.0, 0.0], [3.0, 1.0], [1.0, 2.0], [0.0, 3.0]])
outcomes = np.array([1, 0, 0, 0])
new = np.array([5.0, 1.0])
cosines = past @ new / np.linalg.norm(past, axis=1) / np.linalg.norm(new)
print(cosines.round(3))

# %% [markdown]
# The share of the nearest who had the outcome is a forecast for the new patient: the
# **neighbours' vote**. The library finds the same two nearest.

# %%
found, _ = nearest_rows(new[None], past, k=2)
assert list(found[0]) == list(np.argsort(-cosines)[:2])
print(outcomes[found].mean())

# %% [markdown]
# ## Two views of a patient
#
# We take Deepr's network for readmission and Che's for one disease, both from the prospective
# design. Each is set against bag of words on the same sentences, where a patient's vector is the
# count of each word. We search among one sentence of each training patient, so that nobody finds
# themselves and no one person fills a list.

# %%
ALL_VIEWS = ("bag of words", "binary bag of words", "network")
VIEWS = ("bag of words", "network")  # the paper's two


class PatientSpace:
    """`library`, `queries` and `mapped` are positions among the cohort's rows."""

    def __init__(self, network):
        task = network.task
        self.rows, self.labels, self.sentences = (
            task.cohort.rows,
            task.cohort.labels,
            task.sentences,
        )
        bags = [
            tuned.model
            for (tuned,) in task.compare(task.bags_of_words()).tuned.values()
        ]
        self.models = dict(zip(ALL_VIEWS, [*bags, network.model], strict=True))
        train, _, test = task.folds[0]
        self.library = train[one_row_each(self.rows[train], study.seed)]
        self.queries = test[rows_of_some_patients(self.rows[test], 10_000, study.seed)]
        self.mapped = test[balanced_rows(self.rows[test], MAP_POINTS, study.seed)]

    def vectors(self, view, rows):
        model = self.models[view]
        return (model if view == "network" else model["features"]).transform(
            self.sentences[rows]
        )

    def risks(self, view, rows):
        return self.models[view].predict_proba(self.sentences[rows])[:, 1].astype(float)

    def neighbours(self, view, rows, k):
        found, cosines = nearest_rows(
            self.vectors(view, rows), self.vectors(view, self.library), k
        )
        return self.library[found], cosines

    def score(self, risks):
        ids = self.rows["patient_id"][self.queries]
        return score(
            self.labels[self.queries], risks, ids, study.size.resamples, study.seed
        )


networks, reasons = inspect_networks(study, diseases=1)
say_unsupported(reasons, anything_left=bool(networks))
spaces = {task: PatientSpace(network) for task, network in networks.items()}

# %% tags=["remove-input"]
say_source([one.task.records for one in networks.values()], study.privacy)

# %% [markdown]
# ## Figure 2: a map of patients
#
# t-SNE flattens the test patients' vectors, as it did the codes in {doc}`08_code_space`. As in the
# paper, half of those drawn had the outcome, and each spot of the background takes the prediction
# for the nearest point. A rare outcome seldom gets a risk above one half, so we divide the
# predictions at their median.


# %%
def flattened(space):
    """For each view, the points on the map, and their risks' ranks from 0 to 1."""
    calls = [(space.vectors(view, space.mapped), study.seed) for view in VIEWS]
    return {
        view: (points, (rankdata(space.risks(view, space.mapped)) - 0.5) / len(points))
        for view, points in zip(VIEWS, study.cache.map(tsne, calls), strict=True)
    }


maps = {
    task: flattened(space)
    for task, space in spaces.items()
    if len(space.mapped) >= 2 * MIN_PATIENTS
}

# %% tags=["remove-input"]
for task in spaces:
    if task not in maps:
        say(f"**Left out.** The {task} cohort has too few test patients for a map.")
if maps:
    with single_patients(study.privacy, pages / "map.html"):
        for task, views in maps.items():
            show_figure(
                patient_maps(
                    {
                        f"{task.capitalize()}: {view}": drawn
                        for view, drawn in views.items()
                    },
                    spaces[task].labels[spaces[task].mapped],
                ),
                caption=f"""Test patients for {task}, placed by t-SNE of their word counts (left)
                and of their patient vectors (right). Black points had the outcome and white ones
                did not. The background is orange where the model puts the nearest patient above
                the median risk, and blue elsewhere.""",
                alt=f"Two maps of test patients for {task}, over regions of predicted risk.",
            )

# %% [markdown]
# A point is a person, so on real records that figure stays private. The version to share pools
# the points into boxes. It shows predictions only, since a box's outcomes could be a count of a
# few people.

# %% tags=["remove-input"]
for task, views in maps.items():
    show_figure(
        cell_maps({f"{task.capitalize()}: {v}": map_cells(*views[v]) for v in VIEWS}),
        caption=f"""The t-SNE maps of test patients for {task}, cut into boxes of at least
        {MIN_PATIENTS} patients. Strong colours mean that patients who lie together get similar
        predictions. Pale boxes hold middling risks, or a mix of high and low.""",
        alt=f"Two maps for {task}, in boxes shaded from low predicted risk to high.",
    )

# %% [markdown]
# The paper sees a simpler boundary for the network. We can count: a patient is on a border when
# the nearest other point is on the opposite side of the median.

# %% tags=["remove-input"]
show_table(
    [
        {"task": task}
        | {
            view: study.privacy.rate(
                int(on_a_border(points, ranks > 0.5).sum()), len(ranks)
            )
            for view, (points, ranks) in views.items()
        }
        for task, views in maps.items()
    ],
    "The share of mapped patients who are on a border. Less means a simpler boundary.",
)

# %% [markdown]
# But a tidy boundary only says that a model agrees with itself. The network's prediction is
# computed from the very vector that we mapped, and it could be tidy and wrong.
#
# ## Retrieval
#
# Now we search the full vectors. The query is a test patient. Here are the
# nearest to the mapped patient whom the network thinks most at risk.

# %%
retrieved = {}
for task, space in spaces.items():
    candidates = space.mapped if len(space.mapped) else space.queries
    query = candidates[[space.risks("network", candidates).argmax()]]
    retrieved[task] = query[0], {v: space.neighbours(v, query, k=3) for v in VIEWS}

# %% tags=["remove-input"]
with single_patients(study.privacy, pages / "neighbours.html"):
    for task, (query, views) in retrieved.items():
        listed = [("the query", query, None)] + [
            (f"by {view}", row, float(cosine))
            for view, (rows, cosines) in views.items()
            for row, cosine in zip(rows[0], cosines[0], strict=True)
        ]
        space = spaces[task]
        show_table(
            [
                {
                    "patient": who,
                    "cosine": cosine,
                    "outcome": bool(space.labels[row]),
                    "words": len(space.sentences[row]),
                    "last words": "; ".join(
                        map(study.names.label, space.sentences[row][-4:])
                    ),
                }
                for who, row, cosine in listed
            ],
            f"""A test patient for {task}, and the nearest training patients in each view. Cosines
            can be compared within a view, but not between the two.""",
        )

# %% [markdown]
# ## Do neighbours share a future?
#
# One example proves nothing. If neighbours share a future, their vote should rank the test
# patients by outcome, and AUROC measures that. We add a third view, the binary bag of words, which
# notes only whether each word occurs. All three are scored on the same draws of patients, which
# gives their paired differences an interval.

# %%
K = 50
futures, votes = {}, {}
for task, space in spaces.items():
    futures[task] = {
        view: space.labels[space.neighbours(view, space.queries, K)[0]]
        for view in ALL_VIEWS
    }
    votes[task] = {v: space.score(futures[task][v].mean(axis=1)) for v in ALL_VIEWS}

# %% [markdown]
# For scale, we also score each model's own prediction for the same patients.

# %%
direct = {
    task: {view: space.score(space.risks(view, space.queries)) for view in ALL_VIEWS}
    for task, space in spaces.items()
}

# %% tags=["remove-input"]
ways = {"neighbours' vote": votes, "own prediction": direct}
panels = {
    task: {
        f"{view}: {way}": scores[task][view]["auroc"]
        for way, scores in ways.items()
        for view in ALL_VIEWS
    }
    for task in spaces
}
show_figure(
    intervals(panels, "AUROC", reference=dict.fromkeys(spaces, ("chance", 0.5))),
    caption=f"""How well the outcomes of up to {K} nearest training patients rank the test patients,
    when nearness is judged by either bag of words and by patient vectors. Below them is each
    model's own prediction.""",
    alt="AUROC with intervals for the neighbours' vote and the model's prediction, in each view.",
)

# %% [markdown]
# ## What we learned
#
# These verdicts are computed from AUROC on this run's test patients.

# %% tags=["remove-input"]
differences = {}
for task, vote in votes.items():
    views = min((vote["network"] - vote[bag])["auroc"] for bag in ALL_VIEWS[:2])
    itself = (vote["network"] - direct[task]["network"])["auroc"]
    leads = {
        "the better vote by bag of words": views,
        "the network's own prediction": itself,
    }
    differences[task] = leads
    say(f"**{task.capitalize()}.** {standing('The vote by patient vector', leads)}.")
show_table(
    [
        {"task": task} | {f"minus {k}": v for k, v in one.items()}
        for task, one in differences.items()
    ],
    "The vote by patient vector against each rival: paired differences in AUROC, with 95% intervals.",
)

# %% [markdown]
# The contest is not even. The network was trained on the outcomes of the patients who vote, and
# word counts know nothing of outcomes. That is the paper's point, but it also means that "similar"
# holds for one outcome only. The intervals cover the luck of the test sample, not that of training
# or of who votes.
#
# So far we have taken the papers' methods as given. {doc}`11_audit` questions them.
#
# ## Exercises
# **1.** In the case by hand, what is the vote of three neighbours? Would doubling the new patient's
# vector change it?

# %% tags=["solution", "hide-cell"]
once, twice = (
    outcomes[nearest_rows(n * new[None], past, k=3)[0]].mean() for n in (1, 2)
)
say(f"""It is {once:.2f}, and {twice:.2f} after doubling. A cosine sees which filters respond, and
ignores how strongly they all do.""")

# %% [markdown]
# **2.** Let fewer neighbours vote. How many does it take?

# %% tags=["solution", "hide-cell"]
show_table(
    {"task": task, "neighbours": k}
    | {v: space.score(futures[task][v][:, :k].mean(axis=1))["auroc"] for v in VIEWS}
    for task, space in spaces.items()
    for k in (1, 10, K)
)
say("""One neighbour's outcome is one toss of a weighted coin, however alike the two patients are.
A handful of similar patients can illustrate a risk, but cannot estimate it.""")

# %% [markdown]
# **3.** Change the method: give bag of words a view of the outcome too, by weighting each word's
# count with the size of its coefficient in the logistic regression. Does its vote improve?

# %% tags=["solution", "hide-cell"]
for task, space in spaces.items():
    weights = np.abs(space.models["bag of words"]["model"].coef_)
    queries, library = (
        space.vectors("bag of words", rows).multiply(weights).tocsr()
        for rows in (space.queries, space.library)
    )
    found, _ = nearest_rows(queries, library, K)
    vote = space.score(space.labels[space.library[found]].mean(axis=1))
    gain = (vote - votes[task]["bag of words"])["auroc"]
    say(f"For {task}, {in_words(gain, 'the weighted vote', 'the plain one')}.")
