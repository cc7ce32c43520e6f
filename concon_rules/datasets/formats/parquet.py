"""Parquet files."""

from dataclasses import replace

from concon_rules.datasets.entries import Entry
from concon_rules.datasets.formats.grids import Wanted, require_few_cells
from concon_rules.scenes.tables import Table, as_table
from concon_rules.support.errors import ConconError


def read_parquet(file: Entry, wanted: Wanted) -> Table | None:
    import pyarrow  # slow to load, and few runs need it
    from pyarrow.parquet import ParquetFile

    try:
        opened = ParquetFile(pyarrow.BufferReader(file.read()))
        require_few_cells(opened.metadata.num_rows * opened.metadata.num_columns, file)
        table = as_table(opened.read())
    except (pyarrow.ArrowInvalid, pyarrow.ArrowNotImplementedError, OSError, UnicodeError) as error:
        raise ConconError(f"{file} is not a whole Parquet file ({error}). Export or copy it again.") from error
    assert table is not None
    header = ["" if name.startswith("__index_level_") else name for name in table.header]  # pandas' index
    return replace(table, header=header, source=str(file))
