"""COCO JSON: annotations, or a detector's results."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from concon_rules.datasets.entries import Entry, open_entry
from concon_rules.datasets.formats.boxes import Box, add_object, image_scene, named_images
from concon_rules.datasets.formats.listing import Categories, Listing, Reading
from concon_rules.scenes.scores import score_of
from concon_rules.scenes.tables import TableScene
from concon_rules.scenes.vocabulary import as_text
from concon_rules.support.errors import ConconError, some_of, warn
from concon_rules.support.files import parse_json
from concon_rules.support.progress import track

CROWD = 5  # objects: the most that rules count by default
_MOST_FILES = 20  # in a folder. More are a file a scene
_MARGIN, _MOST_OUTSIDE = 0.1, 0.1  # as shares of an image's side, and of the boxes
_NO_GROUP = ("", "none", "null", "n/a", "na")


def coco_files(folder: Entry, key: bytes = b'"annotations"') -> list[Entry]:
    files = folder.files(".json")
    contents = ((file, file.read()) for file in files if len(files) <= _MOST_FILES)
    return [file for file, content in contents if b'"images"' in content and key in content]


def read_coco(content: Any, file: Entry, reading: Reading) -> Listing | None:
    if isinstance(content, list) and content and {"image_id", "category_id"} <= set(content[0]):
        return _read_results(content, file, reading)
    if not (isinstance(content, dict) and "images" in content):
        return None
    return _listing(content["images"], _categories(content["categories"], reading), content["annotations"], file)


def _read_results(results: list[dict[str, Any]], file: Entry, reading: Reading) -> Listing:
    """They name neither images nor categories. A COCO file beside them does, or else the run's own may have."""
    images, numbers = (dict.fromkeys(_id(result[key]) for result in results) for key in ("image_id", "category_id"))
    fitting = {}
    beside = coco_files(open_entry(file.path.parent), b'"categories"')
    for other in (other for other in beside if not reading.was_learned(other.path)):  # new images reuse its ids
        content = parse_json(other.read(), other, "Mend it, or move it away.")
        if isinstance(content, dict) and "categories" in content:
            categories = _categories(content["categories"], reading)
            if numbers.keys() <= categories.keys() and images.keys() <= {_id(each["id"]) for each in content["images"]}:
                fitting[other] = content["images"], categories
    if fitting and all(each == next(iter(fitting.values())) for each in fitting.values()):
        other, (listed, categories) = fitting.popitem()
        warn(f"{file} names no images or categories, so those of {other.name} were taken.")
        return _listing(listed, categories, results, file)
    if fitting:
        raise ConconError(f"{file} may have the images of {some_of(list(fitting), separator=' or ')}. Keep one there.")
    if not reading.categories and not reading.vocabulary:
        warn(f"{file} names no categories, so their ids are the words. For names, put the annotations' file beside it.")
    if reading.categories and (unknown := [number for number in numbers if number not in reading.categories]):
        raise ConconError(
            f"{file} has the category_id {some_of(unknown)}, and the run learned {some_of(list(reading.categories))}. "
            "Number them as in training, or put a COCO file with their images and categories beside it."
        )
    categories = reading.categories or {number: {"category": number} for number in numbers}
    listing = _listing([{"id": number} for number in images], categories, results, file)
    return listing._replace(omits_empty=True, categories=reading.categories)


def _id(given: Any) -> str:
    return str(as_text(given))


def _categories(listed: Sequence[dict[str, Any]], reading: Reading) -> Categories:
    """A supercategory of one category, or of all, says nothing. Roboflow lists the latter as a category too."""
    groups = [(as_text(category.get("supercategory")) or "").lower() for category in listed]
    sizes, names = Counter(groups), [as_text(category["name"]) or _id(category["id"]) for category in listed]

    def says_something(group: str) -> bool:
        has_others = any(own != group and name.lower() != group for own, name in zip(groups, names, strict=True))
        return group not in _NO_GROUP and sizes[group] > 1 and has_others

    kept = {*filter(says_something, sizes), *reading.vocabulary.get("supercategory", ())}
    return {
        _id(category["id"]): {"category": name, **({"supercategory": group} if group in kept else {})}
        for category, name, group in zip(listed, names, groups, strict=True)
    }


def _listing(images: Sequence[dict], categories: Categories, annotations: Sequence[dict], file: Entry) -> Listing:
    scenes = {_id(image["id"]): _scene(image) for image in images}
    if len(scenes) < len(images):
        raise ConconError(f"{file} gives one id to several images. Export it again.")
    outside = 0
    for annotation in track(annotations, "reading boxes", len(annotations)):
        for key, known in (("image_id", scenes), ("category_id", categories)):
            if _id(annotation[key]) not in known:
                raise ConconError(
                    f"{file} has an annotation with the unknown {key} {annotation[key]!r}. Export it again."
                )
        scene, box = scenes[_id(annotation["image_id"])], _box(annotation.get("bbox"), file)
        words = {**_attributes(annotation, file), **categories[_id(annotation["category_id"])]}
        add_object(scene, words, box, CROWD if as_text(annotation.get("iscrowd")) in ("1", "true") else 1)
        outside += bool(box and _is_outside(box, scene))
    if outside > _MOST_OUTSIDE * len(annotations):
        raise ConconError(
            f"In {file}, {outside:,} of {len(annotations):,} boxes reach beyond their image. A bbox is "
            "[left, top, width, height], not two corners, and at the scale of the image's size. Convert them."
        )
    return named_images(list(scenes.values()), file)._replace(categories=categories)


def _scene(image: dict[str, Any]) -> TableScene:
    number = _id(image["id"])
    name = image.get("file_name") or image.get("coco_url") or number  # LVIS has only the address
    return image_scene(str(name), image.get("width"), image.get("height"), number)


def _box(given: Any, file: Entry) -> Box | None:
    if not given:
        return None
    try:
        box = Box(*map(float, given[:4] if isinstance(given, list) else ()))
    except (TypeError, ValueError, OverflowError):
        box = None
    if box is None or not math.isfinite(sum(box)):
        raise ConconError(f"{file} has the bbox {str(given)[:100]}. Give each as a list: [left, top, width, height].")
    return box


def _attributes(annotation: dict[str, Any], file: Entry) -> Mapping[str, Any]:
    """Tools write them as a dict, or as a list of names with values. A detector's score joins them."""
    given = annotation.get("attributes") or {}
    if not isinstance(given, dict):
        are_named = isinstance(given, list) and all(
            isinstance(a, dict) and {"name", "value"} <= a.keys() for a in given
        )
        given = {str(each["name"]): each["value"] for each in given} if are_named else {"attributes": [given]}
    if (score := annotation.get("score", annotation.get("confidence"))) is None:
        return given
    if math.isnan(score_of(score)):
        raise ConconError(f"{file} has the score {score!r}. Give each as a probability, from 0 to 1.")
    return given | {"score": score}


def _is_outside(box: Box, scene: TableScene) -> bool:
    width, height = (scene.content.get(side, math.inf) for side in ("width", "height"))
    return box.left + box.width > (1 + _MARGIN) * width or box.top + box.height > (1 + _MARGIN) * height
