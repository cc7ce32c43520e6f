"""A model's output, matched to the labelled examples that it is of."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import compress, repeat
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from concon_rules.datasets.formats.labels import LABEL_COLUMNS, Matched, as_key, matched_rows
from concon_rules.datasets.inputs import among_classes
from concon_rules.datasets.sources import Dataset, ListedScenes, Source
from concon_rules.runs.outputs import DETAILS
from concon_rules.scenes.inference import is_id_name
from concon_rules.scenes.labels import Label, known_class, label_from_text, read_labels
from concon_rules.scenes.tables import FILE_NAMES, TableScene
from concon_rules.scenes.vocabulary import Vocabulary, as_number, as_text
from concon_rules.support.containers import is_frame
from concon_rules.support.errors import ConconError, some_of, warn
from concon_rules.support.files import as_path
from concon_rules.support.text import as_unicode, counted, unescaped

_COLUMNS = ("prediction", "predictions", "predicted", "predicted_label", "predicted_class", "pred", "y_pred")
_PROBABILITIES = ("probability", "prob", "proba", "score")
_THE_SAME = 0.95  # of two columns of labels. Some may have been corrected since one was saved

Part = tuple[str, Source]  # with its split


class Predicted(NamedTuple):
    sources: list[Source]  # only the examples that have a prediction
    classes: np.ndarray  # the position of each one's predicted class
    description: str
    trained: int  # how many of the sources, which come first, are training tasks


def predicted(given: Any, data: Any, dataset: Dataset, classes: Sequence[Label], target: str | None) -> Predicted:
    """`given` is a file, or in Python one prediction for each row of a frame, or each image in memory."""
    parts = [("train", source) for source in dataset.train.values()]
    parts += [(dataset.held_out_split or "test", source) for source in dataset.held_out.values()]
    parts += [("val", source) for source in dataset.unused_val().values()]
    parts += [("unconfounded", dataset.unconfounded)] if dataset.unconfounded else []
    if isinstance(given, str | PathLike):
        return _of_file(as_path(given, "predictions"), parts, classes, target)
    return _of_texts(_in_order(given, data, parts, classes), parts, classes, "The predictions")


def _of_texts(texts: Sequence[str | None], parts: Sequence[Part], classes: Sequence[Label], where: str) -> Predicted:
    """There is a text, or None, for each example of the parts."""
    sources, chosen, sizes, rest = [], list[str](), dict[str, int](), iter(texts)
    splits = []
    for split, source in parts:
        own = {at: text for at, text in zip(range(len(source.names)), rest, strict=False) if text is not None}
        if own and not source.labels:
            warn(f"Left out the predictions for {counted(len(own), 'example')} of {source.folder} without labels.")
        elif own and source.labels:
            sources.append(
                among_classes(source.take(list(own), [source.labels[at] for at in own], source.name), classes)
            )
            chosen += own.values()
            splits.append(split)
            sizes[split] = sizes.get(split, 0) + len(own)
    if not sources:
        raise ConconError(f"{where}: none is of a labelled example. Give the answers with --labels.")
    totals = {split: sum(len(source.names) for own, source in parts if own == split) for split in sizes}
    told = " and ".join(f"{size:,} of the {totals[split]:,} {split} examples" for split, size in sizes.items())
    return Predicted(sources, _positions(chosen, classes, where), told, splits.count("train"))


def _in_order(given: Any, data: Any, parts: Sequence[Part], classes: Sequence[Label]) -> list[str | None]:
    if isinstance(data, str | PathLike) or isinstance(given, Mapping):
        raise ConconError("Give the predictions as a file with ID and TARGET, or as a list beside a frame or images.")
    listed = [scene.row for _, source in parts if isinstance(source, ListedScenes) for scene in source.listed]
    rows = listed or range(sum(len(source.names) for _, source in parts))
    wanted, are_chances = len(data) if listed else len(rows), getattr(given, "shape", ())[1:] == (len(classes),)
    try:
        values = read_labels([classes[at] for at in given.argmax(1)] if are_chances and not is_frame(given) else given)
    except ConconError as error:
        raise ConconError(str(error).replace("label", "prediction")) from None
    if hasattr(given, "iloc") and hasattr(data, "iloc") and not given.index.equals(data.index):
        raise ConconError("The predictions have another index than the frame. Reindex them, or give a list.")
    if len(values) != wanted:
        raise ConconError(f"There are {len(values):,} predictions. Give {wanted:,}: one for each row, or image.")
    return [str(values[row]) for row in rows]


def _of_file(path: Path, parts: Sequence[Part], classes: Sequence[Label], target: str | None) -> Predicted:
    """Under the labels' usual names a file may have the predictions, or the truth beside them."""
    usual = [*LABEL_COLUMNS, *filter(None, [target])]
    matched = _matched(path, parts, [*_COLUMNS, *usual, *_PROBABILITIES])
    column, texts = matched.label_column, [row and unescaped(row.label) for row in matched.rows]
    if column in _COLUMNS and any(as_key(name) in matched.unread for name in usual):
        truth = _matched(path, parts, usual)
        if _agreement(truth, parts, classes) < _THE_SAME:
            raise ConconError(
                f"The column {truth.label_column} of {path} differs from the data's labels, so its IDs may be of "
                "other examples. Mend them, or remove that column if it is not the truth."
            )
    is_plain = (
        column in (*_COLUMNS, *_PROBABILITIES) or column == "target" != as_key(target or "") or DETAILS.is_in(path)
    )
    if not is_plain and matched.unread and _agreement(matched, parts, classes) >= _THE_SAME:
        raise ConconError(
            f"The column {column} of {path} may be the true labels. Name the model's own column prediction."
        )
    found = _of_texts(texts, parts, classes, f"{path}, column {column}")
    return found._replace(description=f"{found.description}, by the column {column}")


def _agreement(matched: Matched, parts: Sequence[Part], classes: Sequence[Label]) -> float:
    """With the data's labels, among the cells that name a class. NaN if none does."""
    labels = (label for _, source in parts for label in source.labels or repeat(None, len(source.names)))
    pairs = Counter((row.label, label) for row, label in zip(matched.rows, labels, strict=True) if row)
    counts = Counter[bool]()
    for (text, label), count in pairs.items():
        if label is not None and (named := known_class(label_from_text(unescaped(text)), classes)) is not None:
            counts[named == known_class(label, classes)] += count
    return counts[True] / counts.total() if counts else np.nan


def _matched(path: Path, parts: Sequence[Part], columns: Sequence[str]) -> Matched:
    listed = [(split, scene) for split, source in parts for scene in _as_listed(split, source)]
    splits = list(dict.fromkeys(split for split, _ in parts))
    # Splits often reuse names. A file that fits just one of them, row for row, is of that one.
    fitting: dict[str, Matched] = {}
    for split in splits * (len(splits) > 1):
        with suppress(ConconError):
            own = matched_rows(path, [scene for name, scene in listed if name == split], label_columns=columns)
            fitting |= {split: own} if all(own.rows) and not own.others else {}
    if len(fitting) == 1:
        ((split, matched),) = fitting.items()
        rows = iter(matched.rows)
        matched = matched._replace(rows=[next(rows) if name == split else None for name, _ in listed])
    else:
        matched = matched_rows(path, [scene for _, scene in listed], label_columns=columns)
        _require_known(path, matched, parts[0][1])
    return matched


def _as_listed(split: str, source: Source) -> list[TableScene]:
    if isinstance(source, ListedScenes):
        return source.listed
    split, task = ("test", None) if split == "unconfounded" else (split, source.name)
    named = zip(source.ids(), source.paths, strict=True)
    return [TableScene(name, None, task, split, file_name=as_unicode(path.as_posix())) for name, path in named]


def _require_known(path: Path, matched: Matched, first: Source) -> None:
    """pandas numbers rows from 0, so with only some of them, each prediction could go to the row before its own."""
    others = some_of([row.key for row in matched.others])
    has_ids = any(is_id_name(name) or name.lower() in ("", *FILE_NAMES) for name in first.header or ())
    if first.is_flat and not has_ids and not all(matched.rows):
        raise ConconError(
            f"{first.folder} has no IDs, so {path} must have every row or a whole split, numbered from 1. "
            "Or give both a column id."
        )
    if "0" in (row.key for row in matched.others) and "1" in (row.key for row in matched.rows if row):
        raise ConconError(f"The IDs in {path} begin at 0, and the data's at 1. Give each row its example's own ID.")
    if not any(matched.rows):
        raise ConconError(f"No ID in {path} is one of the data's, such as {first.names[0]!r}. Name the examples so.")
    if others:
        warn(f"Left out the rows of {path} for examples that are not in the data, or have no label: {others}.")


def _positions(texts: Sequence[str], classes: Sequence[Label], where: str) -> np.ndarray:
    """Between no and yes, or 0 and 1, a model may give the probability of the second."""
    found = {text: known_class(label_from_text(text), classes) for text in set(texts)}
    if not (odd := sorted(text for text, label in found.items() if label is None)):
        positions = {text: [*classes].index(label) for text, label in found.items() if label is not None}
        return np.array([positions[text] for text in texts])
    flag = Vocabulary({"class": tuple(map(str, classes))}).flags.get("class")
    chances = np.array([as_number(as_text(text.replace(",", ".")) or "") for text in texts])
    if flag and (is_chance := (chances >= 0) & (chances <= 1)).all():
        return ((chances > 0.5) == (flag.yes == str(classes[1]))).astype(int)
    if flag and is_chance.mean() > 0.5:
        odd = sorted(set(compress(texts, ~is_chance)))
        raise ConconError(f"{where}: {some_of(list(map(repr, odd)))} is no class or probability. Mend or remove it.")
    raise ConconError(f"{where}: {some_of(list(map(repr, odd)))} is no class. Write {some_of(classes, 20, ' or ')}.")
