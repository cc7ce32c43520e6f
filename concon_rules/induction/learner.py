"""The rule learner, with scikit-learn's conventions."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from concon_rules.induction.corrections import Correction
from concon_rules.induction.deciding import Classifier, positive_probabilities
from concon_rules.induction.exemplars import DEFAULT_BUFFER_SIZE
from concon_rules.induction.growth import grown
from concon_rules.induction.inputs import labelled_scenes, read_weights, training_tasks, unlabelled_scenes
from concon_rules.induction.language import Language, as_language
from concon_rules.induction.records import Outcome, Rival, TaskReport
from concon_rules.induction.revising import revised, undone
from concon_rules.induction.saving import Saved, dump_learner, load_learner
from concon_rules.induction.state import State, advance
from concon_rules.logic.applicability import check_scenes
from concon_rules.logic.bitsets import SceneBits
from concon_rules.logic.explaining import Explanation, explain
from concon_rules.logic.rules import Rule, require_places
from concon_rules.scenes.labels import Label, as_array
from concon_rules.scenes.reading import as_vocabulary, read_for_learning, read_scene, read_scenes
from concon_rules.scenes.scene import Scene
from concon_rules.scenes.vocabulary import Vocabulary
from concon_rules.support.errors import ConconError, choices, some_of, warn


class RuleLearner(ClassifierMixin, BaseEstimator):
    """Learns the rule that holds in every task of a confounded stream, one task at a time.

    A scene is a list of objects, each a dict of attributes. `vocabulary` is "infer" or a dict from each attribute to
    its values; the default is CLEVR's. `language` limits the rules searched. `buffer_size` caps the scenes kept to
    test hypotheses that first appear in a later task.
    """

    _state: State

    def __init__(
        self, buffer_size: int = DEFAULT_BUFFER_SIZE, *, vocabulary: Any = None, language: Language | None = None
    ) -> None:
        self.buffer_size = buffer_size
        self.vocabulary = vocabulary
        self.language = language

    def fit(self, scenes: Any, labels: Any = None) -> Self:
        """Forget everything and learn one task, or each task of a frame."""
        return self._learn(None, scenes, labels)

    def partial_fit(self, scenes: Any, labels: Any = None, classes: Any = None) -> Self:
        """Learn one more task, or each task of a frame. `classes` is accepted for scikit-learn's sake."""
        return self._learn(getattr(self, "_state", None), scenes, labels)

    def revise(self, *, shortcut: Any = None, rule: Any = None, scenes: Any = None, labels: Any = None) -> Self:
        """Choose again without a task: rule out a word or pattern, settle on a rule, or label a few scenes.

        Each correction also holds for later tasks, until it is undone.
        """
        self._state = revised(self._fitted, as_language(self.language), shortcut, rule, scenes, labels)
        return self

    def undo(self) -> Self:
        """Take back the last correction."""
        self._state = undone(self._fitted, as_language(self.language))
        return self

    def predict(self, scenes: Any) -> np.ndarray:
        """The class of each scene. Of two classes, the later where `rule_` holds."""
        return self.classes_[self._by_rules(self._read(scenes)).argmax(axis=1)]

    def predict_proba(self, scenes: Any) -> np.ndarray:
        """A column for each of `classes_`. The largest is that of `predict`."""
        read = self._read(scenes)
        if len(self.classes_) > 2:
            return self._by_rules(read)
        positive = positive_probabilities(self.history_, read)
        return np.column_stack([1 - positive, positive])

    def score(self, scenes: Any, labels: Any = None, sample_weight: Any = None) -> float:
        """The accuracy of `predict`."""
        given, truth = labelled_scenes(scenes, labels)
        right = [str(label) == str(guess) for label, guess in zip(truth, self._predicted(given), strict=True)]
        if not right:
            raise ConconError("There are no scenes to score. Give some.")
        if {*map(str, truth)}.isdisjoint(map(str, self._fitted.classes)):
            warn(f"No label is one of the classes {some_of(self._fitted.classes)}, so every prediction is wrong.")
        return float(np.average(right, weights=read_weights(sample_weight, len(right))))

    def explain(self, scene: Any, label: Label | None = None) -> Explanation:
        """Which objects make a class's rule true of a scene, or which part is missing.

        With more than two classes, the class is `label`, or else the one predicted.
        """
        rules, read = {str(name): rule for name, rule in self.rules_.items()}, read_scene(scene, self.vocabulary_)
        if label is None:
            label = self._predicted([read])[0] if len(rules) > 1 else next(iter(rules))
        if str(label) not in rules:
            raise ConconError(f"There is no rule for the class {label!r}. {choices(str(label), rules)}")
        require_places(rules[str(label)], [read])
        return explain(rules[str(label)], read)

    @property
    def history_(self) -> tuple[TaskReport, ...]:
        """One report a task."""
        return self._fitted.history

    @property
    def rules_(self) -> dict[Label, Rule]:
        """The rule of each class. Of two classes only the later has one: the other is wherever it fails."""
        return {part.label: part.rule for part in self.history_[-1].parts}

    @property
    def rule_(self) -> Rule:
        """The chosen rule, of two classes. `outcome_` says how far to trust it."""
        if len(self.rules_) > 1:
            raise _SeveralRules(f"There are {len(self.rules_)} classes, each with its own rule. Read rules_.")
        return self.history_[-1].rule

    @property
    def outcome_(self) -> Outcome:
        return self.history_[-1].outcome

    @property
    def rivals_(self) -> tuple[Rival, ...]:
        return self.history_[-1].rivals

    @property
    def corrections_(self) -> tuple[Correction, ...]:
        return self._fitted.corrections

    @property
    def n_exemplars_(self) -> int:
        return len(self._fitted.buffer)

    @property
    def classes_(self) -> np.ndarray:
        return as_array(self._fitted.classes)

    @property
    def vocabulary_(self) -> Vocabulary:
        """Each attribute with its values, for `parse_rule`."""
        return self._fitted.vocabulary

    def to_json(self) -> str:
        """The whole learner. `from_json` resumes it exactly."""
        vocabulary = None if self.vocabulary is None else as_vocabulary(self.vocabulary)
        language = None if self.language is None else as_language(self.language)
        return dump_learner(Saved(self._buffer_size(), vocabulary, language, getattr(self, "_state", None)))

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        buffer_size, vocabulary, language, state = load_learner(text)
        is_plain_infer = vocabulary is not None and vocabulary.inferred and not vocabulary
        learner = cls(buffer_size, vocabulary="infer" if is_plain_infer else vocabulary, language=language)
        if state:
            learner._state = state
        return learner

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_state")

    @property
    def _fitted(self) -> State:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("This RuleLearner has learned no task. Call fit or partial_fit first.")
        return self._state

    def _buffer_size(self) -> int:
        if not isinstance(self.buffer_size, Integral) or self.buffer_size < 0:
            raise ConconError(f"buffer_size is {self.buffer_size!r}. Give a whole number, 0 or more.")
        return int(self.buffer_size)

    def _learn(self, state: State | None, scenes: Any, labels: Any) -> Self:
        buffer_size, language = self._buffer_size(), as_language(self.language)
        outcome = "Nothing changed" if state else "Nothing was learned from it"
        state = state or State(as_vocabulary(self.vocabulary))
        for given, targets in training_tasks(scenes, labels):
            read, vocabulary = read_for_learning(given, state.vocabulary)
            if lack := _lack(targets):
                warn(f"The task has {lack}, so it cannot tell rules apart. {outcome}; give it two classes or more.")
            else:
                state = advance(state, read, targets, vocabulary, language, buffer_size)
        if state.history:
            self._state = state
        elif self.__sklearn_is_fitted__():
            del self._state  # `fit` forgets, even where it learns nothing new
        return self

    def _read(self, scenes: Any) -> list[Scene]:
        read = read_scenes(unlabelled_scenes(scenes), self.vocabulary_)
        check_scenes(self.rules_.values(), read)
        return read

    def _by_rules(self, scenes: Sequence[Scene]) -> np.ndarray:
        holding = SceneBits(scenes).truth([rule.clauses for rule in self.rules_.values()]).T.astype(float)
        return classifier_of(self).probabilities(holding, scenes)

    def _predicted(self, scenes: Any) -> list[Label]:
        predicted = self.predict(scenes).tolist()
        return [int(label) if isinstance(label, float) and label.is_integer() else label for label in predicted]


def classifier_of(learner: RuleLearner) -> Classifier:
    return Classifier.after(learner.history_, learner._fitted.classes, learner._fitted.tasks)


def widen_vocabulary(learner: RuleLearner, vocabulary: Vocabulary, first_words: Mapping[str, str]) -> None:
    """`vocabulary` has all of the learner's words. `first_words` fill in its new attributes for the earlier tasks."""
    if vocabulary == as_vocabulary(learner.vocabulary):
        return
    learner.vocabulary = vocabulary
    if learner.__sklearn_is_fitted__():
        learner._state = grown(learner._state, vocabulary, first_words, as_language(learner.language).words)


class _SeveralRules(ConconError, AttributeError):
    """An AttributeError too, so that `hasattr` and notebooks' displays pass over `rule_`."""


def _lack(labels: Sequence[Label]) -> str | None:
    classes = {str(label) for label in labels}
    if len(classes) > 1:
        return None
    name = next(iter(classes), None)
    return {None: "no scenes", "0": "only negatives", "1": "only positives"}.get(name, f"only the class {name!r}")
