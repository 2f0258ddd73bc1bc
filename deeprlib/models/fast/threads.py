"""Share work between cores without changing its result."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

WORTH_THREADS = 5e7  # multiplications; below this, waking a thread costs more than it saves

_pool: ContextVar[tuple[ThreadPoolExecutor, int] | None] = ContextVar("pool", default=None)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def thread_budget() -> int:
    """As many threads as BLAS may use, which joblib and threadpoolctl both limit."""
    if pool := _pool.get():
        return pool[1]
    return min([library["num_threads"] for library in _blas().info()] or [cpu_count()])


@contextmanager
def own_threads() -> Iterator[None]:
    """Hand the `thread_budget` from BLAS, whose idle threads spin, to `in_parallel`."""
    threads = thread_budget()
    with _blas().limit(limits=1), ThreadPoolExecutor(threads) as executor:
        token = _pool.set((executor, threads))
        try:
            yield
        finally:
            _pool.reset(token)


def in_parallel(function: Callable[[Any], None], items: Sequence[Any], work: float) -> None:
    """Call `function` on every item, in any order. Each call must write its own outputs."""
    queue, pool = iter(list(items)), _pool.get()

    def drain() -> None:
        for item in queue:
            function(item)

    others = []
    if pool and work >= WORTH_THREADS:
        others = [pool[0].submit(drain) for _ in range(min(pool[1], len(items)) - 1)]
    drain()
    for other in others:
        if not other.cancel():  # a thread that never woke is not worth waiting for
            other.result()
