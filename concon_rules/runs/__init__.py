"""The continual pipeline, which joins perception and induction, and its saved runs.

`fit`, `update`, `predict` and `evaluate` are the operations on a `pipeline`, which is an open run. The `store` saves
its `records`, of which `metrics` is a view.
"""
