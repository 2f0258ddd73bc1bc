"""`deepr record`: aggregate results on the public data sets, stored part by part."""

import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from deeprlib.experiments.code_vectors import record_code_vectors
from deeprlib.experiments.public import WITH_DAYS, compute_record, meps_in
from deeprlib.experiments.recorded import Record
from deeprlib.study.output import refuse_inside, share
from deeprlib.study.session import Study
from deeprlib.study.settings import Settings


def write_record(folder: Path, out: Path, parts: Sequence[str]) -> None:
    refuse_inside(out, folder)
    out.mkdir(parents=True, exist_ok=True)
    study = Study("public_data", Settings())
    for part in parts:
        if part == "codes":
            record_code_vectors(study, meps_in(study, folder, WITH_DAYS).records(), out)
        else:
            record = compute_record(study, folder, partial(print, file=sys.stderr), [part])
            earlier = (out / "public.json").exists()
            (Record.read(out).updated(record) if earlier else record).write(out)
        share(*out.glob("public.*"), *out.glob("meps_code*.csv"))
        print(f"Wrote the results for {part} to {out}.")
