"""Share work between cores without changing its result."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

Spread = Callable[[Callable[[Any], None], Sequence[Any]], None]
"""Calls a function on every item, in any order. Each call must write its own outputs."""


def in_turn(function: Callable[[Any], None], items: Sequence[Any]) -> None:
    for item in items:
        function(item)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def thread_budget() -> int:
    """As many threads as BLAS may use, which joblib and threadpoolctl both limit."""
    return min([pool["num_threads"] for pool in _blas().info()] or [cpu_count()])


@contextmanager
def cores() -> Iterator[Spread]:
    """Take over the `thread_budget`.

    BLAS gets one thread meanwhile. Ours sleep when idle, where its own and OpenMP's would spin.
    """
    threads = thread_budget()
    with _blas().limit(limits=1), ThreadPoolExecutor(threads) as pool:

        def spread(function: Callable[[Any], None], items: Sequence[Any]) -> None:
            queue = list(items)

            def drain() -> None:
                while True:
                    try:
                        item = queue.pop()
                    except IndexError:
                        return
                    function(item)

            others = [pool.submit(drain) for _ in range(min(threads, len(items)) - 1)]
            drain()
            for other in others:
                if not other.cancel():  # a thread that never woke is not worth waiting for
                    other.result()

        yield spread
