"""Put what the networks detected into a world's words."""

from concon_rules.perception.clustering import enough
from concon_rules.perception.inference import Detections
from concon_rules.perception.inspection import inspect
from concon_rules.perception.pictures import Pictures
from concon_rules.perception.world import World
from concon_rules.scenes.clevr import MATERIALS
from concon_rules.scenes.percepts import Detection, Percept
from concon_rules.scenes.scene import Bounds, Thing

_SURE = 0.8
_MOST_OVERHANG = 0.5  # radii by which an object's centre may lie outside the image


def percepts_of(seen: Detections, pictures: Pictures, world: World) -> list[Percept]:
    """In each image's own pixels, and without the attributes that have never varied."""
    outputs = world.words | {"material": MATERIALS, "shape": world.possible_shapes}
    columns = {
        name: getattr(seen, name)[:, [outputs[name].index(value) for value in values]].tolist()
        for name, values in world.vocabulary.items()
    }
    detections: list[list[Detection]] = [[] for _ in pictures.frames]
    rows = zip(seen.image.tolist(), seen.circle.numpy(), seen.presence.tolist(), strict=True)
    for at, (image, circle, presence) in enumerate(rows):
        frame = pictures.frames[image]
        if frame.overhang(circle[:2]) < _MOST_OVERHANG * circle[2]:
            x, y, radius = frame.to_image(circle).tolist()
            beliefs = {name: dict(zip(world.vocabulary[name], own[at], strict=True)) for name, own in columns.items()}
            words = {name: max(belief, key=belief.__getitem__) for name, belief in beliefs.items()}
            detections[image].append(Detection(Thing(words, (round(x, 1), round(y, 1))), radius, presence, beliefs))
    bounds = [Bounds.of_size(frame.width, frame.height) for frame in pictures.frames]
    return list(map(Percept, map(tuple, detections), bounds, inspect(pictures, seen, world)))


def shows_gray(seen: Detections) -> bool:
    """Whether enough objects surely have the last colour, which `with_gray` added."""
    is_there = seen.presence > _SURE
    return int((is_there & (seen.color[:, -1] > _SURE)).sum()) >= enough(int(is_there.sum()))
