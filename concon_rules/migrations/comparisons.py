"""What `compare` saves: `comparison.json`, and `sweep.json` for its folder of jobs. Version 1 has no mark."""

from concon_rules.migrations import Chain, Json, fill


def _comparison_to_2(comparison: Json) -> None:
    """Its data's name, the CNNs' training, the overlap and the counts may not have been recorded."""
    fill(comparison, name=None, training=None, overlap=None)
    for row in comparison["rows"]:
        fill(row, counts={})


def _sweep_to_2(sweep: Json) -> None:
    """Images were mirrored unless it says otherwise."""
    fill(sweep, mirror=True)


COMPARISON, SWEEP = Chain(_comparison_to_2, if_unmarked=1), Chain(_sweep_to_2, if_unmarked=1)
