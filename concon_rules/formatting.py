"""Numbers and scenes as people read them."""

from collections.abc import Iterable, Mapping

from concon_rules.vocabulary import describe, read_scene


def percent(share: float | None) -> str:
    return "-" if share is None else f"{round(100 * share, 1) + 0.0:.1f}%"


def byte_size(count: float) -> str:
    return f"{count / 1e6:.1f} MB" if count >= 1e6 else f"{count / 1e3:.0f} kB"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def scene_in_words(objects: Iterable[Mapping[str, str]]) -> str:
    return describe(read_scene(objects))
