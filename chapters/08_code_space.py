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
# You will see both twice: first for real patients, from vectors that come with the book, and then
# for the networks that this run trains. Each time, we measure what a picture can only suggest.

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
from itertools import pairwise

import numpy as np
from IPython.display import HTML, display

from deeprlib.book.page import (
    listed,
    say,
    say_source,
    say_unsupported,
    show_figure,
    show_table,
)
from deeprlib.experiments.code_vectors import FEWEST_PATIENTS, RecordedCodes
from deeprlib.experiments.inspected import inspect_networks
from deeprlib.explain import (
    FEWEST_POINTS,
    MAP_POINTS,
    NEIGHBOURS,
    Names,
    aligned,
    chapter_agreement,
    code_spaces,
    find_code,
    nearest_codes,
    nearest_words,
    paper_queries,
    pca,
    tsne,
)
from deeprlib.plots import (
    cluster_map,
    clustered_chapters,
    code_maps,
    hover_map,
    main_island,
)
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
# ## Real patients: a map of diseases
#
# This is our version of the paper's Figure 3. It comes from the Medical Expenditure Panel Survey
# (MEPS), in which American households report their illnesses and their care. We wrote one sentence
# for each person, of all their distinct diagnoses in a random order, and gave those to word2vec. No
# network and no outcome took part. The book ships a vector for each code, and no patient's record.
#
# A map needs two dimensions. **t-SNE** {cite:p}`maaten2008tsne`, here from openTSNE
# {cite:p}`policar2024opentsne`, keeps each code beside its neighbours, and distorts everything
# else: the size of a cluster and the gap between two mean little.

# %%
meps = RecordedCodes.read()
icd_label = Names().label  # a code's name in the ICD
real_share, real_chance = chapter_agreement(meps.vectors.matrix, meps.chapters)

# %% tags=["remove-input"]
CLUSTERED = 0.2
PLAINLY = {
    "Circulatory": "heart and vessels",
    "Congenital": "present at birth",
    "Digestive": "stomach and gut",
    "Genitourinary": "urine and sex organs",
    "Health status": "check-ups",
    "Musculoskeletal": "bones and joints",
    "Neoplasms": "tumours",
    "Respiratory": "nose and lungs",
}
*steps, on_stays = meps.recipes.to_dicts()  # the map's recipe ends `steps`
clustered = clustered_chapters(meps.points, meps.chapters, CLUSTERED)
named = {c: f"{c}\n({PLAINLY[c]})" if c in PLAINLY else c for c in clustered}
display(
    HTML("""<p class="deepr-source"><b>Real patients, recorded from MEPS</b>, 2005 to 2012, from
    the Agency for Healthcare Research and Quality. The sections headed “Real patients”
    are the same in every copy of the book, whatever data this run reads.</p>""")
)
show_figure(
    cluster_map(meps.points, meps.chapters, named),
    caption=f"""Real patients (MEPS). Each point is one of the {len(meps.words):,} diagnoses that at
    least {FEWEST_PATIENTS} of {steps[-1]["people"]:,} people had. The colours were added
    afterwards. An ICD chapter gets one if its codes' nearest points are its own at least
    {CLUSTERED * 100:.0f} percentage points more often than by chance, and its largest island is
    shaded and named.""",
    alt=f"A map of real diagnoses, with an island for each of {listed(clustered)}.",
)
say(f"""Word2vec never saw the chapters, yet {real_share:.0%} of a code's {NEIGHBOURS} nearest codes
are in its own, against {real_chance.value:.0%} by chance. On the map, {len(clustered)} of the
{len(set(meps.chapters))} chapters cluster. Here is what their islands hold.""")
islands = {c: np.flatnonzero(np.array(meps.chapters) == c) for c in clustered}
show_table(
    [
        {
            "ICD chapter": chapter,
            "codes on the island": f"{len(island)} of {len(members)}",
            "the commonest there": "; ".join(
                icd_label(meps.words[i]) for i in island[:2]
            ),
        }
        for chapter, members in islands.items()
        for island in [main_island(meps.points, members)]
    ],
    "Real patients (MEPS). The shaded islands of the map, with ICD-9 codes in brackets.",
)

# %% [markdown]
# Hover over a point to learn which diagnosis it is. Dragging zooms, and a click on the legend hides
# a chapter. Look at the strays too: a code that lies on another chapter's island often has a
# reason.

# %% tags=["remove-input"]
drawn = meps.points, meps.chapters, list(map(icd_label, meps.words))
alt = "The map of real diagnoses above, with each code's name."
display(HTML(hover_map({"real patients (MEPS)": drawn}, alt, clustered)))

# %% [markdown]
# ## Real patients: the nearest codes
#
# The paper's Table II looks up caesarean delivery, type 2 diabetes and atrial fibrillation, which
# is an irregular heartbeat. MEPS keeps only the first three characters of an ICD-9 code, so we look
# up the broader category that holds each. To explore, put any other code in the list, such as
# `"493"` for asthma. The hover map gives the codes.


# %%
def show_neighbours(code: str) -> None:
    word = find_code(code, meps.words)
    if word is None:
        print(f"{code} is not an ICD-9 diagnosis, or is too rare in MEPS to show.")
        return
    others = {w: vector for w, vector in meps.vectors.items() if w != word}
    found = nearest_words(meps.vectors[word], others, NEIGHBOURS)
    show_table(
        [
            {f"nearest to {icd_label(word)}": icd_label(w), "cosine": c}
            for w, c in found
        ],
        "Real patients (MEPS).",
    )


for code in ["669", "250", "427"]:
    show_neighbours(code)

# %% [markdown]
# Near means *found in the same people*, and not every neighbour makes medical sense. A disease as
# common as diabetes keeps company with almost everything, so compare its cosines with the others'.
#
# ## Real patients: why the recipe matters
#
# The map did not come from Deepr's recipe, which reads only the codes of hospital stays. That
# recipe uses **CBOW**, the form of word2vec that guesses a word from those in a window around it.
# **Skip-gram** does the reverse, and guesses each of those from the word. Below we go from our
# reading of Deepr's recipe to the map's, one change at a time. Each row keeps the changes above it.

# %% tags=["remove-input"]
first, last = steps[0], steps[-1]
show_table(
    [
        {
            "step": s["step"],
            "words read": s["words"],
            "window": s["window"],
            "dimensions": s["dimension"],
            "epochs": s["epochs"],
            "in own chapter": f"{s['mean']:.0%} ({s['lowest']:.0%} to {s['highest']:.0%})",
        }
        for s in [*steps, on_stays]
    ],
    f"""Real patients (MEPS). The share of a code's {NEIGHBOURS} nearest codes that are in its own
    ICD chapter, as the mean and range of {last["seeds"]} seeds. Every row is scored on the same
    {last["codes"]} codes: those of the map that every recipe gives a vector. The map has rarer
    codes too, so its own share differs.""",
)
gains = {b["step"]: b["mean"] - a["mean"] for a, b in pairwise(steps)}
unclear = [b["step"] for a, b in pairwise(steps) if b["lowest"] <= a["highest"]]
largest = [
    f"{step} ({gains[step] * 100:.0f} percentage points)"
    for step in sorted(gains, key=gains.get, reverse=True)[:3]
]
say(f"""Deepr's recipe puts {first["mean"]:.0%} of neighbours in the code's own chapter, and the
map's puts {last["mean"]:.0%}, where chance is {last["chance"]:.0%}. Deepr's has little to read
here: the stays of the median patient make a sentence of length {first["median_words"]}. The
largest gains come from {listed(largest)}.""")
say(f"""The last row keeps the map's settings and reads only the stays again. It reaches
{on_stays["mean"]:.0%}, so both the settings and the amount of text matter.""")
if unclear:
    say(
        f"For {listed(unclear)}, the range of the seeds overlaps that of the row above."
    )

# %% [markdown]
# This is no verdict on the paper, whose hospital recorded far more codes for each stay. The gains
# also depend on the order of the steps. And we chose the map's recipe by this same measure on these
# same people, which flatters it a little.
#
# ## This run: the networks
#
# From here on, the figures come from this run's own data. We open
# Deepr's network for readmission, and Che's for one disease. Both come from the prospective design,
# and both started from word2vec, so every code has two vectors: one from before training and one
# from after. To look inside we need a single network, so this chapter and the next two use one
# split. A cohort that needed five folds may be too small for that.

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
# ## This run: the maps
#
# t-SNE is not the only way to flatten vectors. **PCA** keeps the two directions in which they vary
# most, and loses the rest. We draw both for this run's commonest codes.

# %%
shown = {title: space.first(MAP_POINTS) for title, space in groups.items()}
calls = [(v, study.seed) for s in shown.values() for v in (s.word2vec, s.trained)]
points = study.cache.map(tsne, calls)
before = dict(zip(shown, points[::2], strict=True))
after = dict(zip(shown, points[1::2], strict=True))

# %% tags=["remove-input"]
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
        caption=f"""This run. The {len(space):,} commonest {title}, as word2vec placed them (left)
        and after training (right). Each point is a code, and the axes have no units. {key}""",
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
    alt = "This run's t-SNE maps, with each code's name."
    display(HTML(hover_map(maps, alt, number=2)))
else:
    say("This data gives no map.")

# %% [markdown]
# ## This run: do neighbours share a chapter?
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
# ## This run: how far does training move them?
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
# ## This run: the nearest codes
#
# We put the three queries of Table II to this run's networks. We look for each in ICD-10, then in
# ICD-9, whose categories can be broader.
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
# The first verdict is recorded from MEPS. The others are computed from this run's vectors.

# %% tags=["remove-input"]
say(f"""**Real diagnoses in MEPS.** Of a code's nearest codes, {real_share:.0%} share its chapter,
against {real_chance.value:.0%} by chance. The recipe matters, as the table of steps
showed.""")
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
