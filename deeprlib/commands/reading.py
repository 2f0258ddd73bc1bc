"""Read records for a command, and say what reading did to them."""

import sys
from pathlib import Path

from deeprlib.records.readers import read_records
from deeprlib.records.tables import Records
from deeprlib.study.settings import Settings


def read_aloud(settings: Settings, **purpose: bool) -> Records:
    records = read_records(settings.data or Path(), settings, **purpose)
    for remark in records.remarks:
        print(remark, file=sys.stderr)
    for verb, counts in (("Dropped", records.ledger.dropped), ("Kept", records.ledger.repaired)):
        for reason, rows in counts.items():
            print(f"{verb} {rows:,}: {reason}", file=sys.stderr)
    return records
