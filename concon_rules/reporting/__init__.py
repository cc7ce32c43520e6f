"""What people read of saved runs and comparisons: the `text` that the commands print, and the report.

The `page` takes `views` of the folders, never the data, and shows `tables` and `figures` of them. To add a table, write
a function from a view to a `Table` in `tables`, export it in its section of `page`, and place it in `templates`.
"""
