"""Keeping linear algebra on one thread.

BLAS's idle threads would spin on the cores that kernels need, and its last digits depend on how many there are.
"""

import sys
from contextlib import AbstractContextManager
from functools import lru_cache

from threadpoolctl import ThreadpoolController


def one_blas_thread() -> AbstractContextManager[object]:
    limit: AbstractContextManager[object] = _loaded_libraries(len(sys.modules)).limit(limits=1, user_api="blas")
    return limit


@lru_cache(maxsize=1)
def _loaded_libraries(n_modules: int) -> ThreadpoolController:
    """Finding them takes milliseconds, so it is done again only after an import, which may have brought another."""
    return ThreadpoolController()
