"""The continual pipeline, which joins perception and induction, and its saved runs.

`fit`, `update`, `predict` and `evaluation` are the operations on a `pipeline`, which is an open run. They share the
`predictions` of its rules. The `store` saves its `records`, of which `metrics` is a view, and `exhibits` are its
pictures. `comparisons` has the records of `compare`.
"""
