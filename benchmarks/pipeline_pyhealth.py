"""PyHealth's own MIMIC-IV readmission task, with a cold cache. Run it with PyHealth's Python."""

import sys
from datetime import timedelta
from tempfile import TemporaryDirectory

from pyhealth.datasets import MIMIC4EHRDataset  # type: ignore[import-not-found]
from pyhealth.tasks import ReadmissionPredictionMIMIC4  # type: ignore[import-not-found]

TABLES = ["diagnoses_icd", "procedures_icd", "prescriptions"]

if __name__ == "__main__":
    with TemporaryDirectory() as cache:
        records = MIMIC4EHRDataset(sys.argv[1], TABLES, cache_dir=cache, num_workers=2)
        samples = records.set_task(ReadmissionPredictionMIMIC4(timedelta(days=180)))
        print(f"{len(samples):,} rows")
