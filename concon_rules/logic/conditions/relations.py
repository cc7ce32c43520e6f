"""How one object of a pair can stand to the other: by their places, or by the values of an attribute."""

import math
import re
from typing import TYPE_CHECKING, Literal, NamedTuple, get_args

import numpy as np

from concon_rules.logic.bitsets import MISSING
from concon_rules.logic.english.spelling import listed, quoted
from concon_rules.logic.english.tokens import SIGNS, Tokens
from concon_rules.logic.language import NUMBER_COST, RELATION_COST
from concon_rules.logic.patterns import Pattern, term_for
from concon_rules.scenes.scene import Bounds, Thing
from concon_rules.support.errors import ConconError

if TYPE_CHECKING:
    from concon_rules.logic.bitsets import SceneBits

Name = Literal["left of", "right of", "above", "below", "near", "same", "other"]
NEAR_PERCENT = 20  # of the image's longer side, between two objects' centres
SHARING = ("with the same", "of the same", "of one")

# The axis, and the sign of the step from the first object to the second.
_DIRECTIONS = {"left of": (0, 1), "right of": (0, -1), "above": (1, 1), "below": (1, -1)}
_CONVERSES: dict[Name, Name] = {"left of": "right of", "right of": "left of", "above": "below", "below": "above"}
_ORDER = get_args(Name)
_PLACES: dict[str, Name] = {
    **dict.fromkeys(("left of", "to the left of", "on the left of"), "left of"),
    **dict.fromkeys(("right of", "to the right of", "on the right of"), "right of"),
    **dict.fromkeys(("above", "behind"), "above"),  # CLEVR's camera looks down, so what is behind is higher
    **dict.fromkeys(("below", "in front of"), "below"),
    **dict.fromkeys(("near", "close to"), "near"),
}
_COMPARISONS: dict[str, Name] = {
    **dict.fromkeys(SHARING, "same"),
    **{f"{joint} {words}": "other" for joint in ("with", "of") for words in ("another", "a different")},
}
_INFIXES = {"same": ("with the same", "as"), "other": ("with another", "than")}


class Relation(NamedTuple):
    name: Name
    attribute: str = ""  # whose value is the same, or another
    percent: int = 0  # how near

    @property
    def converse(self) -> "Relation":
        return Relation(_CONVERSES[self.name]) if self.name in _CONVERSES else self

    @property
    def order(self) -> tuple[int, str]:
        return _ORDER.index(self.name), self.attribute

    @property
    def length(self) -> float:
        return RELATION_COST + NUMBER_COST * (self.percent not in (0, NEAR_PERCENT))

    def holds(self, one: Thing, other: Thing, bounds: Bounds) -> bool:
        if self.attribute:
            values = one.words.get(self.attribute), other.words.get(self.attribute)
            return None not in values and (values[0] == values[1]) == (self.name == "same")
        if not one.place or not other.place:
            return False
        steps = other.place[0] - one.place[0], other.place[1] - one.place[1]
        if self.name == "near":
            return math.sqrt(steps[0] * steps[0] + steps[1] * steps[1]) <= self.percent * bounds.side / 100
        axis, sign = _DIRECTIONS[self.name]
        return sign * steps[axis] > 0

    def table(self, scenes: "SceneBits", at: int) -> np.ndarray:
        """(objects, scenes): whether each scene's object `at` stands in it to each object."""
        if self.attribute:
            codes = scenes.codes(self.attribute)
            return ((codes == codes[at]) == (self.name == "same")) & (codes != MISSING) & (codes[at] != MISSING)
        steps = scenes.places - scenes.places[:, at, None]
        if self.name == "near":
            return (
                np.sqrt(steps[0] * steps[0] + steps[1] * steps[1]) + scenes.margin <= self.percent * scenes.sides / 100
            )
        axis, sign = _DIRECTIONS[self.name]
        return sign * steps[axis] > scenes.margin

    def follows_from(self, other: "Relation") -> bool:
        return self == other or (self.name == other.name == "near" and other.percent <= self.percent)

    def is_given_by(self, first: Pattern, second: Pattern) -> bool:
        """Whether any two objects that match stand in it."""
        one, other = term_for(self.attribute, first), term_for(self.attribute, second)
        if one is None or other is None:
            return False
        return one == other and len(one.listed) == 1 if self.name == "same" else one.meet(other) is None

    def in_words(self) -> str:
        """As it stands between its two objects."""
        if self.attribute:
            return _compared(self.name, [self])
        return f"within {self.percent}% of" if self.name == "near" and self.percent != NEAR_PERCENT else self.name


LEFT_OF, ABOVE = Relation("left of"), Relation("above")


def relations_in_words(relations: tuple[Relation, ...]) -> tuple[str, str]:
    """What stands between the two objects, and what follows the second."""
    places = [relation.in_words() for relation in relations if not relation.attribute]
    groups = {name: own for name in _INFIXES if (own := [r for r in relations if r.name == name])}
    if not places:
        return " and ".join(_compared(name, own) for name, own in groups.items()), ""
    after = [f"of {_INFIXES[name][0].removeprefix('with ')} {_attributes(own)}" for name, own in groups.items()]
    return " and ".join(places), " and ".join(after)


def _compared(name: str, relations: list[Relation]) -> str:
    return f" {_attributes(relations)} ".join(_INFIXES[name])


def _attributes(relations: list[Relation]) -> str:
    return listed([quoted(relation.attribute) for relation in relations], "and")


def read_relations(tokens: Tokens, between: bool) -> list[Relation]:
    """Those between the two objects, or else those that follow the second. "And" joins several."""

    def first(tokens: Tokens) -> list[Relation] | None:
        return tokens.attempt(lambda ahead: _read_comparison(ahead, between)) or (
            _read_place(tokens) if between else None
        )

    def further(tokens: Tokens) -> list[Relation] | None:
        if tokens.pop() != "and":
            return None
        # The preposition need not be repeated: "of another color and the same shape".
        ahead = tokens.copy()
        name = None if between else _COMPARISONS.get(f"of {ahead.take('the same', 'another', 'a different')}")
        if name and ahead.starts_attribute() and tokens.take("the same", "another", "a different"):
            return [Relation(name, attribute) for attribute in read_attributes(tokens)]
        return first(tokens)

    relations = tokens.attempt(first) or []
    while relations and (more := tokens.attempt(further)):
        relations += more
    return relations


def _read_place(tokens: Tokens) -> list[Relation] | None:
    if name := _PLACES.get(tokens.take(*_PLACES)):
        return [Relation(name, percent=NEAR_PERCENT * (name == "near"))]
    if not tokens.take("within"):
        return None
    percent = re.fullmatch(r"([1-9][0-9]?|100)%", tokens.pop())
    if not percent or not tokens.take("of"):
        raise ConconError("'within' needs a share of the image's longer side, as in 'within 30% of a cube'.")
    return [Relation("near", percent=int(percent[1]))]


def _read_comparison(tokens: Tokens, between: bool) -> list[Relation] | None:
    if not (name := _COMPARISONS.get(tokens.take(*_COMPARISONS))):
        return None
    attributes = read_attributes(tokens)
    # Without "as", this is the end of "a cube and a sphere of the same colour".
    return None if between and not tokens.take("as", "than", "from") else [Relation(name, own) for own in attributes]


def read_attributes(tokens: Tokens) -> list[str]:
    """As in "size, shape and color"."""
    attributes = [tokens.attribute()]
    while tokens.written() in (",", "and") and tokens.starts_attribute(1) and tokens.peek(2) not in SIGNS:
        tokens.pop()
        attributes.append(tokens.attribute())
    return attributes
