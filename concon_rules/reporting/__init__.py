"""What people read of saved runs and comparisons: the `text` that the commands print, and the report.

The `page` takes `views` of the folders, never the data, and shows their `story`, `tables` and `figures` through its
`templates`. Runs that repeat one another form `experiments`, and `estimates` gives their accuracies intervals.
"""
