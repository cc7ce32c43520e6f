"""The names of splits and the order of tasks."""

import re
from collections.abc import Iterable
from functools import lru_cache

from concon_rules.support.text import natural_key

SPLITS = ("train", "val", "test")
_WORDS = {
    "train": "train|training|trainval",
    "test": "test|testing|holdout|test[_-]dev",
    "val": "val|valid|validation|validate|dev|eval|evaluation",
}
# As in train2017, Training Set, seg_test and instances_val2017.
_AFTER = r"([ _-]?(set|data|dataset|split|images?|imgs?))?([ _-]?[0-9]+)?"
_NAMES = {split: re.compile(rf"(.*[ _-])?({words}){_AFTER}", re.IGNORECASE) for split, words in _WORDS.items()}


@lru_cache(maxsize=1024)
def split_named(name: str) -> str | None:
    """Train, val or test, under any of their usual names."""
    return next((split for split, pattern in _NAMES.items() if pattern.fullmatch(name)), None)


def task_order(names: Iterable[str]) -> list[str]:
    """Numbered tasks, such as 2 and 10 or t2 and t10, go by their numbers. Others go by their first rows."""
    distinct = list(dict.fromkeys(names))
    stems = {re.sub(r"[0-9]+", "#", name) for name in distinct}
    return sorted(distinct, key=natural_key) if len(stems) == 1 else distinct
