"""Work on many images at once."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from PIL import Image

from concon_rules.support.errors import ConconError, some_of

S = TypeVar("S")
T = TypeVar("T")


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
        ThreadPoolExecutor() as pool,
    ):
        results = list(pool.map(attempt, range(count)))
    if problems := [result for result in results if isinstance(result, ConconError)]:
        raise ConconError(some_of(problems, most=10, separator="\n"))
    return [result for result in results if not isinstance(result, ConconError)]


def prefetched(make: Callable[[S], T], sources: Iterable[S]) -> Iterator[T]:
    """Like `map`, but the next result is made while the caller works on this one."""
    with ThreadPoolExecutor(1) as pool:
        ready = None
        for source in sources:
            following = pool.submit(make, source)
            if ready:
                yield ready.result()
            ready = following
        if ready:
            yield ready.result()
