"""Proposing rules: a `pool` of conditions, the local search in `climb`, and the `proposals` that it leads to."""
