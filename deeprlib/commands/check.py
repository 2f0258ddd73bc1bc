"""What `deepr check` says. It must answer at once, so it imports no model."""

import json
import textwrap
from typing import Any

import polars as pl

from deeprlib.errors import UserError, if_supported
from deeprlib.records.readers import read_records
from deeprlib.records.tables import Records, code_counts
from deeprlib.study.settings import Settings
from deeprlib.study.task_data import TaskData

DESIGNS = ("prospective", "paper")
WIDTH = 100

Facts = dict[str, Any]


def check_report(settings: Settings, as_json: bool = False) -> str:
    """What the records hold, what reading did to them, and which studies they support."""
    if settings.data is None:
        raise UserError("Name the folder of records to check.")
    records = read_records(settings.data, settings)
    facts = _contents(records)
    facts["studies"] = [
        _study(records, task, design, settings)
        for task in ("readmission", *settings.targets)
        for design in DESIGNS
    ]
    return json.dumps(facts, indent=2) if as_json else _as_text(facts)


def _contents(records: Records) -> Facts:
    stays, events = records.admissions, records.events
    days = pl.concat([stays["admitted"], stays["discharged"], events["time"]]).dt.date()
    systems = code_counts(events).group_by("kind", "system")
    return {
        "source": records.source,
        "remarks": list(records.remarks),
        "patients": records.patients.height,
        "admissions": stays.height,
        "unplanned": int(stays["unplanned"].sum()) if records.knows_unplanned else None,
        "events": events.height,
        "first_day": str(days.min()) if days.count() else None,
        "last_day": str(days.max()) if days.count() else None,
        "code_systems": systems.agg(events=pl.sum("len"), codes=pl.len())
        .sort("kind", "system")
        .to_dicts(),
        "end_of_observation": records.end_rule,
        "outcome": records.outcome,
        "dropped": dict(records.ledger.dropped),
        "repaired": dict(records.ledger.repaired),
    }


def _study(records: Records, name: str, design: str, settings: Settings) -> Facts:
    facts: Facts = {"task": name, "design": design, "supported": False, "reason": None}
    facts |= {"rows": 0, "cases": 0, "folds": 0, "excluded": {}}
    task, reasons = if_supported(TaskData, records, settings, name, design, pooled=None)
    if task:
        cohort = task.cohort
        facts |= {"rows": len(cohort), "cases": int(cohort.labels.sum()), "folds": len(task.folds)}
        facts["excluded"] = {why: rows for why, rows in cohort.flow.excluded.items() if rows}
        reasons = [task.too_small]
        if task.rules and not task.rules.target.judged(records)["matches"].any():
            reasons = [f"No diagnosis matches. List this data's codes in `targets.{name}`."]
    return facts | {"supported": not reasons[0], "reason": reasons[0] or None}


def _as_text(facts: Facts) -> str:
    unplanned = "" if facts["unplanned"] is None else f" ({facts['unplanned']:,} unplanned)"
    dates = f"{facts['first_day']} to {facts['last_day']}" if facts["first_day"] else "none"
    sections = {
        f"Read as {facts['source']}": [
            f"{facts['patients']:,} patients, {facts['admissions']:,} admissions{unplanned}, "
            f"{facts['events']:,} events",
            f"Dates: {dates}",
            f"End of observation: {facts['end_of_observation']}",
        ],
        "Assumptions": facts["remarks"],
        "Codes": [
            "{kind}, {system}: {events:,} events, {codes:,} distinct".format(**system)
            for system in facts["code_systems"]
        ],
        "Rows dropped": _counts(facts["dropped"]) or ["none"],
        "Rows repaired": _counts(facts["repaired"]),
        "Studies": [
            line for study in facts["studies"] for line in _study_lines(study, facts["outcome"])
        ],
    }
    return "\n\n".join(
        "\n".join([title, *map(_indented, lines)]) for title, lines in sections.items() if lines
    )


def _counts(counts: dict[str, int]) -> list[str]:
    return [f"{rows:,}: {reason}" for reason, rows in counts.items()]


def _study_lines(study: Facts, outcome: str) -> list[str]:
    name = outcome if study["task"] == "readmission" else study["task"].replace("_", " ")
    size = f"cases {study['cases']:,} of {study['rows']:,}"
    if study["supported"]:
        pooled = f", averaged over {study['folds']} folds" * (study["folds"] > 1)
        return [f"yes  {name}, {study['design']} design: {size}{pooled}"]
    excluded = "; ".join(f"{why} ({rows:,})" for why, rows in study["excluded"].items())
    details = [f"Left out: {excluded}."] * bool(excluded) + [study["reason"]]
    return [f"no   {name}, {study['design']} design: {size}", *(f"       {d}" for d in details)]


def _indented(line: str) -> str:
    margin = len(line) - len(line.lstrip())
    return textwrap.fill(line, WIDTH, initial_indent="  ", subsequent_indent=" " * (margin + 4))
