"""Work in threads, and keep those of Numba, BLAS and a caller out of each other's way."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import lru_cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 8  # each holds its own arrays
_stage_locks: dict[int, AbstractContextManager[Any]] = {}


@lru_cache(maxsize=1)
def _controller(modules_loaded: int) -> ThreadpoolController:
    """Finding the libraries takes milliseconds, and only an import can add one."""
    return ThreadpoolController()


def single_blas_thread() -> AbstractContextManager[Any]:
    """Where its pool would fight Numba's, or its sums would vary with the count."""
    return _controller(len(sys.modules)).limit(limits=1, user_api="blas")


def one_stage_at_a_time() -> AbstractContextManager[Any]:
    """A stage uses every core, and Numba's fork-safe pool takes one caller. A forked child starts free."""
    return _stage_locks.setdefault(os.getpid(), threading.RLock())


def thread_count() -> int:
    """Numba's count or, to spare a stage without kernels its import, Arrow's. --threads sets both."""
    import pyarrow

    # Asking starts Numba's pool, which is fork-safe only once our kernels' package has chosen it.
    numba = sys.modules["numba"] if "mftools.jit" in sys.modules else None
    return int(min(numba.get_num_threads() if numba else pyarrow.cpu_count(), _MOST_THREADS))


def in_threads(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Results in order, for work that releases the interpreter's lock and calls no parallel kernel.

    Items are drawn in the caller's thread, and only a few ahead, since they may be large.
    """
    threads = thread_count()
    waiting: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
