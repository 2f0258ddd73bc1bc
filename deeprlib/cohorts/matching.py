"""Match each case to controls on sex, age and record length, without replacement."""

import numpy as np
import polars as pl

CONTROLS_PER_CASE = 2
OTHER_SEX_DISTANCE = 100  # standard deviations: a last resort


def match(patients: pl.DataFrame, within: str) -> pl.DataFrame:
    """The matched rows of `patients`, each with `matched_to`, the id of its set's case.

    Cases choose in the order of the rows, which also breaks ties. A case for whom too few
    controls are left is left out. Whatever is missing of `sex` and `age` plays no part.
    """
    if not patients["label"].sum():
        return patients.clear().with_columns(matched_to="patient_id")
    from deeprlib.cohorts.nearest import nearest  # Numba is slow to import

    age, length = pl.col("age"), pl.col("events").log()
    position = patients.select(
        sex=pl.col("sex").rank("dense").fill_null(0) * OTHER_SEX_DISTANCE,
        age=(age - age.mean()) / age.std(),
        length=(length - length.mean()) / length.std(),
    )
    points = np.nan_to_num(position.cast(pl.Float64).to_numpy())
    finest = int(np.argmax([len(np.unique(values)) for values in points.T]))
    is_case, group = patients["label"].to_numpy() == 1, patients[within].rank("dense").to_numpy()
    case_of = np.full(patients.height, -1)
    for name in np.unique(group):
        cases, controls = (np.flatnonzero((group == name) & side) for side in (is_case, ~is_case))
        cases = cases[: len(controls) // CONTROLS_PER_CASE]
        case_of[cases] = cases
        chosen = nearest(points[cases], points[controls], CONTROLS_PER_CASE, finest)
        case_of[controls[chosen]] = cases[:, None]
    matched = case_of >= 0
    return patients.filter(matched).with_columns(
        matched_to=patients["patient_id"][case_of[matched]]
    )


def balance(rows: pl.DataFrame) -> pl.DataFrame:
    """Means among cases and controls, and their standardised difference, for what is known."""
    traits = {
        "age at the first event": pl.col("age"),
        "share who are female": pl.col("sex") == "F",
        "events in the input": pl.col("events"),
    }
    case, table = pl.col("label") == 1, []
    for name, trait in traits.items():
        cases, controls = (trait.cast(pl.Float64).filter(side) for side in (case, ~case))
        spread = ((cases.var() + controls.var()) / 2).sqrt()
        difference = ((cases.mean() - controls.mean()) / spread).fill_nan(0)
        table.append(
            rows.select(
                trait=pl.lit(name),
                cases=cases.mean(),
                controls=controls.mean(),
                difference=difference,
                patients=pl.min_horizontal(cases.count(), controls.count()),
            )
        )
    return pl.concat(table).drop_nulls()
