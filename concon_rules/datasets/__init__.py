"""Finding and reading the data that users bring.

`inputs` opens and checks a data set. `layouts`, `folders` and `splits` find its tasks among the `entries` of folders
and zips, and `held` among images in memory. Each task is one of the `sources`, read through the `formats`.
"""
