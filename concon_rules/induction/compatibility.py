"""New scenes against what was learned. A rule would fail in silence of words or places that are written otherwise.

What affects the scenes as a whole is refused. What affects only some is returned, as a mark for each.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher, get_close_matches
from functools import cached_property

import numpy as np

from concon_rules.induction.classifier import Classifier
from concon_rules.logic.formulas import conditions_of
from concon_rules.logic.rule import Rule, require_places
from concon_rules.logic.terms import Known, Range, Term, Word
from concon_rules.scenes.inference import FEW_NUMBERS
from concon_rules.scenes.labels import Label
from concon_rules.scenes.places import misplaced
from concon_rules.scenes.scene import Scene
from concon_rules.scenes.vocabulary import as_number
from concon_rules.support.errors import ConconError, choices, some_of, warn
from concon_rules.support.text import counted

Marks = dict[int, str]  # by a scene's position, why its prediction may be wrong

_FEWEST = 5  # objects that show a fault of the whole. Fewer may be odd by chance
_SIGNIFICANCE = 1e-3
_NEARLY_THE_SAME = 0.8  # difflib's ratio: one letter of five is wrong
_BEYOND = 0.5  # of the training numbers' range: how far outside it a number is still like them
_OTHER_UNITS = 5  # times the usual number
_MOST_SLIPS = 2  # letters
_FAR_FEWER = 0.25  # of the errors


def require_columns(rules: Iterable[Rule], header: Sequence[str], source: str) -> None:
    needed, known = {term.attribute for term in _terms(rules)}, {name.strip().lower() for name in header}
    if lacking := sorted(name for name in needed if name.lower() not in known):
        raise ConconError(
            f"{source} has no column {some_of(lacking)}, which a rule needs. {choices(lacking[0], header)}"
        )


def check_scenes(classifier: Classifier, scenes: Sequence[Scene], source: str) -> Marks:
    """Of scenes that are to be predicted."""
    rules, words = classifier.rules.values(), _Words(classifier, scenes, source)
    for rule in rules:
        require_places(rule, scenes)
    marks = words.marks()
    for attribute, word, strangers in words.displaced():
        if len(words.counts(attribute)) > 1:  # one value throughout is another site or year, not another spelling
            raise words.renaming(attribute, word, strangers, "If they are new, learn some with update first.")
        marks |= words.marked({(attribute, strangers[0]): f"training had no {attribute} {strangers[0]!r}"})
    conditions = conditions_of(tuple(clause for rule in rules for clause in rule.short_form.clauses))
    if any(condition.needs_image_size for condition in conditions):
        marks |= dict.fromkeys(misplaced(scenes, words.vocabulary, source), "its places do not fit its image")
    return marks


def check_task(classifier: Classifier, scenes: Sequence[Scene], source: str, labels: Sequence[Label] = ()) -> Marks:
    """Of scenes that are to be learned. A task may lack a word and bring others, so only `labels` show a renaming."""
    words = _Words(classifier, scenes, source)
    marks = words.marks(is_task=True)
    for attribute, word, strangers in words.displaced() if labels else ():
        errors = _errors(classifier, scenes, labels)
        for stranger in strangers[:_FEWEST] if errors >= _FEWEST else ():
            if _errors(classifier, _renamed(scenes, attribute, stranger, word), labels) < _FAR_FEWER * errors:
                raise words.renaming(attribute, word, [stranger], "If they differ, fit all the tasks from one file.")
    return marks


def warn_of_marks(marks: Marks, names: Sequence[object], source: str, consequence: str) -> None:
    if marks:
        causes = some_of([cause for cause, _ in Counter(marks.values()).most_common()], most=3, separator="; ")
        which = some_of([names[at] for at in sorted(marks)])
        examples = counted(len(marks), "example")
        warn(f"{source} is unlike the training data in {examples} ({which}): {causes}. {consequence}")


def _terms(rules: Iterable[Rule]) -> list[Term]:
    conditions = (condition for rule in rules for condition in conditions_of(rule.short_form.clauses))
    return [term for condition in conditions for term in condition.terms]


def _errors(classifier: Classifier, scenes: Sequence[Scene], labels: Sequence[Label]) -> int:
    guesses = (classifier.classes[at] for at in classifier.of_scenes(scenes).argmax(axis=1))
    return sum(str(guess) != str(label) for guess, label in zip(guesses, labels, strict=True))


def _renamed(scenes: Sequence[Scene], attribute: str, old: str, new: str) -> list[Scene]:
    def renamed(scene: Scene) -> Scene:
        things = (
            t._replace(words={**t.words, attribute: new}) if t.words.get(attribute) == old else t for t in scene[0]
        )
        return scene._replace(things=tuple(things))

    return list(map(renamed, scenes))


class _Words:
    """The values that some scenes give to the attributes of the rules."""

    def __init__(self, classifier: Classifier, scenes: Sequence[Scene], source: str) -> None:
        self._scenes, self._source, rules = scenes, source, classifier.rules.values()
        self._things = [thing for scene in scenes for thing in scene.things]
        self._totals = [totals for task in classifier.tasks for totals in task.values()]
        self.vocabulary, terms = next(iter(rules)).vocabulary, _terms(rules)
        conditions = conditions_of(tuple(clause for rule in rules for clause in rule.short_form.clauses))
        attributes = {term.attribute for term in terms} | {name for each in conditions for name in each.compared}
        self._needed = {
            name: sorted({value for term in terms if term.attribute == name for value in term.listed})
            for name in sorted(attributes)
            if self._things and not self.vocabulary.exhaustive  # whose reader admits no other words
        }
        self._counts: dict[str, Counter[str]] = {}

    def counts(self, attribute: str) -> Counter[str]:
        if attribute not in self._counts:
            self._counts[attribute] = Counter(t.words[attribute] for t in self._things if attribute in t.words)
        return self._counts[attribute]

    def marks(self, is_task: bool = False) -> Marks:
        """A task may well have gaps and some unusual numbers, so in one those get none."""
        causes: dict[tuple[str, str | None], str] = {}
        for attribute in self._needed:
            is_gap_odd = self._check_presence(attribute)
            strangers = [value for value in self.counts(attribute) if not self._fits(attribute, value)]
            self._refuse_swap(attribute, strangers)
            found = self._of_other_attributes(attribute, strangers) | self._misspelt(attribute, strangers)
            found |= self._odd_numbers(attribute, strangers, is_task)
            causes |= {(attribute, value): cause for value, cause in found.items()}
            causes |= {(attribute, None): f"no {attribute}"} if is_gap_odd and not is_task else {}
        return self.marked(causes)

    def marked(self, causes: dict[tuple[str, str | None], str]) -> Marks:
        attributes = sorted({attribute for attribute, _ in causes})
        return {
            at: cause
            for at, scene in enumerate(self._scenes if causes else ())
            for thing in scene.things
            for attribute in attributes
            if (cause := causes.get((attribute, thing.words.get(attribute))))
        }

    def displaced(self) -> Iterable[tuple[str, str, list[str]]]:
        """The rules' words that are absent beyond chance, where new ones are about as common. Those come with each."""
        for attribute, words in self._needed.items():
            counts = self.counts(attribute)
            strangers = [value for value, _ in counts.most_common() if not self._fits(attribute, value)]
            for word in (word for word in words if strangers and word not in counts):
                share, objects = self._share(Word(attribute, word)), len(self._things)
                if (1 - share) ** objects < _SIGNIFICANCE and 2 * sum(
                    map(counts.__getitem__, strangers)
                ) > share * objects:
                    yield attribute, word, strangers

    def renaming(self, attribute: str, word: str, strangers: Sequence[str], otherwise: str) -> ConconError:
        return ConconError(
            f"{self._source} has no {attribute} {word!r}, which a rule needs, and has "
            f"{some_of(list(map(repr, strangers)))}, which training had not. Spell them as in training. {otherwise}"
        )

    def _share(self, term: Term) -> float:
        """Of the training objects."""
        having = sum(totals.objects_with(term)[1] for totals in self._totals)
        return min(having / max(sum(totals.objects for totals in self._totals), 1), 1)

    @cached_property
    def _ranges(self) -> dict[str, tuple[float, float]]:
        """Of the numbers that are like training's."""
        ranges = {}
        for attribute in self.vocabulary.scales:
            cells = [cell for totals in self._totals for cell, _ in totals.by_attribute.get(attribute, ())]
            ends = [end for cell in cells if isinstance(cell, Range) for end in (cell.above, cell.up_to)]
            ends += [number for number in map(as_number, self.vocabulary[attribute]) if not math.isnan(number)]
            low, high = min(ends, default=-math.inf), max(ends, default=math.inf)
            ranges[attribute] = low - _BEYOND * (high - low), high + _BEYOND * (high - low)
        return ranges

    @cached_property
    def _known(self) -> dict[str, set[str]]:
        return {attribute: set(values) for attribute, values in self.vocabulary.items()}

    def _fits(self, attribute: str, value: str) -> bool:
        if value in self._known.get(attribute, ()):
            return True
        return (
            attribute in self._ranges and self._ranges[attribute][0] <= as_number(value) <= self._ranges[attribute][1]
        )

    def _is_most(self, attribute: str, values: Iterable[str]) -> bool:
        counts = self.counts(attribute)
        return 2 * sum(counts[value] for value in values) > counts.total()

    def _check_presence(self, attribute: str) -> bool:
        """Returns whether training makes it odd for an object to lack the attribute."""
        share = self._share(Known(attribute))
        if self.counts(attribute):
            return share == 1
        new = sorted({name for thing in self._things for name in thing.words} - self.vocabulary.keys())
        is_expected = share > 0.5 and len(self._things) >= _FEWEST and (1 - share) ** len(self._things) < _SIGNIFICANCE
        if is_expected or get_close_matches(attribute, new, cutoff=_NEARLY_THE_SAME):
            remedy = f"If it is called {some_of(new, separator=' or ')} there, rename it." if new else "Add it."
            raise ConconError(f"{self._source} gives no object a {attribute}, which a rule needs. {remedy}")
        return share > 0.5

    def _refuse_swap(self, attribute: str, strangers: Sequence[str]) -> None:
        for other in self.vocabulary if self._is_most(attribute, strangers) else ():
            is_others = self._is_most(attribute, (value for value in strangers if self._is_of(other, value)))
            if is_others and not self._is_most(other, (v for v in self.counts(other) if self._fits(other, v))):
                raise ConconError(
                    f"{self._source} has values of {other}, such as {strangers[0]!r}, under {attribute}. "
                    "The columns are swapped or shifted. Put each under its own name."
                )

    def _is_of(self, attribute: str, value: str) -> bool:
        return self._fits(attribute, self.vocabulary.spelled(attribute, value))

    def _of_other_attributes(self, attribute: str, strangers: Sequence[str]) -> dict[str, str]:
        return {
            value: f"the {attribute} {value!r} is a value of {other}"
            for value in strangers
            for other in (self.vocabulary if math.isnan(as_number(value)) else ())
            if self._is_of(other, value)
        }

    def _misspelt(self, attribute: str, strangers: Sequence[str]) -> dict[str, str]:
        counts, causes = self.counts(attribute), dict[str, str]()
        for word in self._needed[attribute]:
            alike = [value for value in strangers if _is_misspelling(value, word)]
            if alike and any(_is_misspelling(other, word) for other in self._known[attribute] - {word}):
                # Where training's own words are as alike, as grade_a and grade_b are, a letter more shows nothing.
                alike = [value for value in alike if _letters(value) == _letters(word)]
            if sum(counts[value] for value in alike) >= max(_FEWEST, counts[word] + 1):
                raise ConconError(
                    f"{self._source} mostly has the {attribute} {some_of(list(map(repr, alike)))} where a rule needs "
                    f"{word!r}. Spell them alike, or if they differ, name them less alike."
                )
            causes |= {value: f"the {attribute} {value!r} may be a misspelling of {word!r}" for value in alike}
        return causes

    def _odd_numbers(self, attribute: str, strangers: Sequence[str], is_task: bool) -> dict[str, str]:
        if attribute not in self._ranges:
            return {}
        texts = [value for value in strangers if math.isnan(as_number(value))]
        if self._is_most(attribute, texts) and self.counts(attribute).total() >= _FEWEST:
            raise ConconError(
                f"{self._source} has the {attribute} {some_of(list(map(repr, texts)))}, where a rule needs numbers. "
                "Write them without units or separators."
            )
        is_rescaled = self._is_rescaled(attribute)
        if is_task and is_rescaled:
            raise ConconError(
                f"{self._source} has a {attribute} of another magnitude than training's, as in other units. "
                "Convert it. If it is right, fit all the tasks from one file."
            )
        if is_task:
            return {}
        strangers = list(self.counts(attribute)) if is_rescaled else strangers
        unusual = dict.fromkeys(strangers, f"the {attribute} is far beyond training's, as in other units")
        return unusual | {value: f"the {attribute} {value!r} is no number" for value in texts}

    def _is_rescaled(self, attribute: str) -> bool:
        """Whether all of a quantity's numbers are far under training's median, or most far over its greatest."""
        bins = sorted(
            (cell.up_to, objects)
            for totals in self._totals
            for cell, objects in totals.by_attribute.get(attribute, ())
            if isinstance(cell, Range)
        )
        numbers = np.array([number for number in map(as_number, self.counts(attribute)) if number > 0])
        if not bins or len(numbers) <= FEW_NUMBERS:
            return False
        ends, objects = np.array(bins).T
        median = ends[np.searchsorted(objects.cumsum(), objects.sum() / 2)]
        return bool(_OTHER_UNITS * numbers.max() < median or np.median(numbers) > _OTHER_UNITS * ends[-1] > 0)


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text).lower()


def _is_misspelling(value: str, word: str) -> bool:
    """Codes and numbers that differ in a digit are different ones."""
    one, other = _letters(value), _letters(word)
    if re.findall(r"[0-9]+", value) != re.findall(r"[0-9]+", word) or not one or not math.isnan(as_number(value)):
        return False
    is_transposed = len(one) > 2 and sorted(one) == sorted(other) and one[0] == other[0]
    matcher = SequenceMatcher(None, one, other)
    slips = max(len(one), len(other)) - sum(block.size for block in matcher.get_matching_blocks())
    return is_transposed or (matcher.ratio() >= _NEARLY_THE_SAME and slips <= _MOST_SLIPS)
