"""`deepr simulate`: simulated records as files."""

from pathlib import Path

import polars as pl

from deeprlib.records.simulator import simulate
from deeprlib.study.output import claim, share, write_csv


def write_simulation(profile: str, patients: int, seed: int, signal: str, out: Path) -> None:
    """The tidy tables, and the simulator's truth beside them."""
    simulation = simulate(profile, patients, seed, signal)
    tables = {
        name: getattr(simulation, name) for name in ("events", "admissions", "patients", "truth")
    }
    tables["motifs"] = pl.DataFrame(
        {"codes": [" ".join(motif) for motif in simulation.motifs]}, {"codes": pl.String}
    )
    claim(out, [f"{name}.csv" for name in tables], ".simulated-by-deepr")
    for name, table in tables.items():
        write_csv(table, out / f"{name}.csv")
        share(out / f"{name}.csv")
