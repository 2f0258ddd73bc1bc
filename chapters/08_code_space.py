# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # The code space
#
# Has the network learned which codes belong together?
#
# The Deepr paper says that its {term}`embedding` partly recovers the way that medicine groups
# diseases, and that training hardly moves the vectors from where word2vec left them
# {cite:p}`nguyen2017deepr`. Its evidence is a map and a table. In this chapter you will draw that
# map for real patients, explore it, and measure what a picture can only suggest. Then we look
# inside the networks that this run trains.

# %% tags=["parameters"]
from types import SimpleNamespace

data = None  # a folder of records; without one, they are simulated
config = None  # a YAML file of settings
size = None  # small, default or paper
seed = None
backend = None  # fast or keras
network = SimpleNamespace()  # options of the network, such as network.filters
queries = None  # further codes to look up, such as ["I50", "J44.9"]

# %% tags=["hide-input"] mystnb={"code_prompt_show": "Show the imports", "code_prompt_hide": "Hide"}
from itertools import pairwise

import numpy as np
from IPython.display import HTML
from openTSNE import TSNE
from sklearn.neighbors import NearestNeighbors

from deeprlib.book.page import (
    how_it_fares,
    listed,
    say,
    say_recorded,
    say_source,
    say_unsupported,
    show_figure,
    show_table,
)
from deeprlib.evaluation import Estimate
from deeprlib.experiments.code_vectors import FEWEST_PATIENTS, RecordedCodes
from deeprlib.experiments.inspected import inspect_networks
from deeprlib.explain import (
    FEWEST_POINTS,
    Names,
    chapter_agreement,
    code_spaces,
    find_code,
    nearest_codes,
    nearest_words,
    paper_queries,
    pca,
    tsne,
)
from deeprlib.plots import CodeMap, cluster_map, hover_map
from deeprlib.study import open_study

# %%
study = open_study("code_space")

# %% [markdown]
# ## A map of real diseases
#
# The vectors for this map come from {term}`MEPS`, a survey in which American households report
# their illnesses. We wrote one sentence for each person, of all their distinct diagnoses in a
# random order, and gave those sentences to word2vec. The book keeps a vector for each diagnosis,
# and nobody's record.

# %%
say_recorded()
meps = RecordedCodes.read()
vectors, chapters = meps.vectors.matrix, np.array(meps.chapters)
names = [Names().label(word) for word in meps.words]
print(f"{len(vectors)} diagnoses, with {vectors.shape[1]} numbers each")

# %% [markdown]
# A page has only two dimensions. **t-SNE** {cite:p}`maaten2008tsne` finds a place on the page for
# each vector, such that close neighbours stay close. It distorts everything else, so the size of a
# cluster and the gap between two clusters mean little. Its `perplexity` is roughly how many
# neighbours each point tries to keep. We use openTSNE {cite:p}`policar2024opentsne`.

# %%
method = TSNE(
    perplexity=15,
    metric="cosine",
    neighbors="exact",
    negative_gradient_method="bh",  # the quicker way for a few hundred points
    random_state=study.seed,
)
points = np.array(method.fit(vectors))

# %% [markdown]
# ICD sorts its codes into **chapters**, mostly by the part of the body. Word2vec was never told
# them, so they make a fair test. We colour each point by its chapter, and name the islands that
# appear.

# %% tags=["remove-input"]
show_figure(
    cluster_map(points, meps.chapters),
    f"""A map of real diagnoses, with islands for the parts of the body. It is our version of
    Deepr's Figure 3. Each point is a diagnosis that at least {FEWEST_PATIENTS} people in MEPS had.
    A colour with no name is a chapter that forms no island. The small grey dots belong to chapters
    that have no colour, such as infections and check-ups.""",
    wide=True,
)

# %% [markdown]
# The same map follows, for you to explore. Search for a disease, or point at a code to see its
# nearest codes. Look at the strays too, since a code that lies on another chapter's island often
# has a reason.

# %%
real_map = CodeMap(points, vectors, meps.chapters, names)
HTML(hover_map({"MEPS": real_map}, alt="The map of real diagnoses, to search."))

# %% [markdown]
# ### Is the eye fooling us?
#
# People find clusters in anything, so we measure. We take each code's five nearest codes by
# {term}`cosine`, among the full vectors and not on the map, and count how many are in its own
# chapter. The library does the same, and also tells us what share chance would give.

# %%
nearest = NearestNeighbors(n_neighbors=5, metric="cosine").fit(vectors).kneighbors()[1]
by_hand = (chapters[nearest] == chapters[:, None]).mean()

share, chance = chapter_agreement(vectors, meps.chapters)
assert np.isclose(by_hand, share, atol=0.002)
excess = Estimate(share - chance.value, share - chance.high, share - chance.low)

# %% tags=["remove-input"]
say(f"""Of a code's nearest codes, {share:.0%} are in its own chapter, against {chance.value:.0%}
by chance. So the claim that the vectors partly follow ICD {how_it_fares(excess)} for these
vectors.""")

# %% [markdown]
# Perfect agreement is not the aim. Diabetes and kidney failure are in different chapters, but one
# often leads to the other, and a good embedding may well put them side by side.
#
# ### Table II: the nearest codes
#
# The paper's Table II looks up caesarean delivery, type 2 diabetes, and atrial fibrillation, which
# is an irregular heartbeat. MEPS keeps only the first three characters of each code, so we look up
# the broader {term}`category` that holds each.

# %%
for code in ["669", "250", "427"]:
    word = find_code(code, meps.words)
    others = {other: vector for other, vector in meps.vectors.items() if other != word}
    show_table(
        {f"nearest to {Names().label(word)}": Names().label(other), "cosine": cosine}
        for other, cosine in nearest_words(meps.vectors[word], others, k=5)
    )

# %% [markdown]
# Here “near” means “found in the same people”. It does not mean that one code causes the other, and
# not every neighbour makes medical sense.
#
# ### Why the paper's own recipe finds less
#
# We did not make this map by Deepr's recipe, which reads only the codes of hospital stays and uses
# the CBOW form of word2vec. We used **skip-gram**, which works the other way round: it guesses each
# nearby word from the word in the middle. The table goes from Deepr's recipe to ours, one change at
# a time, and each row keeps the changes above it.

# %%
*steps, on_stays = meps.recipes.to_dicts()
show_table(
    {
        "step": step["step"],
        "words read": step["words"],
        "neighbours in own chapter": f"{step['mean']:.0%}",
        "range of five seeds": f"{step['lowest']:.0%} to {step['highest']:.0%}",
    }
    for step in [*steps, on_stays]
)
gains = {b["step"]: b["mean"] - a["mean"] for a, b in pairwise(steps)}
largest = sorted(gains, key=gains.get, reverse=True)[:3]

# %% tags=["remove-input"]
say(f"""Deepr's recipe puts {steps[0]["mean"]:.0%} of the neighbours in the right chapter, and ours
puts {steps[-1]["mean"]:.0%}. Deepr's has little to read in MEPS, where the median patient's stays
make a sentence of length {steps[0]["median_words"]}. The largest gains come from
{listed(largest)}. Every row is scored on the {on_stays["codes"]} codes that all the recipes know,
so its share differs from the map's.""")
say(f"""The last row gives our recipe just the words that Deepr's reads, and it reaches
{on_stays["mean"]:.0%}. So both the recipe and the amount of text matter.""")

# %% [markdown]
# This is no verdict on the paper, whose hospital recorded far more codes for each stay. And we
# chose our recipe by this same measure on these same people, which flatters it a little.
#
# ## Inside this run's networks
#
# Now we turn to this book's own records. Where the records allow, we take Deepr's network for
# readmission, and Che's for one disease. Both start from word2vec and train its vectors further, so
# every code has two vectors: one from before training and one from after.

# %%
networks, reasons = inspect_networks(study, diseases=1)
say_unsupported(reasons, anything_left=bool(networks))
say_source([one.task.records for one in networks.values()], study.privacy)

spaces = {  # for each network, the codes of each kind that are common enough to show
    task: code_spaces(one.model, one.word2vec, one.showable_words()["word"])
    for task, one in networks.items()
}
groups = {
    f"{kind} codes, {task} network": space
    for task, kinds in spaces.items()
    for kind, space in kinds.items()
    if len(space) >= FEWEST_POINTS
}
say_unsupported(["Too few codes can be shown for a map."] * (not groups), bool(groups))

# %% [markdown]
# Here are their maps after training, of up to 400 of the commonest codes. The menu changes the map.
# Colours are ICD chapters, and pointing at a code names its own. An island is named only if its
# chapter really clusters, so a map may have no names at all.

# %%
label = study.names.label
shown = {title: space.first(400) for title, space in groups.items()}
flat = study.cache.map(tsne, [(space.trained, study.seed) for space in shown.values()])
maps = {
    title: CodeMap(at, space.trained, space.chapters, list(map(label, space.words)))
    for (title, space), at in zip(shown.items(), flat, strict=True)
}
HTML(hover_map(maps, alt="Maps of the codes in this run's networks, to search."))

# %% [markdown]
# Again we measure. The first two columns repeat the count that we did by hand. The last asks how
# far training moved the vectors, by counting how many of a code's five nearest codes stayed the
# same.

# %%
rows, verdicts = [], {}
for title, space in groups.items():
    before = chapter_agreement(space.word2vec, space.chapters, seed=study.seed)
    after = chapter_agreement(space.trained, space.chapters, seed=study.seed)
    row = {"codes": title}
    if before and after:  # medications have no chapters
        row["in own chapter, word2vec"] = f"{before[0]:.0%}"
        row["in own chapter, trained"] = f"{after[0]:.0%}"
        row["by chance"] = f"{after[1].value:.0%}"
        verdicts[title] = after[0] > after[1].high
    rows.append(row | {"neighbours kept": f"{space.neighbours_kept():.0%}"})
show_table(rows)
most_moved = min(groups.values(), key=lambda space: space.neighbours_kept())
least_kept, turned = most_moved.neighbours_kept(), np.median(most_moved.self_cosines())

# %% tags=["remove-input"]
say(f"""The trained vectors follow ICD more than luck would explain in {sum(verdicts.values())} of
the {len(verdicts)} rows that have chapters.""")
say(f"""The paper also claims that training hardly moves the vectors. We take that to mean that 80%
of the neighbours are kept. The lowest share in the table is {least_kept:.0%}, so the claim
{"holds" if least_kept >= 0.8 else "fails for at least one set of codes"}.""")
if least_kept < 0.8:
    say(f"""That is a strict test, since a small move can change neighbours that were almost tied.
    In that row, the median cosine of a code with its own old vector is {turned:.2f}, where 1 would
    mean no turn at all.""")

# %% [markdown]
# Last, we put the three questions of Table II to these networks. If a network lacks one of the
# three codes, a common code stands in. The `queries` setting adds codes of your own.

# %%
for task, kinds in spaces.items():
    words = [word for space in kinds.values() for word in space.words]
    own = {query: find_code(query, words) for query in study.settings.queries}
    asked = dict.fromkeys([*paper_queries(kinds)[0], *filter(None, own.values())])
    rows = [
        {f"in the {task} network": label(word)}
        | {
            f"nearest {kind} codes": "; ".join(label(other) for other, _ in found)
            for kind, found in nearest_codes(word, kinds, k=3).items()
        }
        for word in asked
    ]
    unknown = [query for query, word in own.items() if not word]
    show_table(rows, f"Unknown or too rare: {', '.join(unknown)}" * bool(unknown))

# %% [markdown]
# These neighbours come from the vectors after training, so two codes can be near because they occur
# together, or because they move the risk in the same way. A rare code can also be near by chance.

# %% [markdown] tags=["any-data"]
# ## What we learned
#
# - From nothing but which diagnoses occur in the same people, word2vec recovers much of how
#   medicine groups diseases.
# - It needs plenty of text. The codes of hospital stays alone may be too little.
# - Where training keeps most neighbours, the credit for a map belongs to word2vec, and the map says
#   little about the outcome.
#
# For what the network learns from the labels, see {doc}`09_motifs`.

# %% [markdown]
# ## Exercises
#
# **1.** Replace the real vectors with random ones. How often do neighbours share a chapter now?

# %% tags=["solution", "hide-cell"]
noise = np.random.default_rng(study.seed).normal(size=vectors.shape)
print(f"{chapter_agreement(noise, meps.chapters)[0]:.0%}")

# %% [markdown]
# **2.** How much does a map lose? Count how many of each code's five neighbours on the page are its
# neighbours in the full space. Compare t-SNE with PCA, which keeps the two directions in which the
# vectors vary most.

# %% tags=["solution", "hide-cell"]
for name, page in {"t-SNE": points, "PCA": pca(vectors)}.items():
    on_page = NearestNeighbors(n_neighbors=5).fit(page).kneighbors()[1]
    print(f"{name}: {(on_page[:, :, None] == nearest[:, None]).any(axis=2).mean():.0%}")

# %% [markdown]
# **3.** Which codes did training turn furthest? Would you expect them to bear on the outcome?

# %% tags=["solution", "hide-cell"]
title, space = next(iter(groups.items()))
cosines = space.self_cosines()
show_table(
    {title: label(space.words[row]), "cosine with its old self": float(cosines[row])}
    for row in cosines.argsort()[:5]
)

# A code turns when it bears on the outcome, but also when it is common enough to be
# updated often, or when its vector was short to begin with.
