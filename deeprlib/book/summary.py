"""The summary of a saved model, written once for the book, `deepr train` and `deepr validate`."""

from collections.abc import Iterator
from html import escape
from pathlib import Path

import polars as pl

from deeprlib.book.markup import figure_html, table_html
from deeprlib.book.page import listed, say, standing
from deeprlib.cohorts.folds import MIN_PATIENTS, rarer_outcome
from deeprlib.evaluation.clinical import risk_bins, subgroups, top_precision
from deeprlib.evaluation.metrics import number
from deeprlib.evaluation.privacy import Privacy
from deeprlib.paths import BOOK
from deeprlib.plots.performance import calibration_plot
from deeprlib.study.comparison import Comparison
from deeprlib.study.contenders import MODEL_NAMES
from deeprlib.study.evidence import SAVED, Evidence, on_test_patients
from deeprlib.study.output import replacing
from deeprlib.study.saving import keep_model
from deeprlib.study.tasks import Task
from deeprlib.study.tuning import Tuned

WORKLOADS = (0.02, 0.05, 0.1, 0.2, 0.3)
BAGS = {"bow_lr": "Bag of words", "bow_binary": "Binary bag of words"}
GLOSSES = {
    "lace": "LACE is a score of points for the stay and the patient's illnesses.",
    "bow_binary": "Bag of words is a logistic regression on the codes: how often each occurs or, "
    "if binary, whether it does.",
    "cnn": "The paper's network is Deepr for readmission, and Che's for a disease.",
    "boosted_trees": "The timeline is every code, stay and visit with its date, and LightGBM is a "
    "sum of decision trees.",
}
FEWEST_TO_SCORE = 5  # patients of each outcome in a subgroup
PRECISE_FROM = 100  # cases; the usual least for validating a risk model


def keep_and_summarise(task: Task, rivals: Comparison, *networks: Tuned) -> None:
    """In a chapter: save the best of `networks`, and its summary for the book's first page."""
    kept = keep_model(task, *networks)
    if isinstance(kept, str):
        say(f"**Not saved.** {kept}")
        page = f"<h3>{escape(task.outcome.capitalize())}</h3>{_paragraph(kept)}"
    else:
        say(f"""**Saved.** The model of {task.outcome} is {_name(kept.card.model)}. Calibration
        multiplied its log odds by {kept.card.slope:.2f} and added
        {number(kept.card.intercept, ".2f")}. Those come from patients outside the test set, so they
        need not match the faults seen there. The book's first page sums up the last model that is
        saved for each task.""")
        page = summary(on_test_patients(task, kept, rivals), task.study.privacy)
    with replacing(task.study.folder / "summaries" / f"{task.cohort.task}.html") as partial:
        partial.write_text(page, "utf-8")


def write_report(evidence: Evidence, path: Path) -> None:
    """The summary as a page of its own. It is private, so its counts are exact."""
    style = (BOOK / "_static" / "summary.css").read_text("utf-8")
    with replacing(path) as partial:
        partial.write_text(
            '<!doctype html><html lang="en"><meta charset="utf-8">'
            '<meta name="viewport" content="width=device-width">'
            f"<title>{escape(_title(evidence))}</title><style>{style}</style>"
            f'<body class="deepr-report">{summary(evidence, Privacy(private=True))}</body></html>',
            "utf-8",
        )


def summary(evidence: Evidence, privacy: Privacy) -> str:
    """HTML, in which every figure is of the saved model on the same test patients."""
    sections = {"Whose data": _data, "The outcome": _outcome, "The model": _model}
    if _can_be_scored(evidence, privacy):
        sections |= {
            "How well it ranks": _ranking,
            "Whether its risks can be taken at their word": _calibration,
            "What a worklist would catch": _workloads,
            "For whom it works": _subgroups,
        }
    if evidence.shifts:
        sections["What has shifted"] = _shifts
    parts = [
        f"<section><h4>{title}</h4>{''.join(section(evidence, privacy))}</section>"
        for title, section in (sections | {"Limits": _limits}).items()
    ]
    title = f"<h3>{escape(_title(evidence))}</h3>"
    return f'<div class="deepr-summary">{title}<div>{"".join(parts)}</div></div>'


def _can_be_scored(evidence: Evidence, privacy: Privacy) -> bool:
    return evidence.result.rows.select(rarer_outcome()).item() >= max(privacy.min_patients, 2)


def _title(evidence: Evidence) -> str:
    card = evidence.card
    within = f" within {card.horizon_days} days" * (card.task == "readmission")
    return f"{card.outcome.capitalize()}{within}{': validation' * evidence.validating}"


def _name(model: str) -> str:
    """For the middle of a sentence."""
    name = BAGS.get(model, MODEL_NAMES[model])
    return name if name.startswith(("Deepr", "LACE", "Light")) else name[0].lower() + name[1:]


def _paragraph(text: str) -> str:
    return f"<p>{escape(' '.join(text.split()))}</p>"


def _bullets(items: list[str]) -> str:
    return "<ul>" + "".join(f"<li>{escape(' '.join(one.split()))}</li>" for one in items) + "</ul>"


def _data(evidence: Evidence, privacy: Privacy) -> Iterator[str]:
    task, rows = evidence.task, evidence.task.cohort.rows
    name, source = task.settings.data_name, task.records.source
    whose = f"{name}, read as {source}" if name else f"The records were read as {source}"
    if task.settings.data is None:
        whose = (
            f"Simulated patients, from {source}. They show that the code works, not the medicine"
        )
    # A shareable page takes its dates from the 11th patient from each end.
    times = rows.group_by("patient_id").agg(first=pl.min("index_time"), last=pl.max("index_time"))
    inward = min(privacy.min_patients, times.height) - 1
    first, last = (
        f"{times[end].sort()[n]:%B %Y}" for end, n in (("first", inward), ("last", -1 - inward))
    )
    period = f"in {first}" if first == last else f"from {first} to {last}"
    if not task.records.patients["observed_to"].count():
        period = "on dates that were shifted for each patient"
    yield _paragraph(f"""{whose}. There are {privacy.count_rows(rows)} predictions for
    {privacy.count(times.height)} patients, {period}. The outcome followed
    {privacy.count_rows(rows.filter(label=1))} predictions, a rate of {privacy.rate_of(rows)}.""")
    if privacy.private:
        yield _paragraph("The counts on this page are exact, so keep it as private as the records.")
    elif not privacy.simulated:
        yield _paragraph(f"Counts are rounded to tens, and groups under {MIN_PATIENTS} withheld.")


def _outcome(evidence: Evidence, _: Privacy) -> Iterator[str]:
    card, records = evidence.card, evidence.task.records
    if rules := card.onset:
        wait = f", after a wait of {rules.holdoff_days} days" * bool(rules.holdoff_days)
        text = f"""Each patient who is alive, has at least {rules.min_events} events and no code for
        {card.outcome} is predicted once, {rules.landmark_days} days after their observation
        starts. The outcome is a first such code in the next {rules.window_days} days{wait}."""
    elif card.task == "readmission":
        kind = "an unplanned stay" if records.knows_unplanned else "any stay, planned or not,"
        text = f"""A prediction is made at each discharge, alive, that was followed for
        {card.horizon_days} more days. The outcome is {kind} that starts in that time. A stay
        that begins within 12 hours, or within 24 as a marked transfer, is not a return."""
        if records.patients["death"].count():
            text += " A death with no return counts as no outcome."
    else:
        text = f"""The outcome, and who is predicted, come from your own label table. Its
        predictions are made {card.moment or "on days that follow no stay or visit"}."""
    yield _paragraph(text)
    assumed = [f"The end of observation is {records.end_rule}.", *records.remarks]
    if not records.patients["death"].count():
        assumed.append("The records give no deaths, so a patient who died passes for a well one.")
    yield _bullets([line.replace("`", "") for line in assumed])


def _model(evidence: Evidence, privacy: Privacy) -> Iterator[str]:
    card, rows, read = evidence.card, evidence.result.rows, evidence.card.sequencing.features
    text = f"The saved model is {_name(card.model)}, a network that reads a patient's codes"
    if card.model == "deepr_plus":
        text += ", and counts stays, visits and codes by how recent they are"
    text += f". It also reads {listed(read)}." if read else "."
    if evidence.task.settings.features and not read:
        text += " It did better than Deepr+, so the further columns in `features` are not used."
    if evidence.validating:
        text += " It learned from simulated patients." * card.simulated
        text += f" It was trained on {card.data_name}." * bool(card.data_name)
    yield _paragraph(f"""{text} It is tested here on
    {privacy.count(rows["patient_id"].n_unique())} patients, who played no part in fitting,
    choosing or calibrating it. The outcome followed {privacy.count_rows(rows.filter(label=1))} of
    their {privacy.count_rows(rows)} predictions.
    {"That is too few to score it." * (not _can_be_scored(evidence, privacy))}""")
    if not (evidence.validating or privacy.private) and evidence.task.pooled:
        yield _paragraph("""These patients are one fold of five. The chapters average all five, so
        their figures differ from this page's, and are more precise.""")
    yield _bullets(evidence.notes) if evidence.notes else ""


def _ranking(evidence: Evidence, _: Privacy) -> Iterator[str]:
    result, key = evidence.result, evidence.key
    rivals = [one for one in result.scores if one[0] != key[0]]
    leads = {one: (result[key] - result[one])["auroc"] for one in rivals}
    named = {_name(one[0]): lead for one, lead in leads.items()}
    yield _paragraph(f"""AUROC is the chance that a prediction followed by the outcome is ranked
    above one that is not: 0.5 is a coin toss. {standing("The saved model", named)}.""")
    yield table_html(
        [
            {
                "model": MODEL_NAMES[one[0]] + " (saved)" * (one[1] == SAVED),
                "AUROC": result[one]["auroc"],
                "the saved model's lead": leads.get(one),
            }
            for one in (key, *rivals)
        ],
        " ".join(["Brackets hold 95% intervals.", *(GLOSSES.get(one[0], "") for one in rivals)]),
    )


def _calibration(evidence: Evidence, privacy: Privacy) -> Iterator[str]:
    result, key = evidence.result, evidence.key
    slope, intercept = result.calibration(key)
    faults = [f"too {'low' if intercept.sign > 0 else 'high'} overall"] * bool(intercept.sign)
    faults += ["too extreme"] * (slope.high < 1) + ["too close together"] * (slope.low > 1)
    verdict = f"are {listed(faults)}" if faults else "show no clear fault"
    if not faults and slope.high - slope.low > 1:
        verdict = "have too few outcomes to be judged"
    yield _paragraph(f"""Over all these patients, the risks {verdict}.
    Their mean is {result.risks[key].mean():.1%}, and the
    outcome's rate {privacy.rate_of(result.rows)}. The calibration slope is {slope:.2f}, where 1 is
    right, and the intercept {intercept:.2f}, where 0 is right.""")
    shown = {"as saved": key}
    if (mended := (key[0], "recalibrated")) in result.risks:
        shown["recalibrated"], (slope, intercept) = mended, result.calibration(mended)
        yield _paragraph(f"""After recalibration the slope is {slope:.2f} and the intercept
        {intercept:.2f}, on patients who were left out of it in turn. The ranking stays the
        same.""")
    ids, least = result.rows["patient_id"], max(privacy.min_patients, FEWEST_TO_SCORE)
    bins = {
        n: risk_bins(result.labels, result.risks[k], ids, 10, least=least) for n, k in shown.items()
    }
    if min(map(len, bins.values())) < 2:
        return
    yield figure_html(
        calibration_plot(bins),
        "Each point is a group of like risks. On the dashed line, the risk is what happened.",
        alt="The observed rate of the outcome against the predicted risk, in groups of patients.",
    )


def _workloads(evidence: Evidence, privacy: Privacy) -> Iterator[str]:
    rows, risks = evidence.result.rows, evidence.result.risks[evidence.key]
    verb, noun = (
        ("return", "returns")
        if evidence.card.task == "readmission"
        else ("have the outcome", "outcomes")
    )
    overall, table = evidence.result.labels.mean(), []
    tops = top_precision(rows, risks, WORKLOADS, privacy.least_of_each_outcome)
    for share, top in zip(WORKLOADS, tops, strict=True):
        if top and (flagged := round(share * rows.height)):
            value, low, high = (round(100 * end) for end in top)
            caught = top.value * flagged / rows.height / overall
            table.append(
                {
                    "flag the riskiest": f"{share:.0%}",
                    f"{noun} per 100 flagged": f"{value} ({low} to {high})",
                    f"share of all {noun} caught": f"{caught:.0%}",
                }
            )
    caption = f"Of 100 picked at random, {100 * overall:.0f} would {verb}."
    if len(table) < len(WORKLOADS):
        caption += " A workload that would describe too few patients is left out."
    yield table_html(table, caption)


def _subgroups(evidence: Evidence, privacy: Privacy) -> Iterator[str]:
    result, key, task = evidence.result, evidence.key, evidence.task
    table, caption = [], "Age cannot help inside an age band, which can lower the AUROC there."
    least = privacy.least_of_each_outcome
    found = list(subgroups(result.rows, task.records.patients, task.settings.subgroups, least))
    for trait, groups, _ in found:
        for group, numbers in groups.items():
            rows = result.rows[numbers]
            enough = rows.select(rarer_outcome()).item() >= FEWEST_TO_SCORE
            table.append(
                {
                    "group": f"{trait}: {group}",
                    "patients": privacy.count(rows["patient_id"].n_unique()),
                    "outcome rate": privacy.rate_of(rows),
                    "mean risk": f"{result.risks[key][numbers].mean():.1%}",
                    "AUROC": result.on(numbers, [key])[key]["auroc"] if enough else "too few cases",
                }
            )
    if any(left_out for *_, left_out in found):
        caption += f" A group needs {least} patients with each outcome." * bool(least)
        caption += " Some groups are left out."
    yield table_html(table, caption) if found else _paragraph("The records give no sex or age.")


def _shifts(evidence: Evidence, _: Privacy) -> Iterator[str]:
    return (table_html(rows, caption) for caption, rows in evidence.shifts.items())


def _limits(evidence: Evidence, _: Privacy) -> Iterator[str]:
    cases = evidence.result.rows.filter(label=1)["patient_id"].n_unique()
    limits = [
        f"""Fewer than {PRECISE_FROM} test patients had the outcome, so every figure is rough, and a
        fault of calibration could go unseen."""
    ] * (cases < PRECISE_FROM)
    if not evidence.validating:
        limits.append("""The test patients come from the same place and years as those whom it
        learned from. Validate it on later records before relying on it.""")
    yield _bullets(
        [
            *limits,
            "Care that these records miss counts as none. One hospital's records miss the others'.",
            "A high risk does not show that acting on it helps, and a code that raises the risk "
            "need not cause the outcome.",
            "This is no approval for clinical use.",
        ]
    )
