"""Work that goes on beside the caller's."""

import threading

import pytest

from concon_rules.support.parallel import prefetched


@pytest.mark.parametrize("count", [0, 1, 5])
def test_prefetching_gives_every_result_in_order(count):
    assert list(prefetched(str, range(count))) == list(map(str, range(count)))


def test_prefetching_runs_one_ahead_and_raises_in_turn():
    begun = [threading.Event() for _ in range(3)]

    def make(at):
        begun[at].set()
        return 1 / (1 - at)

    results = prefetched(make, range(3))
    assert (next(results), begun[1].wait(60), begun[2].is_set()) == (1, True, False)
    with pytest.raises(ZeroDivisionError):
        next(results)
