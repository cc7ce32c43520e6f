"""The rule learner, with scikit-learn's conventions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, fields, replace
from functools import wraps
from numbers import Integral
from typing import Any, Self, TypeVar, cast

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from concon_rules.induction.classifier import Classifier, positive_probabilities
from concon_rules.induction.compatibility import check_scenes, check_task, require_columns, warn_of_marks
from concon_rules.induction.corrections import revised, undone
from concon_rules.induction.inputs import (
    Labelled,
    Learned,
    labelled_scenes,
    opened,
    read_weights,
    training_tasks,
    unlabelled_scenes,
)
from concon_rules.induction.memory.constraints import Correction
from concon_rules.induction.memory.exemplars import DEFAULT_BUFFER_SIZE
from concon_rules.induction.serialisation import REMEDY, Saved, dump_learner, load_learner, parse_learner
from concon_rules.induction.stream import Lesson, State, advance, grown
from concon_rules.induction.verdict.records import Outcome, Rival, TaskReport
from concon_rules.logic.language import Language, as_language
from concon_rules.logic.rule import Explanation, Rule, explain, require_places
from concon_rules.migrations.learners import LEARNER
from concon_rules.scenes.labels import Label, as_array, as_known, read_labels
from concon_rules.scenes.percepts import Percept
from concon_rules.scenes.places import misplaced
from concon_rules.scenes.reader import (
    are_perceived,
    as_vocabulary,
    read_for_learning,
    read_percepts,
    read_scene,
    read_scenes,
)
from concon_rules.scenes.scene import Scene
from concon_rules.scenes.tables import Row, Table, as_table
from concon_rules.scenes.vocabulary import CLEVR, INFERRED, Vocabulary
from concon_rules.support.errors import ConconError, choices, some_of, warn

Method = TypeVar("Method", bound=Callable[..., Any])


def _by_either_name(method: Method) -> Method:
    """What scikit-learn calls `X` and `y` may be given as `scenes` and `labels`."""

    @wraps(method)
    def renamed(*arguments: Any, **named: Any) -> Any:
        return method(*arguments, **{{"scenes": "X", "labels": "y"}.get(key, key): own for key, own in named.items()})

    return cast(Method, renamed)


class RuleLearner(ClassifierMixin, BaseEstimator):
    """Learns the rule that holds in every task of a confounded stream, one task at a time.

    A scene is a list of objects, each a dict of attributes. `vocabulary` is "infer" or a dict from each attribute to
    its values; the default is CLEVR's. `language` limits the rules searched. `buffer_size` caps the scenes kept to
    test hypotheses that first appear in a later task.

    `X` is a list of scenes, a frame with a row an object, or a frame or 2-D array with a row an example.
    """

    _state: State
    _learned: Learned | None = None

    def __init__(
        self, buffer_size: int = DEFAULT_BUFFER_SIZE, *, vocabulary: Any = None, language: Language | None = None
    ) -> None:
        self.buffer_size = buffer_size
        self.vocabulary = vocabulary
        self.language = language

    @_by_either_name
    def fit(self, X: Any, y: Any = None, tasks: Any = None, sample_weight: Any = None) -> Self:
        """Forget everything and learn. `tasks` has each scene's task; every rule is then counted on all of them."""
        given = opened(X)
        self._learn(self._blank(given), [training_tasks(given, y, tasks, sample_weight)])
        return self._noting(given, y)

    @_by_either_name
    def partial_fit(self, X: Any, y: Any = None, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn one more task, or each of a frame in turn. `classes` is accepted for scikit-learn's sake."""
        state = getattr(self, "_state", None)
        given = opened(X, state.vocabulary, state.columns) if state else opened(X)
        tasks = training_tasks(given, y, None, sample_weight)
        if state and isinstance(given, Table):
            require_columns(self.rules_.values(), given.header, given.source)
        for task in tasks if state else ():
            marks = check_task(classifier_of(self), read_scenes(task.scenes, self.vocabulary_), "The task")
            warn_of_marks(marks, range(len(task.scenes)), "The task", "They are learned as they are written.")
        self._learn(state or self._blank(given), [[task] for task in tasks])
        return self._noting(given, y)

    def revise(self, *, shortcut: Any = None, rule: Any = None, scenes: Any = None, labels: Any = None) -> Self:
        """Choose again without a task: rule out a word or pattern, settle on a rule, or label a few scenes.

        Each correction also holds for later tasks, until it is undone.
        """
        self._state = revised(self._fitted, shortcut, rule, scenes, labels)
        return self

    def undo(self) -> Self:
        """Take back the last correction."""
        self._state = undone(self._fitted)
        return self

    @_by_either_name
    def predict(self, X: Any) -> np.ndarray:
        """The class of each scene. Of two classes, the later where `rule_` holds."""
        return self.classes_[classifier_of(self).of_scenes(self._read(X)).argmax(axis=1)]

    @_by_either_name
    def predict_proba(self, X: Any) -> np.ndarray:
        """A column for each of `classes_`. The largest is that of `predict`."""
        read = self._read(X)
        if len(self.classes_) > 2:
            return classifier_of(self).of_scenes(read)
        positive = positive_probabilities(self.history_, read)
        return np.column_stack([1 - positive, positive])

    @_by_either_name
    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The accuracy of `predict`."""
        table = self._opened(X, y)
        given, truth, _ = labelled_scenes(table, y)
        truth = as_known(truth, self._fitted.classes)
        right = [str(label) == str(guess) for label, guess in zip(truth, self._predicted(given), strict=True)]
        if not right:
            raise ConconError("There are no scenes to score. Give some.")
        if {*map(str, truth)}.isdisjoint(map(str, self._fitted.classes)):
            warn(f"No label is one of the classes {some_of(self._fitted.classes)}, so every prediction is wrong.")
        return float(np.average(right, weights=read_weights(sample_weight, right, table)))

    def explain(self, scene: Any, label: Label | None = None) -> Explanation:
        """Which objects make a class's rule true of a scene, or which part is missing.

        With more than two classes, the class is `label`, or else the one predicted.
        """
        is_bare_row = self._fitted.columns and as_table([scene])
        scene = unlabelled_scenes(opened([scene], self.vocabulary_, self._fitted.columns))[0] if is_bare_row else scene
        rules, read = {str(name): rule for name, rule in self.rules_.items()}, read_scene(scene, self.vocabulary_)
        if label is None:
            label = self._predicted([read])[0] if len(rules) > 1 else next(iter(rules))
        elif len(rules) == 1:
            rules[str(self._fitted.classes[0])] = self.rule_.negation()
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
        """Of two classes, the later's rule: if need be as a negation. `outcome_` says how far to trust it."""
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

    @property
    def n_features_in_(self) -> int:
        """Of a flat table."""
        if not self._fitted.columns:
            raise AttributeError("This RuleLearner learned from scenes, which have no fixed columns.")
        return len(self._fitted.columns)

    @property
    def feature_names_in_(self) -> np.ndarray:
        """Of a flat table whose columns have names."""
        if list(self._fitted.columns) == [f"x{at}" for at in range(self.n_features_in_)]:
            raise AttributeError("This RuleLearner learned from columns without names.")
        return np.array(self._fitted.columns, object)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        nested = asdict(self.language) if deep and isinstance(self.language, Language) else {}
        return super().get_params(deep=False) | {f"language__{name}": value for name, value in nested.items()}

    def set_params(self, **params: Any) -> Self:
        """A `Language` is immutable, so `language__clauses=2` makes a new one."""
        prefix, names = "language__", [field.name for field in fields(Language)]
        limits = {name.removeprefix(prefix): params.pop(name) for name in list(params) if name.startswith(prefix)}
        if unknown := [name for name in limits if name not in names]:
            raise ConconError(f"A language has no {unknown[0]!r}. {choices(unknown[0], names)}")
        super().set_params(**params)
        if limits:
            self.language = replace(as_language(self.language), **limits)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = replace(tags.input_tags, allow_nan=True, sparse=True, string=True)
        return tags

    def to_json(self) -> str:
        """The whole learner. `from_json` resumes it exactly."""
        vocabulary = None if self.vocabulary is None else as_vocabulary(self.vocabulary)
        language = None if self.language is None else as_language(self.language)
        return dump_learner(Saved(self._buffer_size(), vocabulary, language, getattr(self, "_state", None)))

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        content = LEARNER.upgraded(parse_learner(text), "This RuleLearner", REMEDY)
        buffer_size, vocabulary, language, state = load_learner(content)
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

    def _blank(self, given: Any = None) -> State:
        """Before any task. A flat table that is not in CLEVR's words brings its own."""
        header = given.header if isinstance(given, Table) and given.is_flat else ()
        names = header or _columns_of_rows(given)
        has_own_words = self.vocabulary is None and names and not CLEVR.keys() <= {*map(str.lower, names)}
        columns = tuple(name for name in header if name.strip().lower() != "label")
        return State(INFERRED if has_own_words else as_vocabulary(self.vocabulary), columns=columns)

    def _noting(self, given: Table | list[Any], labels: Any) -> Self:
        self._learned = Learned(given, labels) if isinstance(given, Table) and not given.is_flat else None
        return self

    def _opened(self, scenes: Any, labels: Any = None) -> Table | list[Any]:
        """What is to be predicted."""
        given = opened(scenes, self.vocabulary_, self._fitted.columns)
        if isinstance(given, Table):
            require_columns(self.rules_.values(), given.header, given.source)
        if isinstance(given, Table) and not given.is_flat and self._learned:
            self._learned.warn_if_cut(given, labels)
        return given

    def _learn(
        self,
        state: State,
        batches: Sequence[Sequence[Labelled]],
        earlier: Sequence[Labelled] = (),
        percepts: Sequence[Percept] = (),
        source: str = "The task",
    ) -> Self:
        """The tasks of a batch are learned together."""
        buffer_size, language = self._buffer_size(), as_language(self.language)
        outcome = "Nothing changed" if state.history else "Nothing was learned from it"
        at_hand = [
            Lesson(read_scenes(given, state.vocabulary), labels, state.vocabulary) for given, labels, _ in earlier
        ]
        for batch in batches:
            lessons: list[Lesson] = []
            for given, labels, weights in batch:
                read, vocabulary = read_for_learning(
                    given, lessons[-1].vocabulary if lessons else state.vocabulary, language.thresholds
                )
                if (language.halves or language.positions) and not are_perceived(given):
                    _check_places(read, vocabulary, source)
                if lack := _lack(labels):
                    warn(f"The task has {lack}, so it cannot tell rules apart. {outcome}; give it two classes or more.")
                else:
                    seen = (
                        read_percepts(given, vocabulary)
                        if vocabulary.scored_by and not are_perceived(given)
                        else percepts
                    )
                    lessons.append(Lesson(read, as_known(labels, state.classes), vocabulary, seen, weights))
            state = advance(state, lessons, at_hand, language, buffer_size) if lessons else state
        if state.history:
            self._state = state
        elif self.__sklearn_is_fitted__():
            del self._state  # `fit` forgets, even where it learns nothing new
        return self

    def _read(self, scenes: Any) -> list[Scene]:
        read = read_scenes(unlabelled_scenes(self._opened(scenes)), self.vocabulary_)
        marks = check_scenes(classifier_of(self), read, "The data")
        warn_of_marks(marks, range(len(read)), "The data", "Their predictions may be wrong.")
        return read

    def _predicted(self, scenes: Any) -> list[Label]:
        predicted = self.predict(scenes).tolist()
        return [int(label) if isinstance(label, float) and label.is_integer() else label for label in predicted]


def classifier_of(learner: RuleLearner) -> Classifier:
    return Classifier.after(learner.history_, learner._fitted.classes, learner._fitted.tasks)


def learn_perceived(learner: RuleLearner, percepts: Sequence[Percept], labels: Sequence[Label]) -> None:
    """`partial_fit`, where the perceiver's probabilities count too."""
    task = Labelled([percept.scene for percept in percepts], read_labels(labels))
    learner._learn(getattr(learner, "_state", None) or learner._blank(), [[task]], percepts=percepts)


def learn_beside(learner: RuleLearner, earlier: Sequence[Labelled], task: Labelled, source: str) -> None:
    """`partial_fit`, where the scenes of the latest tasks that it has learned are still at hand."""
    learner._learn(getattr(learner, "_state", None) or learner._blank(), [[task]], earlier, source=source)


def widen_vocabulary(learner: RuleLearner, vocabulary: Vocabulary, first_words: Mapping[str, str]) -> None:
    """`vocabulary` has all of the learner's words. `first_words` fill in its new attributes for the earlier tasks."""
    if vocabulary == as_vocabulary(learner.vocabulary):
        return
    learner.vocabulary = vocabulary
    if learner.__sklearn_is_fitted__():
        learner._state = grown(learner._state, vocabulary, first_words, as_language(learner.language).words)


class _SeveralRules(ConconError, AttributeError):
    """An AttributeError too, so that `hasattr` and notebooks' displays pass over `rule_`."""


def _columns_of_rows(scenes: Any) -> list[str]:
    """If `as_scenes` made them of a flat table."""
    first = scenes[0] if isinstance(scenes, list) and scenes else None
    objects = first.get("objects") if isinstance(first, dict) else None
    return list(objects[0]) if isinstance(objects, list) and objects and isinstance(objects[0], Row) else []


def _check_places(scenes: Sequence[Scene], vocabulary: Vocabulary, source: str) -> None:
    marks = dict.fromkeys(misplaced(scenes, vocabulary, source), "its places do not fit its image")
    warn_of_marks(marks, range(len(scenes)), source, "Check their units.")


def _lack(labels: Sequence[Label]) -> str | None:
    classes = {str(label) for label in labels}
    if len(classes) > 1:
        return None
    name = next(iter(classes), None)
    return {None: "no scenes", "0": "only negatives", "1": "only positives"}.get(name, f"only the class {name!r}")
