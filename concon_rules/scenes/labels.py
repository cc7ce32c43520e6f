"""Class labels, as users give them."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any

import numpy as np

from concon_rules.scenes.inference import usual_spellings
from concon_rules.scenes.vocabulary import as_text, folded
from concon_rules.support.containers import is_frame, is_listing
from concon_rules.support.errors import ConconError, kind_of
from concon_rules.support.text import as_unicode, unescaped

Label = int | float | str
BINARY = (0, 1)
MAX_CLASSES = 50
MISSING_CELLS = frozenset(
    {"", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "__undefined__"}
    | {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"}  # where a spreadsheet's formula failed
)
_NO_LABEL = frozenset({"?", *map(str.lower, MISSING_CELLS)})


def read_labels(labels: Any) -> list[Label]:
    """Booleans and whole numbers become integers. Other labels stay as they came."""
    if not (is_listing(labels) or is_frame(labels) or (hasattr(labels, "__array__") and np.ndim(np.asarray(labels)))):
        raise ConconError(f"The labels are {kind_of(labels)}. Give a list with one label a scene.")
    values = np.asarray(labels).astype(object) if hasattr(labels, "__array__") else np.asarray(list(labels), object)
    if values.ndim > 1 and values.size != len(values):
        raise ConconError(f"The labels have the shape {values.shape}. Give one label a scene.")
    return [_label(value, number) for number, value in enumerate(values.ravel().tolist())]


def _label(value: Any, number: int) -> Label:
    value = value.item() if hasattr(value, "item") and np.ndim(value) == 0 else value
    if isinstance(value, Real) and (isinstance(value, int) or math.isfinite(value)):
        return int(value) if value == int(value) else float(value)  # type: ignore[call-overload]
    if isinstance(value, str) and value.strip():
        return value
    raise ConconError(f"The label of scene {number} is {value!r}. Give a number or a name.")


def label_from_text(text: str) -> Label:
    """The label that a folder's name or a cell stands for. A whole number is an integer, however it is written."""
    number = folded(as_text(text) or "")
    if re.fullmatch(r"[+-]?[0-9]{1,18}", number):
        return int(number)
    return unicodedata.normalize("NFC", as_unicode(text).strip())


def label_in_cell(cell: Any) -> Any:
    """None for a missing one. A cell that is not text stays as it is."""
    if not isinstance(cell, str):
        return None if as_text(cell) is None else cell
    return None if cell.strip().lower() in _NO_LABEL else label_from_text(unescaped(cell))


def spelled_alike(labels: Sequence[Label]) -> list[Label]:
    """The labels of a file, in which people type Yes for yes."""
    usual = usual_spellings(Counter(label for label in labels if isinstance(label, str)), "classes")
    return [usual.get(label, label) if isinstance(label, str) else label for label in labels]


def known_class(label: Label, classes: Sequence[Label]) -> Label | None:
    """Spreadsheets change the case of a name, and write 1 as TRUE, 1,0 and 1E+00."""

    def meaning(own: Label) -> float | str:
        text = folded(str(own))
        return float(text.replace(",", ".")) if re.fullmatch(r"-?[0-9]+([.,][0-9]+)?(e[+-]?[0-9]+)?", text) else text

    exact = [known for known in classes if str(known) == str(label)]
    return next(iter(exact or [known for known in classes if meaning(known) == meaning(label)]), None)


def as_known(labels: Sequence[Label], classes: Sequence[Label]) -> list[Label]:
    """A task's labels, spelled as the known classes are. Two spellings that it has side by side are two classes."""
    present = set(labels)
    absent = [known for known in classes if str(known) not in map(str, present)]
    spelled = {label: known for label in present - {*classes} if (known := known_class(label, absent)) is not None}
    return [spelled.get(label, label) for label in labels]


def class_name(label: Label, classes: Sequence[Label]) -> str:
    return ("negative", "positive")[int(label)] if tuple(classes) == BINARY else f"class {label}"


def sorted_classes(known: Iterable[Label], labels: Iterable[Label]) -> tuple[Label, ...]:
    """A class is known by its text, so 1 and "1" are one class, spelled as it first came. Numbers sort first."""
    by_text: dict[str, Label] = {}
    for label in (*known, *sorted(set(labels), key=lambda label: isinstance(label, str))):
        by_text.setdefault(str(label), label)
    if len(by_text) > MAX_CLASSES:
        is_continuous = any(isinstance(label, float) for label in by_text.values())
        remedy = "The labels look continuous: put them into bins." if is_continuous else "Merge some."
        raise ConconError(f"There are {len(by_text):,} classes, and the limit is {MAX_CLASSES}. {remedy}")
    return tuple(sorted(by_text.values(), key=lambda label: (isinstance(label, str), label)))


def as_array(labels: Iterable[Label]) -> np.ndarray:
    labels = list(labels)
    return np.array(labels, object if len({isinstance(label, str) for label in labels}) > 1 else None)
