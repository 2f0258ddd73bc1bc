# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Real patients, in public data
#
# Does any of this hold on real people, in data that anyone can check?
#
# Here the whole comparison runs on three public data sets. The results are recorded with the book,
# so this chapter is the same whatever records the others were run on. You will see which of the
# papers' claims survive, and how Deepr+ fares on patients who played no part in its design.

# %% tags=["parameters"]
data = None  # a folder of records; None simulates them
config = None  # a YAML file of settings
size = None  # small, default or paper
seed = None
public_data = None  # a folder of the three data sets; None reads the recorded results

# %% tags=["hide-input"] mystnb={"code_prompt_show": "Show the set-up", "code_prompt_hide": "Hide"}
import polars as pl

from deeprlib.plots.performance import intervals
from deeprlib.sentences import uci
from deeprlib.study.contenders import MODEL_NAMES
from deeprlib.study.page import listed, say, show_figure, show_table, standing
from deeprlib.study.public import LAST_DESIGN_PANEL, compute_record
from deeprlib.study.recorded import UNSEEN, Record
from deeprlib.study.session import open_study

study = open_study(
    "public_data",
    data=data,
    config=config,
    size=size,
    seed=seed,
    public_data=public_data,
)

# %% [markdown]
# ## The data
#
# - **`meps`** is real: the [Medical Expenditure Panel Survey](https://meps.ahrq.gov), 2005 to 2012,
#   from the Agency for Healthcare Research and Quality. Households report their care for two years.
#   A stay has few codes, and counts as unplanned if it began in the emergency room. Our copy has no
#   age, sex, deaths or drugs, and lacks two years' office visits.
# - **`uci-diabetes-130`** is real: [Diabetes 130-US Hospitals](https://doi.org/10.24432/C5230J), by
#   Clore, Cios, DeShazo and Strack (2014), under CC BY 4.0, and described by
#   {cite:t}`strack2014hba1c`. Its label is the publisher's own, readmission within 30 days.
# - **`de-synpuf`** is synthetic: sample 1 of DE-SynPUF, from the Centers for Medicare & Medicaid
#   Services, who warn that it supports little inference. Planned stays cannot be told from
#   unplanned ones, so any readmission counts, and we end follow-up with 2009, after which its
#   claims thin out.
#
# Given a folder that holds these three, the next cell computes everything again.
# `deepr record FOLDER` does the same, and stores it in `data/results`.

# %%
folder = study.settings.public_data
record = compute_record(study, folder) if folder else Record.read()
show_table({"folder": name} | rows for name, rows in record.about["rows"].items())

# %% [markdown]
# Each study has five folds by patient. Vocabulary, word vectors, tuning and early stopping use only
# the other four, and the five sets of test predictions are pooled.
#
# ## A UCI stay, by hand
#
# UCI has no dates, so its sentences have no gap words. Here are two made-up stays of one patient.
# The file has lost its leading zeros, so `38` is the category 038.

# %%
stays = pl.DataFrame(
    {
        "patient_id": ["made up"] * 2,
        "diag_1": ["250.83", "428"],
        "diag_2": ["38", "250.01"],
        "diag_3": [None, "V45"],
    }
)
print(*uci.histories(stays, uci.code_words()), sep="\n")

# %% [markdown]
# The paper's two models read those sentences. The other three also get a word for each other fact
# of the stay, such as `nights:3-4` or `past-stays:2`, but not race or weight. Stays that end in
# death or a hospice are never predicted from.
#
# ## Deepr+ on unseen panels
#
# MEPS enrols a new **panel** of households every year. We designed Deepr+ on the earlier panels, so
# our own choices may flatter it there. The honest test is to freeze it, train on those panels, and
# score the later ones. This one comparison has a single split.

# %% tags=["remove-input"]
rows, positives = record.size(UNSEEN)
say(f"""The panels after {LAST_DESIGN_PANEL} hold {rows:,} discharges, of which {positives:,} were
followed by an unplanned readmission.""")
scores = record.estimates(UNSEEN)
show_table(
    [
        {
            "model": MODEL_NAMES[model],
            "Deepr+ minus it": record.estimates(UNSEEN, minus=model).get("deepr_plus"),
            "AUROC": scores[model],
            "calibration slope": record.estimates(UNSEEN, metric="slope").get(model),
        }
        for model in ("boosted_trees", "utilisation_lr", "deepr_plus", "cnn", "bow_lr")
    ],
    """Readmission in the unseen MEPS panels, with 95% intervals. The first three models have the
    same information, and the last two read only the stays' codes and gaps.""",
)

# %% [markdown]
# The other four were tuned for AUROC, which ignores calibration, so a heavy penalty can leave their
# risks too timid: a slope well above one. Tuning on a single development split is also a matter of
# luck, which the five folds below average out.
#
# ## Every task


# %% tags=["remove-input"]
def by_model(name, design="prospective"):
    found = record.estimates(name, design)
    return {
        title: found[model] for model, title in MODEL_NAMES.items() if model in found
    }


names = [name for name in record.studies() if name != UNSEEN]
for outcome, chosen in {
    "readmission": [name for name in names if name.endswith("readmission")],
    "onset in the year after a landmark": [
        n for n in names if not n.endswith("readmission")
    ],
}.items():
    show_figure(
        intervals(
            {name.removesuffix(" readmission"): by_model(name) for name in chosen},
            "AUROC",
        ),
        caption=f"Prospective AUROC for {outcome}, pooled over five folds.",
        alt=f"AUROC with intervals for six models of {outcome}.",
    )
show_table(
    [
        {
            "study": name,
            "cases": record.size(name)[1],
            "minus LightGBM": record.estimates(name, minus="boosted_trees")[
                "deepr_plus"
            ],
            "minus logistic regression": record.estimates(name, minus="utilisation_lr")[
                "deepr_plus"
            ],
            "calibration slope": record.estimates(name, metric="slope")["deepr_plus"],
        }
        for name in names
    ],
    """Deepr+ against its rivals, as paired differences in AUROC, and its own calibration. The
    MEPS rows include the panels on which it was designed.""",
)

# %% [markdown]
# What carries Deepr+ on MEPS? This is the ablation of {doc}`12_beyond` again.

# %% tags=["remove-input"]
losses = record.estimates("MEPS readmission", "ablation")
losses = dict(sorted(losses.items(), key=lambda item: item[1].value))
show_figure(
    intervals(
        {
            "MEPS readmission": {
                f"without {part}": loss for part, loss in losses.items()
            }
        },
        "change in AUROC",
        reference={"MEPS readmission": ("Deepr+, whole", 0)},
    ),
    caption="What Deepr+ loses on MEPS without each part, as paired differences.",
    alt="The change in AUROC, with an interval, for each part taken away.",
)

# %% [markdown]
# ## Did it meet its goals?
#
# These goals were set before Deepr+ was designed.

# %% tags=["remove-input"]
goals = [
    (UNSEEN, "boosted_trees", 0),
    (UNSEEN, "boosted_trees", 0.01),
    (UNSEEN, "bow_lr", 0.05),
    ("MEPS readmission", "bow_lr", 0.05),
    ("UCI readmission", "boosted_trees", -0.005),
]
show_table(
    [
        {
            "study": name,
            "Deepr+ minus": MODEL_NAMES[model],
            "goal": float(goal),
            "found": found,
            "met": "yes" if found.value >= goal else f"no, by {goal - found.value:.3f}",
        }
        for name, model, goal in goals
        for found in [record.estimates(name, minus=model)["deepr_plus"]]
    ],
    "Each goal is a least difference in AUROC, judged by the estimate and not by its interval.",
)

# %% [markdown]
# We did not go back to the design after seeing these. Before freezing it we had also tried
# learning from extra prediction points at ordinary visits, words for ICD chapters, smooth
# interactions between the counts, other half-lives, other filter widths, a shorter memory for the
# convolutions, and training them on the counting path's errors. None gained enough on the design
# panels to be kept.
#
# ## The papers' own designs
#
# Now we sample patients as each paper did. A model that knows only the length of the record shows
# how much of a score the sampling alone can supply.

# %% tags=["remove-input"]
show_table(
    [
        {
            "study": name,
            "design": design,
            "length alone": record.estimates(name, design)["length"],
            "the paper's network": record.estimates(name, design)["cnn"],
            "minus bag of words": record.estimates(name, design, minus="bow_lr")["cnn"],
        }
        for name in record.studies("paper")
        for design in ("paper", "prospective")
    ],
    """AUROC in both designs, with 95% intervals. The onset studies ask for 10 events, where the
    paper asks for 50.""",
)

# %% [markdown]
# ## What we learned

# %% tags=["remove-input"]
signs = {
    name: record.estimates(name, "paper", minus="bow_lr")["cnn"].sign
    for name in record.studies("paper")
}
verdicts = [
    f"{verdict} for {listed(named)}"
    for sign, verdict in {1: "holds", -1: "fails", 0: "is undecided"}.items()
    if (named := [name for name in signs if signs[name] == sign])
]
say(f"""**The papers' claim,** that in their own design the network beats bag of words,
{listed(verdicts, ", and ")}.""")
rivals = {"boosted_trees": "LightGBM", "utilisation_lr": "logistic regression"}
for name in (UNSEEN, "UCI readmission"):
    leads = {rivals[m]: record.estimates(name, minus=m)["deepr_plus"] for m in rivals}
    say(f"**{name}.** Given the same information, {standing('Deepr+', leads)}.")

# %% [markdown]
# These sets are not the papers'. A household's report is far thinner than a hospital's coding, and
# MEPS has few new cases of either disease. A claim that fails here could still hold on richer
# records, which is the reason to run the book on yours: {doc}`own_data` shows how.
#
# ## Exercises
#
# **1.** An interval narrows with the square root of the number of cases. About how many cases of
# heart failure would it take to measure the network's lead over bag of words to within 0.01?

# %% tags=["solution", "hide-cell"]
lead = record.estimates("MEPS heart failure", minus="bow_lr")["cnn"]
cases = record.size("MEPS heart failure")[1]
needed = cases * ((lead.high - lead.low) / 2 / 0.01) ** 2
say(f"About {round(needed, -2):,.0f}, where MEPS has {cases}.")

# %% [markdown]
# **2.** AUROC cares about the whole ranking, and AUPRC mostly about its top. Do they choose the
# same model in each study?


# %% tags=["solution", "hide-cell"]
def best(name, metric):
    found = record.estimates(name, metric=metric)
    return MODEL_NAMES[max(found, key=lambda model: found[model].value)]


show_table(
    {"study": name, "by AUROC": best(name, "auroc"), "by AUPRC": best(name, "auprc")}
    for name in record.studies()
)

# %% [markdown]
# **3.** Change the method: call a goal met only if the whole interval clears it. Which goals
# survive?

# %% tags=["solution", "hide-cell"]
show_table(
    {"study": name, "Deepr+ minus": MODEL_NAMES[model], "goal": float(goal)}
    | {"met": record.estimates(name, minus=model)["deepr_plus"].low >= goal}
    for name, model, goal in goals
)
