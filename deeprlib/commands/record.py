"""`deepr record`: aggregate results on the public data sets, stored part by part."""

import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from deeprlib.experiments.code_vectors import record_code_vectors
from deeprlib.experiments.public import compute_record, real_motifs
from deeprlib.experiments.public_data import PublicData
from deeprlib.experiments.recorded import MOTIFS, Record
from deeprlib.study.output import refuse_inside, share, write_csv
from deeprlib.study.session import Study
from deeprlib.study.settings import Settings


def write_record(folder: Path, out: Path, parts: Sequence[str]) -> None:
    refuse_inside(out, folder)
    out.mkdir(parents=True, exist_ok=True)
    data = PublicData(Study("public_data", Settings()), folder)
    for part in parts:
        if part == "codes":
            record_code_vectors(data.study, data.early_meps.records(), out)
        elif part == "motifs":
            write_csv(real_motifs(data), out / MOTIFS)
        else:
            record = compute_record(data, partial(print, file=sys.stderr), [part])
            earlier = (out / "public.json").exists()
            (Record.read(out).updated(record) if earlier else record).write(out)
        share(*out.glob("public*"), *out.glob("meps_code*.csv"))
        print(f"Wrote the results for {part} to {out}.")
