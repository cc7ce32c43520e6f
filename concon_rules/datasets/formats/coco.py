"""COCO JSON."""

from typing import Any

from concon_rules.datasets.entries import Entry
from concon_rules.datasets.formats.listing import Listing, scene_names
from concon_rules.scenes.tables import TableScene
from concon_rules.scenes.vocabulary import as_number
from concon_rules.support.errors import ConconError


def read_coco(content: Any, file: Entry) -> Listing | None:
    """An object has its category's name, its own `attributes` if any, and the centre and area of its box."""
    if isinstance(content, list) and content and isinstance(content[0], dict) and "image_id" in content[0]:
        raise ConconError(
            f"{file} is a list of COCO detections, without their images and categories. "
            "Give a COCO file that has images, categories and these as its annotations."
        )
    if not (isinstance(content, dict) and "images" in content):
        return None
    images, categories = content["images"], {category["id"]: category["name"] for category in content["categories"]}
    file_names = [str(image.get("file_name", image["id"])) for image in images]
    names = scene_names(file_names, file)
    scenes = {
        image["id"]: TableScene(
            name, content={"objects": [], "width": image.get("width"), "height": image.get("height")}
        )
        for name, image in zip(names, images, strict=True)
    }
    if len(scenes) < len(images):
        raise ConconError(f"{file} gives one id to several images. Export it again.")
    for annotation in content["annotations"]:
        for key, known in (("image_id", scenes), ("category_id", categories)):
            if annotation[key] not in known:
                raise ConconError(
                    f"{file} has an annotation with the unknown {key} {annotation[key]!r}. Export it again."
                )
        thing = {**(annotation.get("attributes") or {}), "category": categories[annotation["category_id"]]}
        if annotation.get("bbox"):
            left, top, width, height = map(float, annotation["bbox"][:4])
            thing["pixel_coords"] = [left + width / 2, top + height / 2]
            if (area := _share_of_image(width * height, scenes[annotation["image_id"]].content)) is not None:
                thing.setdefault("area", area)
        scenes[annotation["image_id"]].content["objects"].append(thing)
    derived = () if any("area" in (each.get("attributes") or ()) for each in content["annotations"]) else ("area",)
    image_ids = {str(number): scene.name for number, scene in scenes.items()}
    return Listing(list(scenes.values()), dict(zip(file_names, names, strict=True)), image_ids, derived=derived)


def _share_of_image(area: float, image: dict[str, Any]) -> float | None:
    """To three digits, which is as well as a box is drawn. None where the image's size is not given."""
    whole = as_number(str(image["width"])) * as_number(str(image["height"]))
    return float(f"{area / whole:.3g}") if whole > 0 else None
