"""What COCO, Pascal VOC and YOLO share: named images, each with boxes."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from concon_rules.datasets.entries import Entry
from concon_rules.datasets.formats.listing import Listing, scene_names
from concon_rules.scenes.places import are_fractions, rounded_area
from concon_rules.scenes.scene import Bounds
from concon_rules.scenes.tables import TableScene
from concon_rules.scenes.vocabulary import as_number

DERIVED = ("area", "supercategory")


class Box(NamedTuple):
    left: float
    top: float
    width: float
    height: float

    @classmethod
    def around(cls, xs: Sequence[float], ys: Sequence[float]) -> "Box":
        return cls(min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys))

    def scaled(self, across: float, down: float) -> "Box":
        return Box(self.left * across, self.top * down, self.width * across, self.height * down)


def image_scene(file_name: str, width: Any, height: Any, image_id: str | None = None) -> TableScene:
    """Without objects or a name as yet. Tools write 0 for a size that they did not find."""
    size = {"width": as_number(str(width)), "height": as_number(str(height))}
    content = {"objects": [], **(size if all(side > 0 for side in size.values()) else {})}
    return TableScene("", content=content, file_name=file_name, image_id=image_id)


def add_object(scene: TableScene, words: Mapping[str, Any], box: Box | None, count: int = 1) -> None:
    """Its place is the box's centre, and its area the box's share of the image.

    The members of a crowd stand side by side in it.
    """
    words, width, height = dict(words), scene.content.get("width", 0), scene.content.get("height", 0)
    if box and width:
        box = box.scaled(width, height) if are_fractions(box, Bounds.of_size(width, height)) else box
        words.setdefault("area", rounded_area(box.width * box.height / (width * height)))
    for at in range(count):
        place = box and [box.left + box.width * (at + 0.5) / count, box.top + box.height / 2]
        scene.content["objects"].append({**words, **({"pixel_coords": place} if place else {})})


def named_images(scenes: list[TableScene], source: Entry) -> Listing:
    for scene, name in zip(scenes, scene_names([scene.file_name or "" for scene in scenes], source), strict=True):
        scene.name = name
    return Listing(scenes, are_annotations=True, derived=DERIVED)
