"""Show how far a long step has come, and how much remains."""

import sys
import time
from collections.abc import Iterable, Iterator

QUIET_SECONDS = 20
LEAD = "... "  # starts a line of progress, which the book's runner passes on from a chapter


def counted[Item](items: Iterable[Item], total: int, noun: str) -> Iterator[Item]:
    started = told = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if done < total and (now := time.monotonic()) - told >= QUIET_SECONDS:
            left, told = (now - started) * (total - done) / done, now
            print(f"{LEAD}{done} of {total} {noun} done, about {left:.0f} s to go", file=sys.stderr)
