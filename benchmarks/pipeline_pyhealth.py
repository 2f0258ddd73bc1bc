"""PyHealth's own MIMIC-IV readmission task, with a cold cache. Run it with PyHealth's Python.

With `--gru` before the folder, it goes on to train and test PyHealth's GRU, at its defaults.
"""

import sys
from datetime import timedelta
from tempfile import TemporaryDirectory

from pyhealth.datasets import MIMIC4EHRDataset, get_dataloader, split_by_patient  # type: ignore[import-not-found]
from pyhealth.tasks import ReadmissionPredictionMIMIC4  # type: ignore[import-not-found]

TABLES = ["diagnoses_icd", "procedures_icd", "prescriptions"]


def main(folder: str, gru: bool, cache: str) -> str:
    records = MIMIC4EHRDataset(folder, TABLES, cache_dir=cache, num_workers=2)
    samples = records.set_task(ReadmissionPredictionMIMIC4(timedelta(days=180)))
    if gru:
        from pyhealth.models import RNN  # type: ignore[import-not-found]
        from pyhealth.trainer import Trainer  # type: ignore[import-not-found]

        parts = split_by_patient(samples, [0.7, 0.1, 0.2])
        train, dev, test = (get_dataloader(part, 64, shuffle=part is parts[0]) for part in parts)
        trainer = Trainer(RNN(samples), metrics=["roc_auc"], output_path=cache)
        trainer.train(train, dev, monitor="roc_auc")
        trainer.evaluate(test)
    return f"{len(samples):,} rows"


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        print(main(sys.argv[-1], "--gru" in sys.argv, scratch))
