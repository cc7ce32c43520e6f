"""Images that a Python caller holds: PIL images, arrays, tensors, lists of paths and torch data sets."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike, fsdecode
from pathlib import Path
from threading import Lock
from typing import Any

from PIL import Image

from concon_rules.datasets.entries import Entry, open_entry
from concon_rules.datasets.formats.images import CHANNELS, SUFFIXES, HeldImage, image_from
from concon_rules.datasets.layouts import open_tasks
from concon_rules.datasets.sources import Files, Source
from concon_rules.scenes.labels import Label, read_labels
from concon_rules.support.errors import ConconError, kind_of
from concon_rules.support.text import as_unicode

IN_MEMORY = "images in memory"  # what a run's settings call them
_MOST_AXES = 4
_IMAGE_KEYS = ("image", "img")
_KINDS_OF_IMAGES = "Give a path, or PIL images, arrays, tensors, a list of paths or a torch data set."


def held_images(given: Any, name: str = "images") -> Files:
    """One image or many, in their own order. Labels that come with them are kept."""
    is_one = _is_example(given) and (not isinstance(given, Mapping) or any(key in given for key in _IMAGE_KEYS))
    items = [given] if is_one else _indexable(given, name)
    if not len(items):
        raise ConconError(f"{name} is empty. Give one image or more.")
    lock, files, labels = Lock(), [], []
    for at in range(len(items)):
        try:
            item = items[at]
        except KeyError:
            raise ConconError(f"{name} is {kind_of(given)}, which has no item {at}. {_KINDS_OF_IMAGES}") from None
        image, label = _image_and_label(item, f"{name}[{at}]")
        labels.append(label)
        if _is_path(image):
            files.append(_file(image))
        else:  # fetched again when needed, since a data set may not fit in memory
            path = Path(name) / f"image_{at}"
            files.append(HeldImage(path, False, fetch=partial(_fetch, items, at, lock, f"{name}[{at}]")))
    is_labelled = all(label is not None for label in labels)
    known = _as_labels(labels, len(files), name) if is_labelled else None
    return replace(Files.of(Entry(Path(name), True), files, known), given_ids=_ids(files))


def held_tasks(given: Any, labels: Any, first: int = 0) -> dict[str, Source]:
    """One task, or a list or dict of them. Those without a name are numbered from `first`."""
    if isinstance(given, Mapping) and (key := next((key for key in _IMAGE_KEYS if key in given), None)):
        given, labels = given[key], given.get("label") if labels is None else labels
    if labels is not None:
        return {f"t{first}": _labelled(given, labels, f"t{first}")}
    if not isinstance(given, Mapping):
        is_several = isinstance(given, list | tuple) and given and not (_is_example(given[0]) or _is_columns(given))
        given = {f"t{first + at}": task for at, task in enumerate(given if is_several else [given])}
    if not given:
        raise ConconError("The data has no tasks. Give one or more.")
    return {as_unicode(str(name)): _task(task, as_unicode(str(name))) for name, task in given.items()}


def _task(given: Any, name: str) -> Source:
    if _is_path(given):
        tasks = open_tasks(Path(fsdecode(given)))
        if len(tasks) > 1:
            raise ConconError(f"{given} holds {len(tasks)} tasks. Give it by itself, rather than in a list.")
        return replace(tasks[0], name=name)
    return _labelled(given[0], given[1], name) if _is_columns(given) else _labelled(given, None, name)


def _labelled(images: Any, given_labels: Any, name: str) -> Source:
    examples = held_images(images, name)
    labels = examples.labels if given_labels is None else _as_labels(given_labels, len(examples.files), name)
    if labels is None:
        raise ConconError(f"The images of {name} have no labels. Give labels=, or each task as (images, labels).")
    return replace(examples, labels=labels, name=name)


def _as_labels(given: Any, images: int, name: str) -> list[Label]:
    if _is_path(given):
        raise ConconError(f"The labels of {name} are the path {given}. For images in memory, give a list of labels.")
    listed = given.tolist() if is_array(given) else given
    if isinstance(listed, list | tuple):
        listed = [label.item() if is_array(label) and _is_label(label) else label for label in listed]
    labels = read_labels(listed)
    if len(labels) != images:
        raise ConconError(f"{name} has {images:,} images and {len(labels):,} labels. Give one label an image.")
    return labels


def _indexable(given: Any, name: str) -> Sequence[Any]:
    if hasattr(given, "dataset") and hasattr(given, "batch_size"):
        raise ConconError(f"{name} is {kind_of(given)}, which makes batches. Give its .dataset.")
    if is_array(given) and (given.ndim == 0 or given.ndim > _MOST_AXES):
        raise ConconError(f"{name} has the shape {tuple(given.shape)}. Give one image, or a stack of them.")
    if isinstance(given, Mapping | set | frozenset | bytes | str) or hasattr(given, "columns"):
        raise ConconError(f"{name} is {kind_of(given)}. {_KINDS_OF_IMAGES}")
    is_stream = any(kind.__name__ == "IterableDataset" for kind in type(given).__mro__)
    if hasattr(given, "__len__") and hasattr(given, "__getitem__") and not is_stream and not hasattr(given, "iloc"):
        return given
    if isinstance(given, Iterable):
        return list(given)
    raise ConconError(f"{name} is {kind_of(given)}. {_KINDS_OF_IMAGES}")


def _image_and_label(item: Any, name: str) -> tuple[Any, Any]:
    image, label = item, None
    if isinstance(item, Mapping):
        image, label = next((item[key] for key in _IMAGE_KEYS if key in item), item), item.get("label")
    elif isinstance(item, list | tuple) and item and (len(item) == 1 or not _is_image(item[1])):
        image, label = item[0], item[1] if len(item) > 1 and _is_label(item[1]) else None
    if not (_is_image(image) or _is_path(image)):
        what = f"an array of the shape {tuple(image.shape)}" if is_array(image) else kind_of(item)
        several = " Give several tasks as [(images, labels), ...]." * isinstance(item, list)
        raise ConconError(
            f"{name} is {what}, which is no image. Give a PIL image, an array, a tensor or a path.{several}"
        )
    return image, label


def _fetch(items: Sequence[Any], at: int, lock: Lock, name: str) -> Image.Image:
    with lock:  # neither data sets nor Pillow's unread files are safe in threads
        image, _ = _image_and_label(items[at], name)
        try:
            return image_from(image, name) if is_array(image) else image.copy()
        except ConconError:
            raise
        except (OSError, ValueError, AttributeError, AssertionError) as error:
            raise ConconError(f"Cannot read {name}: its file is closed or damaged. Open it again.") from error


def _file(path: Any) -> Entry:
    entry = open_entry(Path(fsdecode(path)))
    if entry.is_folder:
        raise ConconError(f"{entry} is a folder, in a list of images. Give it by itself, or list its files.")
    return entry


def _ids(files: Sequence[Entry]) -> list[str]:
    """Files' names without the ending, or where two are alike, their positions in the list."""
    names = [as_unicode(file.path.stem) for file in files]
    return names if len(set(names)) == len(names) else [f"image_{at}" for at in range(len(files))]


def _is_path(given: Any) -> bool:
    return isinstance(given, str | PathLike)


def _is_image(given: Any) -> bool:
    return isinstance(given, Image.Image) or (is_array(given) and is_one_image(given))


def _is_image_file(given: Any) -> bool:
    return _is_path(given) and fsdecode(given).lower().endswith(SUFFIXES)


def _is_label(given: Any) -> bool:
    if is_array(given):
        return all(length == 1 for length in given.shape)
    return isinstance(given, str | int | float) and not _is_image_file(given)


def _is_example(item: Any) -> bool:
    """An image, alone or with its label."""
    if isinstance(item, list | tuple):
        return len(item) > 1 and _is_example(item[0]) and _is_label(item[1])
    return _is_image(item) or _is_image_file(item) or isinstance(item, Mapping)


def _is_columns(given: Any) -> bool:
    """(images, labels)."""
    if not isinstance(given, list | tuple) or len(given) != 2 or _is_example(given[0]) or _is_path(given[0]):
        return False
    labels = given[1]
    if is_array(labels):
        return labels.ndim in (1, 2)
    return isinstance(labels, range) or (isinstance(labels, list | tuple) and all(map(_is_label, labels)))


def is_array(given: Any) -> bool:
    return hasattr(given, "ndim") and hasattr(given, "shape") and hasattr(given, "dtype")


def is_one_image(array: Any) -> bool:
    is_numeric = array.dtype != object
    return is_numeric and (array.ndim == 2 or (array.ndim == 3 and bool({*array.shape[::2]} & {*CHANNELS})))
