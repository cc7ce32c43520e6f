"""`audit`: what goes with the labels, where, and whether a model leans on it. It needs no rule.

`examples` reads the data and `predictions` a model's output. `ranking` counts and tests conditions, `results` makes
records of what it finds, and `page` shows those.
"""
