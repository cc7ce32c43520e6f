"""A detector's scores, which are the probabilities that its objects are there."""

import math
from collections.abc import Sequence
from typing import Any

from concon_rules.scenes.percepts import PRESENT
from concon_rules.scenes.vocabulary import as_number, as_text

SCORE_NAMES = ("score", "confidence", "conf")
SCORED_BY = "scored_by"  # in a scene, it names the key under which its objects have their probabilities
NEGLIGIBLE = 0.1  # detectors pad their output with such boxes, and by their number alone those would add up


def score_of(value: Any) -> float:
    """NaN for what is no probability. An object without a score is certain."""
    number = 1.0 if (text := as_text(value)) is None else as_number(text)
    return number if 0 <= number <= 1 else math.nan


def mark_scores(scenes: Sequence[dict[str, Any]], floor: float, names: Sequence[str] = SCORE_NAMES) -> str | None:
    """Find the key under which the objects of some scenes have probabilities, and name it in each scene.

    Objects under the floor are removed. The others are to count, so under a low floor their odds are raised alike.
    """
    things = [thing for scene in scenes for thing in scene["objects"]]
    keys = sorted({key for thing in things for key in thing if str(key).lower() in names})
    key = next((key for key in keys if _are_scores([score_of(thing.get(key)) for thing in things])), None)
    for scene in scenes if key else ():
        scored = ((thing, score_of(thing.get(key))) for thing in scene["objects"])
        scene["objects"] = [thing | {key: above_floor(floor, score)} for thing, score in scored if score >= floor]
        scene[SCORED_BY] = key
    return key


def with_scores_marked(scenes: list[Any]) -> list[Any]:
    """Lists of dicts, as a table's rows are read: a `score` beside a place is a detector's."""
    things = (thing for scene in scenes if isinstance(scene, list) for thing in scene)
    first = next(things, None)
    if not (isinstance(first, dict) and "score" in first and first.keys() & {"x", "pixel_coords"}):
        return scenes
    if not all(isinstance(scene, list) and all(isinstance(thing, dict) for thing in scene) for scene in scenes):
        return scenes
    marked = [{"objects": scene} for scene in scenes]
    return marked if mark_scores(marked, 0, ["score"]) else scenes


def _are_scores(numbers: Sequence[float]) -> bool:
    """Only zeros and ones are a flag."""
    return not any(map(math.isnan, numbers)) and any(number % 1 for number in numbers)


def even_at(threshold: float, score: float) -> float:
    """The score with its odds multiplied, so that they are even at the threshold."""
    odds = (1 - threshold) / threshold
    return odds * score / (odds * score + 1 - score)


def above_floor(floor: float, score: float) -> float:
    """The probability of an object that is to count."""
    return max(even_at(min(floor, PRESENT), score), math.nextafter(PRESENT, 1)) if floor else score
