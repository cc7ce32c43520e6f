import pytest


def slow(*cases):
    """Further cases of a test of one parameter, for the slow set."""
    return [pytest.param(case, marks=pytest.mark.slow) for case in cases]
