"""JSON Lines: a record a line."""

import re
from dataclasses import replace

from concon_rules.datasets.entries import Entry
from concon_rules.datasets.formats.grids import Wanted
from concon_rules.scenes.tables import Table, of_records
from concon_rules.support.errors import ConconError, kind_of
from concon_rules.support.files import parse_json
from concon_rules.support.progress import track


def read_json_lines(file: Entry, wanted: Wanted) -> Table | None:
    lines = re.split("\r\n?|\n", file.text())  # `splitlines` would also break at separators that JSON allows in text
    records = {}
    for number, line in enumerate(track(lines, "reading lines", len(lines)), 1):
        if line.strip():
            records[number] = record = parse_json(line, f"{file}, line {number}", "Give each record a line of its own.")
            if not isinstance(record, dict):
                raise ConconError(f"{file}, line {number} is {kind_of(record)}. Give a JSON object in each line.")
    return replace(of_records(list(records.values()), str(file)), lines=list(records))
