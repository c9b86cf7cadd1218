"""Keep BLAS to one thread where its pool would fight Numba's, or its sums would vary with the count."""

import sys
from contextlib import AbstractContextManager
from functools import lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController


@lru_cache(maxsize=1)
def _controller(modules_loaded: int) -> ThreadpoolController:
    """Finding the libraries takes milliseconds, and only an import can add one."""
    return ThreadpoolController()


def single_blas_thread() -> AbstractContextManager[Any]:
    return _controller(len(sys.modules)).limit(limits=1, user_api="blas")
