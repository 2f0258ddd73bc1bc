"""`deepr record`: aggregate results on the public data sets, stored part by part."""

import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from deeprlib.experiments.public import compute_record
from deeprlib.experiments.recorded import Record
from deeprlib.study.output import refuse_inside, share
from deeprlib.study.session import Study
from deeprlib.study.settings import Settings


def write_record(folder: Path, out: Path, parts: Sequence[str]) -> None:
    refuse_inside(out, folder)
    out.mkdir(parents=True, exist_ok=True)
    study = Study("public_data", Settings())
    for part in parts:
        record = compute_record(study, folder, partial(print, file=sys.stderr), [part])
        if (out / "public.json").exists():
            record = Record.read(out).updated(record)
        record.write(out)
        share(*out.glob("public.*"))
        print(f"Wrote the results for {part} to {out}.")
