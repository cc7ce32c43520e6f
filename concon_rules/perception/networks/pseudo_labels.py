"""Self-training: the networks' own reading adds to the teacher's labels, and takes back its mistakes."""

from dataclasses import replace

import torch
from torch import Tensor

from concon_rules.perception.networks.inference import Detections
from concon_rules.perception.teacher.labels import MATERIAL, UNKNOWN, Labels, TrainingSet, by_image, floor_gap
from concon_rules.perception.world.shapes import DIRECTIONS

_SAME_OBJECT = 0.7  # radii between the centres
_ANOTHER_PLACE = 0.7  # in sums of half-extents
_SURE_OF_OBJECT, _SURE_OF_ATTRIBUTE = 0.8, 0.9


def same_objects(labels: Labels, seen: Detections) -> tuple[Tensor, Tensor]:
    """The rows of each label and detection that lie in one place."""
    label, detection = (labels.image[:, None] == seen.image).nonzero(as_tuple=True)
    circle = labels.circle[label]
    is_near = (circle[:, :2] - seen.circle[detection, :2]).norm(dim=1) < _SAME_OBJECT * circle[:, 2]
    return label[is_near], detection[is_near]


def self_labelled(data: TrainingSet, seen: Detections) -> tuple[Labels, Labels]:
    """The objects to train on, and those that may or may not be there. Anything else is background.

    The confident detections that geometry passed over are the real gray, touching and half-hidden objects.
    """
    taught = data.labels
    guesses, confidence = seen.attributes()
    # A material that geometry did not find in this task is more likely a mistake than a discovery.
    confidence[:, MATERIAL] *= torch.isin(guesses[:, MATERIAL], taught.attributes[:, MATERIAL])
    attributes = torch.where(confidence > _SURE_OF_ATTRIBUTE, guesses, UNKNOWN)
    found = Labels(seen.image, seen.circle, attributes, torch.zeros(len(seen), len(DIRECTIONS)))
    gaps = floor_gap(seen.circle[:, None], by_image(taught, len(data.images))[seen.image], data.world.camera)
    is_new = (gaps > _ANOTHER_PLACE).all(1)
    is_sure, is_absent = seen.presence > _SURE_OF_OBJECT, seen.presence < 1 - _SURE_OF_OBJECT
    kept = _without_refuted_materials(taught, seen, attributes[:, MATERIAL])
    return kept + found[is_new & is_sure], found[is_new & ~is_sure & ~is_absent]


def _without_refuted_materials(taught: Labels, seen: Detections, materials: Tensor) -> Labels:
    """The teacher errs only in the material. Short training sees through such an error, and long training learns it."""
    label, detection = same_objects(taught, seen)
    is_refuted = (materials[detection] != UNKNOWN) & (materials[detection] != taught.attributes[label, MATERIAL])
    attributes = taught.attributes.clone()
    attributes[label[is_refuted], MATERIAL] = UNKNOWN
    return replace(taught, attributes=attributes)
