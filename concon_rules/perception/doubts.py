"""Why images were not read well: the fault may be theirs, or the training's."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from concon_rules.scenes.percepts import Mismatch, Percept, Quality, mismatch_counts, mismatches_of
from concon_rules.support.errors import some_of, warn
from concon_rules.support.text import counted

_WELL_TRAINED = 0.8  # of the objects in some training task were recognised with confidence
_FEW_IMAGES = 100
_USUAL_SHARE, _USUAL_TIMES = 0.05, 3  # of the first task's images had a mismatch, and a folder has at most so many more
_FILES_NAMED = 10

_AS_IN_TRAINING = "Give images made and cropped as the training images were."
_SYMPTOMS_AND_REMEDIES = {
    Mismatch.BLANK: ("blank", "Replace or remove such files."),
    Mismatch.PADDED: ("padded with bars, which makes objects seem smaller", "Crop the bars off."),
    Mismatch.GRAYSCALE: ("grayscale, so no colour can be read", "Give the images in colour."),
    Mismatch.FLAT: ("drawn in flat shapes, where the run learned solids", "Fit a new run on such images."),
    Mismatch.BACKGROUND: ("on another background, or in another light", _AS_IN_TRAINING),
    Mismatch.EMPTY: ("without any object that the run knows", _AS_IN_TRAINING),
    Mismatch.UNREADABLE: ("unreadable: most of what the networks find is a guess", _AS_IN_TRAINING),
    Mismatch.SWAPPED: ("coloured as if red and blue were swapped", "Convert from BGR, which OpenCV uses, to RGB."),
    Mismatch.SQUASHED: ("probably squashed or stretched", "Keep the proportions that the training images had."),
    Mismatch.ZOOMED: ("probably zoomed, cropped or padded: the objects have other sizes", _AS_IN_TRAINING),
    Mismatch.COLOURS: ("in colours that the run has not learned", "Teach it them with `concon-rules update`."),
}
_FOUND_IN_PIXELS = {Mismatch.BLANK, Mismatch.PADDED, Mismatch.GRAYSCALE, Mismatch.FLAT, Mismatch.BACKGROUND}


def with_mismatches(percepts: Sequence[Percept], trained_on: Sequence[Quality]) -> list[Percept]:
    """One folder's percepts, marked where they are unlike the world. `trained_on` is how the tasks so far were read.

    The first task defines the world. What was common there, such as empty scenes, is part of it.
    """
    inspections = [percept.inspection for percept in percepts]
    excused = set() if _has_learned(trained_on) else set(Mismatch) - _FOUND_IN_PIXELS
    for cause, count in mismatch_counts(inspections).items():
        usual = trained_on[0].mismatches.get(cause, 0) / trained_on[0].images if trained_on else 0
        if cause is not Mismatch.BLANK and usual >= max(_USUAL_SHARE, count / len(percepts) / _USUAL_TIMES):
            excused.add(cause)
    found = zip(percepts, mismatches_of(inspections, excused), strict=True)
    return [replace(percept, mismatch=cause) if cause else percept for percept, cause in found]


def warn_of_mismatches(images: Sequence[object], percepts: Sequence[Percept]) -> None:
    """`images` name the percepts."""
    for cause, (symptom, remedy) in _SYMPTOMS_AND_REMEDIES.items():
        if files := [file for file, percept in zip(images, percepts, strict=True) if percept.mismatch is cause]:
            share = f"{len(files):,} of {counted(len(percepts), 'image')} {'is' if len(files) == 1 else 'are'}"
            share = "it is" if len(percepts) == 1 else share
            warn(f"Distrust the result for {some_of(files, _FILES_NAMED)}: {share} {symptom}. {remedy}")


def prevailing_mismatch(percepts: Sequence[Percept]) -> str | None:
    """In words, where most of the images have one."""
    causes = Counter(percept.mismatch for percept in percepts if percept.mismatch)
    if causes.total() <= len(percepts) / 2:
        return None
    return f"most are unlike the training images: {causes.most_common(1)[0][0]}"


def _has_learned(trained_on: Sequence[Quality]) -> bool:
    return any(task.confident_share >= _WELL_TRAINED for task in trained_on)


def diagnosis(
    doubted: Quality, trained_on: Sequence[Quality], effort: float, origin: str | None = "preset"
) -> tuple[str, str]:
    """The likely cause and its remedy. `trained_on` is how the training tasks up to then were read.
    `origin` is that of the run's world, or None where it has the user's own perceiver.

    Training refuses a task without clear objects, so networks that doubt all their tasks are short of training.
    """
    if origin is None:
        return "your perceiver did not read the images well", "Check what its perceive returns for them."
    finds_objects_elsewhere = doubted.is_mostly_empty and any(not task.doubt for task in trained_on)
    was_surveyed = origin != "preset" and doubted in trained_on  # training found it to be of this world
    if was_surveyed or not (_has_learned(trained_on) or finds_objects_elsewhere):
        if effort < 1:
            return f"the networks were trained too briefly, at effort {effort:g}", "Fit again with a higher --effort."
        if (images := sum(task.images for task in trained_on)) < _FEW_IMAGES:
            cause = f"the networks had only {counted(images, 'image')} to learn from"
            return cause, "Fit again with more images, or a higher --effort."
    if origin == "preset":
        return "the images do not look like CLEVR to this run", "Give whole, unstretched colour renders."
    return "the images do not look like this run's world", "Give images made and cropped as its training images were."
