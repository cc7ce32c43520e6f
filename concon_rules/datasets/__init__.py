"""Finding and reading the data that users bring.

`inputs` opens and checks a data set. `layouts` and `folders` find its tasks among the `entries` of folders and zips,
`annotations` in folders of boxes, `labelled` in a column or a label file, and `in_memory` among a caller's images.
Each task is one of the `sources`, and is read through the `formats`.
"""
