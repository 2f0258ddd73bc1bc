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
# The Deepr paper says that its embedding partly recovers the ICD hierarchy, and that training
# hardly moves it from where word2vec left it {cite:p}`nguyen2017deepr`. It shows a map and a table.
# You will draw both, for Deepr's network and for Che's, and then measure what a picture can only
# suggest.

# %% tags=["parameters"]
from types import SimpleNamespace

data = None  # a folder of records; None simulates them
config = None  # a YAML file of settings
size = None  # small, default or paper
seed = None
backend = None  # fast or keras
network = SimpleNamespace()  # options of the network, such as network.filters
queries = None  # further codes to look up, such as ["I50", "J44.9"]

# %% tags=["hide-input"] mystnb={"code_prompt_show": "Show the set-up", "code_prompt_hide": "Hide"}
import numpy as np
from IPython.display import HTML, display

from deeprlib.book.page import say, say_source, say_unsupported, show_figure, show_table
from deeprlib.experiments.inspected import inspect_networks
from deeprlib.explain import (
    FEWEST_POINTS,
    MAP_POINTS,
    NEIGHBOURS,
    aligned,
    chapter_agreement,
    code_spaces,
    find_code,
    nearest_codes,
    paper_queries,
    pca,
    tsne,
)
from deeprlib.plots import code_maps, hover_map
from deeprlib.study import open_study

study = open_study("code_space")

# %% [markdown]
# ## Four codes by hand
#
# ICD sorts its codes into **ICD chapters**, mostly by body system: circulatory for the heart and
# vessels, respiratory for the lungs, and so on. No model here is told them, so they make a fair
# test. Take four made-up vectors, and find each one's nearest by cosine.

# %%
names = np.array(["angina", "heart failure", "asthma", "pneumonia"])
chapters = np.array(["Circulatory", "Circulatory", "Respiratory", "Respiratory"])
toy = np.array([[1.0, 0.0], [0.8, 0.6], [-0.6, 0.8], [0.28, 0.96]])  # of length one
nearest = (toy @ toy.T - 2 * np.eye(4)).argmax(axis=1)  # never the code itself
show_table(
    {"code": a, "nearest": b} for a, b in zip(names, names[nearest], strict=True)
)

# %% [markdown]
# How often is the neighbour in the code's own chapter? By chance it would be one time in three,
# since one of the three other codes is. The library agrees on both.

# %%
share, chance = chapter_agreement(toy, list(chapters), k=1)
assert share == (chapters[nearest] == chapters).mean()
assert np.isclose(chance.value, 1 / 3)
print(f"{share:.0%} against {chance.value:.0%}")

# %% [markdown]
# ## The networks
#
# We open Deepr's network for readmission, and Che's for one disease. Both come from the prospective
# design, and both started from word2vec, so every code has two vectors: one from before training
# and one from after. To look inside we need a single network, so this chapter and the next two use
# one split. A cohort that needed five folds may be too small for that.

# %%
label = study.names.label
networks, reasons = inspect_networks(study, diseases=1)
say_unsupported(reasons, anything_left=bool(networks))
spaces = {
    task: code_spaces(net.model, net.word2vec, net.showable_words()["word"])
    for task, net in networks.items()
}

# %% tags=["remove-input"]
say_source([one.task.records for one in networks.values()], study.privacy)
plural = {
    "diagnosis": "diagnoses",
    "procedure": "procedures",
    "medication": "medications",
}
groups = {}
for task, kinds in spaces.items():
    for kind in ("diagnosis", "procedure" if task == "readmission" else "medication"):
        if len(kinds.get(kind, [])) >= FEWEST_POINTS:
            groups[f"{plural[kind]} in the {task} network"] = kinds[kind]
        else:
            say(f"""**Left out.** The {task} network has too few {plural[kind]} that can be
            shown, or none, so they get no map.""")

# %% [markdown]
# ## Figure 3: the maps
#
# A map needs two dimensions. **PCA** keeps the two directions in which the vectors vary most, and
# loses the rest. **t-SNE** {cite:p}`maaten2008tsne` keeps each code beside its neighbours, and
# distorts everything else: the size of a cluster and the gap between two mean little. We draw both
# for the commonest codes, the second with openTSNE {cite:p}`policar2024opentsne`.

# %%
shown = {title: space.first(MAP_POINTS) for title, space in groups.items()}
calls = [(v, study.seed) for s in shown.values() for v in (s.word2vec, s.trained)]
points = study.cache.map(tsne, calls)
before = dict(zip(shown, points[::2], strict=True))
after = dict(zip(shown, points[1::2], strict=True))

# %% tags=["remove-input"]
CLUSTERED = 0.2
for title, space in shown.items():
    after[title] = aligned(after[title], before[title])
    panels = {
        "t-SNE: word2vec": before[title],
        "t-SNE: after training": after[title],
        "PCA: word2vec": pca(space.word2vec),
        "PCA: after training": aligned(pca(space.trained), pca(space.word2vec)),
    }
    key = (
        f"""The largest ICD chapters have a colour and a marker. One is labelled only where it
        clusters: its codes' nearest points are its own at least {CLUSTERED * 100:.0f} percentage
        points more often than by chance. If none does, common codes are labelled."""
        if any(space.chapters)
        else "These codes have no ICD chapters, so the commonest are labelled instead."
    )
    say(f"**{title.capitalize()}**")
    show_figure(
        code_maps(panels, space.chapters, list(map(label, space.words)), CLUSTERED),
        caption=f"""The {len(space):,} commonest {title}, as word2vec placed them (left) and after
        training (right). Each point is a code, and the axes have no units. {key}""",
        alt=f"Four scatter plots of {title}: t-SNE and PCA, before and after training.",
    )

# %% [markdown]
# To learn which code a point is, hover over it. These are the t-SNE maps after training. The menu
# changes the map, dragging zooms, and a click on the legend hides a chapter.

# %% tags=["remove-input"]
maps = {
    title: (after[title], s.chapters, list(map(label, s.words)))
    for title, s in shown.items()
}
if maps:
    display(HTML(hover_map(maps, alt="The t-SNE maps above, with each code's name.")))
else:
    say("This data gives no map.")

# %% [markdown]
# ## Do neighbours share a chapter?
#
# The eye finds clusters in anything. So we repeat the sum that we did by hand, on the full
# vectors and not on the map. Shuffling the chapters among the codes shows what luck can do.

# %%
agreement = {
    title: [
        chapter_agreement(vectors, space.chapters, seed=study.seed)
        for vectors in (space.word2vec, space.trained)
    ]
    for title, space in groups.items()
}

# %% tags=["remove-input"]
measured = {title: pair for title, pair in agreement.items() if all(pair)}
show_table(
    [
        {"codes": title, "word2vec": start, "after training": end, "chance": chance}
        for title, ((start, _), (end, chance)) in measured.items()
    ],
    f"""The share of a code's {NEIGHBOURS} nearest codes of the same kind that are in its own ICD
    chapter. Beside chance is the range that holds 95% of shuffles.""",
)
for title in agreement:
    if title not in measured and any(groups[title].chapters):
        say(f"**Left out.** Too few {title} have ICD chapters to compare.")

# %% [markdown]
# Perfect agreement is not the aim. Diabetes and kidney failure are in different chapters, and a
# good embedding may well put them side by side.
#
# ## How far does training move them?
#
# Two maps of the same vectors can look different, so again we measure. A code that has not turned
# has a cosine of one with its old self. Small turns can still reorder close neighbours.

# %%
kept = {title: space.neighbours_kept() for title, space in groups.items()}
turned = {title: space.self_cosines() for title, space in groups.items()}

# %% tags=["remove-input"]
show_table(
    [
        {
            "codes": title,
            "median cosine": float(np.median(cosines)),
            "lowest cosine": float(cosines.min()),
            "neighbours kept": f"{kept[title]:.0%}",
        }
        for title, cosines in turned.items()
    ],
    f"""The cosine between each code's vector before and after training, and the share of its
    {NEIGHBOURS} nearest codes that stay the same.""",
)

# %% [markdown]
# ## Table II: the nearest codes
#
# The paper looks up caesarean delivery, type 2 diabetes and atrial fibrillation, which is an
# irregular heartbeat. We look for each in ICD-10, then in ICD-9, whose categories can be broader.
# To add your own, name them in the `queries` setting.

# %%
asked, absent, unknown = {}, {}, []
for task, kinds in spaces.items():
    words = [word for space in kinds.values() for word in space.words]
    own = {query: find_code(query, words) for query in study.settings.queries}
    theirs, absent[task] = paper_queries(kinds)
    asked[task] = list(dict.fromkeys([*theirs, *filter(None, own.values())]))
    unknown += [{"query": q, "network": task} for q, word in own.items() if not word]

# %% tags=["remove-input"]
for task, words in asked.items():
    if absent[task]:
        say(f"""The {task} network has no code that can be shown for
        {" or ".join(absent[task])}. Common codes stand in, where there are any.""")
    for word in words:
        columns = {
            f"{plural[kind]} nearest to {label(word)}": [
                f"{label(w)}: {c:.2f}" for w, c in found
            ]
            for kind, found in nearest_codes(word, spaces[task]).items()
        }
        show_table(
            [
                {name: found[place] for name, found in columns.items() if found[place:]}
                for place in range(max(map(len, columns.values())))
            ],
            f"The nearest codes in the trained {task} network, with their cosines.",
        )
if unknown:
    show_table(
        unknown, "Queries that a network does not know, or that are too rare to show."
    )

# %% [markdown]
# Near means *used in the same company*. It does not mean that one code causes the other, or that
# a treatment suits a diagnosis. If every cosine is close to one, word2vec had too little text, and
# the order of the neighbours deserves little trust.
#
# ## What we learned
#
# These verdicts are computed from this run's vectors.

# %% tags=["remove-input"]
for title in groups:
    verdict = ""
    if title in measured:
        share, chance = measured[title][1]
        reading = "more than" if share > chance.high else "no more than"
        verdict = f"""After training, {share:.0%} of neighbours share a chapter, against
        {chance.value:.0%} by chance: {reading} luck would explain."""
    say(f"""**{title.capitalize()}.** {verdict} Training keeps {kept[title]:.0%} of the
    neighbours that word2vec chose.""")
if not groups:
    say("This data has too few codes that can be shown for any verdict.")

# %% [markdown]
# Where training keeps most neighbours, the credit for the map belongs to word2vec, and the map
# says little about the outcome. For what the network learned from the labels, see
# {doc}`09_motifs`.
#
# ## Exercises
#
# **1.** Replace the trained vectors with random ones. How often do neighbours share a chapter?

# %% tags=["solution", "hide-cell"]
random = np.random.default_rng(study.seed)
for title in measured:
    noise = random.normal(size=groups[title].trained.shape)
    share, chance = chapter_agreement(noise, groups[title].chapters, seed=study.seed)
    say(f"For {title}, {share:.1%}, where chance is {chance:.1%}.")

# %% [markdown]
# **2.** How much does a map lose? Find each code's neighbours on the page, and count how many are
# its neighbours in the full space.

# %% tags=["solution", "hide-cell"]
from sklearn.neighbors import kneighbors_graph


def faithful(flat, vectors):
    true = kneighbors_graph(vectors, NEIGHBOURS, metric="cosine")
    return f"{true.multiply(kneighbors_graph(flat, NEIGHBOURS)).sum() / true.sum():.0%}"


show_table(
    {
        "codes": title,
        "kept by t-SNE": faithful(after[title], space.trained),
        "kept by PCA": faithful(pca(space.trained), space.trained),
    }
    for title, space in shown.items()
)

# %% [markdown]
# **3.** Which codes did training turn furthest? Would you expect them to bear on the outcome?

# %% tags=["solution", "hide-cell"]
show_table(
    {
        "codes": title,
        "code": label(groups[title].words[row]),
        "cosine": float(c[row]),
    }
    for title, c in turned.items()
    for row in c.argsort()[:3]
)
say("""A code turns when it bears on the outcome, but also when it is common enough to be updated
often, or when its vector was short to begin with. Turning is not importance.""")

# %% [markdown]
# **4.** Change the method: vectors that all lean one way have cosines near one. Subtract the mean
# vector first. Do more neighbours share a chapter?

# %% tags=["solution", "hide-cell"]
show_table(
    {
        "codes": title,
        "as trained": pair[1][0],
        "centred": chapter_agreement(s.trained - s.trained.mean(axis=0), s.chapters)[0],
    }
    for title, pair in measured.items()
    for s in [groups[title]]
)
