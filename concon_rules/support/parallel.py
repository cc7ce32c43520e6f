"""Work on many images at once."""

import os
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from PIL import Image

from concon_rules.support.errors import ConconError, some_of

T = TypeVar("T")

# Each thread makes a heap, which a later thread of the networks inherits and fills with tens of megabytes.
_THREADS = min(16, os.cpu_count() or 1)


def each(work: Callable[[int], T], count: int) -> list[T]:
    """Do the work for every position in threads, and report the user's mistakes together."""

    def attempt(at: int) -> T | ConconError:
        try:
            return work(at)
        except ConconError as error:
            return error

    # Pillow warns of an image that our own limit is about to refuse.
    with (
        warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
        ThreadPoolExecutor(_THREADS) as pool,
    ):
        results = list(pool.map(attempt, range(count)))
    if problems := [result for result in results if isinstance(result, ConconError)]:
        raise ConconError(some_of(problems, most=10, separator="\n"))
    return [result for result in results if not isinstance(result, ConconError)]
