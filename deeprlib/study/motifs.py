"""The motif study: mining a book's networks, repeating it, and proving it on known answers."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl
from sklearn.base import clone

from deeprlib.evaluation.metrics import Estimate
from deeprlib.evaluation.privacy import Privacy
from deeprlib.explain.motifs import check_held_out, mine, strongest
from deeprlib.explain.names import motif_name
from deeprlib.sentences.readmission import readmission_sentences
from deeprlib.study.inspected import Inspected
from deeprlib.study.output import write_csv
from deeprlib.study.readmission import Readmission
from deeprlib.study.session import Study

KNOWN_ANSWER_PATIENTS = 6000


def mined_motifs(networks: Sequence[Inspected]) -> list[pl.DataFrame]:
    """`mine` on the training patients of each network."""
    calls = []
    for network in networks:
        sentences, rows = network.part("train")
        calls.append((network.model, sentences, rows["patient_id"].rank("dense").to_numpy()))
    return networks[0].task.study.cache.map(mine, calls)


def retrained(networks: Sequence[Inspected], shift: int) -> list[Inspected]:
    """The same networks on the same patients, from another seed and, for Deepr, another shuffle."""
    study = networks[0].task.study
    seed, pairs = study.seed + shift, []
    for network in networks:
        task, sentences = network.task, network.sentences
        if isinstance(task, Readmission):
            order = study.settings.order
            sentences = readmission_sentences(task.records, task.cohort.rows, order, seed)
        estimator = clone(network.candidate.estimator).set_params(random_state=seed)
        pairs.append((task, replace(network.candidate, estimator=estimator, inputs=sentences)))
    return Inspected.each(pairs)


def checked(network: Inspected, motifs: pl.DataFrame) -> pl.DataFrame:
    return check_held_out(motifs, network.model, *network.part("test"))


def known_answers(study: Study, signal: str, seeds: int = 3) -> list[dict[str, int]]:
    """Simulate, train and mine afresh for each seed, and count what the 20 strongest hold."""
    tasks = [
        Readmission(
            study.simulating(
                signal=signal, seed=study.seed + shift, patients=KNOWN_ANSWER_PATIENTS
            ),
            "prospective",
        )
        for shift in range(seeds)
    ]
    networks = Inspected.each([(task, replace(task.network("rand"), grid={})) for task in tasks])
    counts = []
    for network, mined in zip(networks, mined_motifs(networks), strict=True):
        top = checked(network, strongest(mined))
        planted = network.task.study.simulation("hospital").motifs
        spelled = {" ".join(sorted(f"dx10:{code}" for code in motif)) for motif in planted}
        counts.append(
            {
                "seed": network.task.study.seed,
                "planted": len(planted),
                "found": len(spelled & set(top["words"])),
                "checked": top.height,
                "passed": int(top["passes"].sum()) if top.height else 0,
            }
        )
    return counts


def motif_rows(motifs: pl.DataFrame, privacy: Privacy) -> list[dict[str, Any]]:
    """Table rows for `checked` motifs, without the rates that would reveal a small count."""
    rows = []
    for motif in motifs.to_dicts():
        row: dict[str, Any] = {
            "filter": str(motif["filter"]),
            "motif": motif_name(motif["words"]),
            "log odds": f"{motif['total']:+.2f}".replace("-", "−"),
            "test patients": privacy.count(motif["held_out_patients"]),
            "outcome with / without": "withheld" if motif["rows_with"] else "none",
            "difference": None,
        }
        if motif["rows_with"] and motif["smallest_cell"] >= privacy.min_patients:
            rates = (
                privacy.rate(motif[f"positives_{k}"], motif[f"rows_{k}"])
                for k in ("with", "without")
            )
            row["outcome with / without"] = " / ".join(rates)
            row["difference"] = Estimate(motif["value"], motif["low"], motif["high"])
        rows.append(row)
    return rows


def report_motifs(study: Study, mined: dict[str, pl.DataFrame]) -> None:
    """Write `motifs.csv`. Its `outcome` is the class that the filter pushes towards."""
    tables = [
        table.select(
            pl.lit(name.replace(" ", "_")).alias("task"),
            "filter",
            "words",
            (pl.col("strength") > 0).cast(pl.Int8).alias("outcome"),
            "patients",
            pl.col("strength").abs(),
        )
        for name, table in mined.items()
    ]
    write_csv(pl.concat(tables), study.folder / "results" / "motifs.csv")
