"""The `deepr` command. Imports wait inside each command, so that `--help` is instant."""

import gc
import os
import signal
import sys
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from deeprlib.errors import UserError

if TYPE_CHECKING:
    from deeprlib.study.settings import Settings

app = typer.Typer(
    help="Convolutional networks over medical records: from a folder of records to a book.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # they print local variables, which hold patient data
)

Profile = StrEnum("Profile", ["hospital", "claims"])
Part = StrEnum(
    "Part",
    [
        "readmission",
        "onset",
        "diseases",
        "pretraining",
        "successors",
        "tables",
        "audit",
        "motifs",
        "codes",
    ],
)
Signal = StrEnum("Signal", ["realistic", "planted", "none"])
Data = Annotated[str, typer.Argument(metavar="PATH", help="Folder of records.")]
ModelDir = Annotated[Path, typer.Argument(help="Such as out/private/models/readmission.")]
TaskName = Annotated[str, typer.Option(help="readmission, heart_failure, diabetes or your own.")]
Config = Annotated[Path | None, typer.Option(help="YAML file of settings.")]
Assignments = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="One setting. Repeatable.")
]


@app.command()
def run(
    data: Annotated[str | None, typer.Option(help="Folder of records; else simulated.")] = None,
    out: Annotated[Path, typer.Option(help="Folder for html/, results/, private/.")] = Path("out"),
    only: Annotated[list[str] | None, typer.Option(help="Just this chapter. Repeatable.")] = None,
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Run the study and build the book."""
    from deeprlib.book.runner import run_book
    from deeprlib.study.output import refuse_replacing

    refuse_replacing(out, config)
    first_page = run_book(_settings(config, assignments, data=data), out, only or ())
    print(f"The book is at {first_page}")


@app.command()
def check(
    path: Data,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead.")] = False,
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Say what the records hold, what was dropped, and which studies they support."""
    from deeprlib.commands.check import check_report

    print(check_report(_settings(config, assignments, data=path), as_json))


@app.command()
def cohort(
    path: Data,
    task: TaskName,
    out: Annotated[Path, typer.Option(help="CSV file to write. It holds patient data.")],
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Write a task's prediction points, labels, splits and sentences."""
    from deeprlib.commands.cohort import write_cohort

    write_cohort(_settings_to_write(out, path, config, assignments), task, out)


@app.command()
def train(
    path: Data,
    task: TaskName,
    out: Annotated[Path, typer.Option(help="Folder for the model and its summary, all private.")],
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Train, calibrate and save one task's model, with a summary and no book."""
    from deeprlib.commands import train

    card = train.train(_settings_to_write(out, path, config, assignments), task, out).card
    print(f"Saved the model of {card.outcome} in {out}. Its summary is {out / 'report.html'}")


@app.command()
def validate(
    model_dir: ModelDir,
    path: Data,
    out: Annotated[Path, typer.Option(help="Folder for the summary and metrics, both private.")],
    recalibrated: Annotated[
        Path | None, typer.Option(help="Folder for a copy of the model, fitted to this rate.")
    ] = None,
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Test a saved model on another site's records, or on later ones."""
    from deeprlib.commands import train

    settings = _settings_to_write(out, path, config, assignments)
    found = train.validate(model_dir, settings, out, recalibrated)
    auroc = found.result[found.key]["auroc"]
    print(*found.notes, f"AUROC is {auroc}. The summary is {out / 'report.html'}", sep="\n")
    if recalibrated:
        print(f"Saved the recalibrated model in {recalibrated}.")


@app.command()
def score(
    model_dir: ModelDir,
    path: Data,
    out: Annotated[Path, typer.Option(help="CSV file to write. It holds patient data.")],
    as_of: Annotated[
        datetime | None,
        typer.Option(formats=["%Y-%m-%d"], help="Last day to read; by default the data's end."),
    ] = None,
    top: Annotated[int | None, typer.Option(min=1, help="List only this many.")] = None,
    since: Annotated[
        datetime | None,
        typer.Option(formats=["%Y-%m-%d"], help="List only predictions from this day on."),
    ] = None,
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Write each patient's risk and the reasons for it, highest risk first."""
    from deeprlib.commands.score import write_scores

    settings = _settings_to_write(out, path, config, assignments, model_dir)
    write_scores(
        model_dir,
        settings,
        out,
        as_of.date() if as_of else None,
        top,
        since.date() if since else None,
    )


@app.command()
def fetch(
    name: Annotated[
        str,
        typer.Argument(
            help="meps, uci-diabetes-130, de-synpuf, mimic-iv-demo or mimic-iii-demo; "
            "or all, for the first three in a folder each."
        ),
    ],
    out: Annotated[Path, typer.Option(help="Folder to put the files in.")],
) -> None:
    """Download a public data set from its publisher. No other command uses the network."""
    from deeprlib.commands import fetch

    fetch.fetch(name, out)


@app.command()
def record(
    folder: Annotated[Path, typer.Argument(help="Holds meps/, uci-diabetes-130/ and de-synpuf/.")],
    out: Annotated[Path, typer.Option(help="Folder for the results.")] = Path("data/results"),
    only: Annotated[list[Part] | None, typer.Option(help="Just this part. Repeatable.")] = None,
) -> None:
    """Run the comparison on the public data sets, and record its aggregate results."""
    from deeprlib.commands.record import write_record

    write_record(folder, out, [part.value for part in only or Part])


@app.command()
def notebooks(out: Annotated[Path, typer.Option(help="Folder to write them to.")]) -> None:
    """Write the chapters as notebooks for students, without the solutions."""
    from deeprlib.book.handouts import write_handouts

    print(f"Wrote {len(write_handouts(out))} notebooks to {out}.")


@app.command()
def simulate(
    out: Annotated[Path, typer.Option(help="Folder to write the tidy tables to.")],
    profile: Annotated[Profile, typer.Option(help="The kind of records.")] = Profile.hospital,
    patients: Annotated[int, typer.Option(min=1, max=5_000_000)] = 20_000,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    signal: Annotated[Signal, typer.Option(help="What drives the outcome.")] = Signal.realistic,
) -> None:
    """Write simulated records, with their true risks."""
    from deeprlib.commands.simulate import write_simulation

    write_simulation(profile.value, patients, seed, signal.value, out)
    print(f"Wrote {patients:,} simulated patients to {out}.")


def _settings(config: Path | None, assignments: list[str] | None, **given: Any) -> Settings:
    from deeprlib.study.settings import load_settings

    overrides = {}
    for assignment in assignments or ():
        key, equals, value = assignment.partition("=")
        if not equals:
            raise UserError(f"--set takes KEY=VALUE, such as seed=1, not {assignment!r}.")
        overrides[key.strip()] = value.strip()
    return load_settings(config, overrides | {k: v for k, v in given.items() if v is not None})


def _settings_to_write(
    out: Path, path: str, config: Path | None, assignments: list[str] | None, *inputs: Path
) -> Settings:
    """For a command that writes `out`, which must not land on any of its inputs."""
    from deeprlib.study.output import refuse_inside

    settings = _settings(config, assignments, data=path)
    refuse_inside(out, config, *inputs, *settings.inputs.values())
    return settings


def _interrupted(*_: Any) -> None:
    """Tidy up in silence: libraries that are cut short complain at length. A second one kills."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.write(2, b"Interrupted. Earlier output is kept.\n")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    raise KeyboardInterrupt


def main() -> None:
    signal.signal(signal.SIGINT, _interrupted)
    gc.set_threshold(100_000)  # collecting among the imports' objects is a fifth of a short command
    try:
        app()
    except (UserError, OSError) as error:
        sys.exit(f"Error: {error}")
    finally:
        gc.freeze()
