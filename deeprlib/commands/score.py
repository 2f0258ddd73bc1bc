"""`deepr score`: a saved model's risks as a file."""

from datetime import date
from pathlib import Path

from deeprlib.commands.reading import read_aloud
from deeprlib.study.output import write_csv
from deeprlib.study.saved import SavedModel
from deeprlib.study.scoring import as_in_training, score_patients
from deeprlib.study.settings import Settings


def write_scores(
    model_dir: Path,
    settings: Settings,
    out: Path,
    as_of: date | None,
    top: int | None,
    since: date | None,
) -> None:
    saved = SavedModel.load(model_dir)
    records = read_aloud(as_in_training(settings, saved.card), to_learn_from=False)
    scored = score_patients(saved, records, as_of or records.data_end, top, since)
    table, card = scored.table, saved.card
    write_csv(table, out)
    print(
        f"Wrote the risk of {card.outcome} for {table['risk'].count():,} of "
        f"{scored.patients:,} patients to {out}, as of {scored.as_of or 'their last days'}."
    )
    if top or since:
        print(f"In all {scored.scorable:,} could be scored.")
    if moment := "at discharge" if card.task == "readmission" else card.moment:
        print(
            f"Each risk is the one {moment}, for the {card.horizon_days} days from index_time. It "
            "does not allow for the days since then."
        )
    print(f"{scored.unknown_share:.1%} of their codes were unknown to the model.")
    for reason, patients in scored.unfit.items():
        print(f"No risk for {patients:,} of them. Each {reason}.")
    for source, rows in scored.unread.items():
        print(f"Left out {rows:,} rows of {source}, since the model was trained without any.")
    if saved.card.simulated:
        print("This model learned from simulated patients, and says nothing about real ones.")
