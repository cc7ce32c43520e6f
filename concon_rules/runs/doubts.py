"""Why images were not read well: the fault may be theirs, or the training's."""

from collections.abc import Sequence

from concon_rules.scenes.percepts import Quality
from concon_rules.support.formatting import counted

_WELL_TRAINED = 0.8  # of the objects in some training task were recognised with confidence
_FEW_IMAGES = 100


def diagnosis(
    doubted: Quality, trained_on: Sequence[Quality], effort: float, origin: str | None = "preset"
) -> tuple[str, str]:
    """The likely cause and its remedy. `trained_on` is how the training tasks up to then were read.
    `origin` is that of the run's world, or None where it has the user's own perceiver.

    Training refuses a task without clear objects, so networks that doubt all their tasks are short of training.
    """
    if origin is None:
        return "your perceiver did not read the images well", "Check what its perceive returns for them."
    has_learned = any(task.confident_share >= _WELL_TRAINED for task in trained_on)
    finds_objects_elsewhere = doubted.is_mostly_empty and any(not task.doubt for task in trained_on)
    was_surveyed = origin != "preset" and doubted in trained_on  # training found it to be of this world
    if was_surveyed or not (has_learned or finds_objects_elsewhere):
        if effort < 1:
            return f"the networks were trained too briefly, at effort {effort:g}", "Fit again with a higher --effort."
        if (images := sum(task.images for task in trained_on)) < _FEW_IMAGES:
            cause = f"the networks had only {counted(images, 'image')} to learn from"
            return cause, "Fit again with more images, or a higher --effort."
    if origin == "preset":
        return "the images do not look like CLEVR to this run", "Give whole, unstretched colour renders."
    return "the images do not look like this run's world", "Give images made and cropped as its training images were."
