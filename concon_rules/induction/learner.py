"""The rule learner, with scikit-learn's conventions."""

import json
import zlib
from collections.abc import Iterable
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from concon_rules.errors import ConconError, warn
from concon_rules.induction import space
from concon_rules.induction.explaining import Explanation, explain
from concon_rules.induction.records import Outcome, Rival, TaskReport
from concon_rules.induction.rules import Rule
from concon_rules.induction.saving import dump_state, load_state
from concon_rules.induction.state import State, advance
from concon_rules.induction.task import Task
from concon_rules.vocabulary import Scene, read_scene

FORMAT_VERSION = 1
DEFAULT_BUFFER_SIZE = 10


class RuleLearner(ClassifierMixin, BaseEstimator):
    """Learns the rule that holds in every task of a confounded stream, one task at a time.

    A scene is a list of dicts with `shape`, `color`, `size` and `material`. Rules have up to two clauses of up to
    three patterns. `buffer_size` caps the scenes kept to test hypotheses that first appear in a later task.
    """

    _state: State

    def __init__(self, buffer_size: int = DEFAULT_BUFFER_SIZE) -> None:
        self.buffer_size = buffer_size

    def fit(self, scenes: Iterable[Scene], labels: Iterable[Any]) -> Self:
        """Forget everything and learn one task."""
        return self._learn(State(), scenes, labels)

    def partial_fit(self, scenes: Iterable[Scene], labels: Iterable[Any], classes: Any = None) -> Self:
        """Learn one more task. `classes` is accepted for scikit-learn's sake; they are always 0 and 1."""
        return self._learn(getattr(self, "_state", None) or State(), scenes, labels)

    def predict(self, scenes: Iterable[Scene]) -> np.ndarray:
        """1 where `rule_` holds, else 0."""
        return _verdicts([self.rule_], scenes)[0].astype(int)

    def predict_proba(self, scenes: Iterable[Scene]) -> np.ndarray:
        """Columns for 0 and 1: the vote of the leading rules, softened by the noise. `rule_` keeps the majority."""
        last = self.history_[-1]
        rivals = {rival.rule for rival in last.rivals}
        weights = np.array([1.0 if c.rule in rivals else np.exp(-max(c.behind, 0)) for c in last.leaders])
        weights[0] = max(1, 1.05 * weights[1:].sum())
        vote = weights @ _verdicts([candidate.rule for candidate in last.leaders], scenes) / weights.sum()
        seen = sum(report.positives + report.negatives for report in self.history_)
        noise = min((last.noise * seen + 0.5) / (seen + 1), 0.49)
        positive = noise + (1 - 2 * noise) * vote
        return np.column_stack([1 - positive, positive])

    def score(self, scenes: Iterable[Scene], labels: Iterable[Any], sample_weight: Any = None) -> float:
        """The accuracy of `predict`."""
        return float(super().score(scenes, _read_labels(labels).astype(int), sample_weight))

    def explain(self, scene: Scene) -> Explanation:
        """Which objects make `rule_` true of a scene, or which part is missing."""
        return explain(self.rule_, read_scene(scene))

    @property
    def history_(self) -> tuple[TaskReport, ...]:
        """One report a task."""
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("This RuleLearner has learned no task. Call fit or partial_fit first.")
        return self._state.history

    @property
    def rule_(self) -> Rule:
        """The chosen rule. `outcome_` says how far to trust it."""
        return self.history_[-1].leaders[0].rule

    @property
    def outcome_(self) -> Outcome:
        return self.history_[-1].outcome

    @property
    def rivals_(self) -> tuple[Rival, ...]:
        return self.history_[-1].rivals

    @property
    def n_exemplars_(self) -> int:
        return len(self._state.buffer) if self.history_ else 0

    @property
    def classes_(self) -> np.ndarray:
        return np.arange(2 if self.history_ else 0)

    def to_json(self) -> str:
        """The whole learner. `from_json` resumes it exactly."""
        state = dump_state(self._state) if self.__sklearn_is_fitted__() else None
        saved = {"format_version": FORMAT_VERSION, "buffer_size": int(self.buffer_size), "state": state}
        return json.dumps(saved, separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        try:
            saved = json.loads(text.lstrip("\ufeff") if isinstance(text, str) else text)
            version = saved["format_version"]
            if version == FORMAT_VERSION:
                learner = cls(saved["buffer_size"])
                if saved["state"]:
                    learner._state = load_state(saved["state"])
                return learner
        except (ValueError, KeyError, TypeError, AttributeError, zlib.error) as error:
            raise ConconError(f"This is not a saved RuleLearner ({error!r}). Give what to_json returned.") from error
        raise ConconError(f"This RuleLearner was saved in format {version}. Upgrade concon-rules to open it.")

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_state")

    def _learn(self, state: State, scenes: Iterable[Scene], labels: Iterable[Any]) -> Self:
        if not isinstance(self.buffer_size, Integral) or self.buffer_size < 0:
            raise ConconError(f"buffer_size is {self.buffer_size!r}. Give a whole number, 0 or more.")
        kinds, targets = _read_scenes(scenes), _read_labels(labels)
        if len(kinds) != len(targets):
            raise ConconError(f"There are {len(kinds)} scenes and {len(targets)} labels. Give one label a scene.")
        if targets.all() or not targets.any():
            lack = "no scenes" if not kinds else "only positives" if targets[0] else "only negatives"
            warn(f"The task has {lack}, so it cannot tell rules apart. Nothing changed; give it both classes.")
        else:
            self._state = advance(state, Task(kinds, targets), int(self.buffer_size))
        return self


def _read_scenes(scenes: Iterable[Scene]) -> list[list[int]]:
    return [read_scene(scene, f"scene {number}") for number, scene in enumerate(scenes)]


def _read_labels(labels: Iterable[Any]) -> np.ndarray:
    known: dict[Any, bool] = {0: False, 1: True, "0": False, "1": True}
    values = np.array(list(labels), object).ravel().tolist()
    for number, value in enumerate(values):
        if not isinstance(value, int | float | str | np.generic) or value not in known:
            raise ConconError(f"The label of scene {number} is {value!r}. Choose from: 0, 1, False, True.")
    return np.array([known[value] for value in values], bool)


def _verdicts(rules: list[Rule], scenes: Iterable[Scene]) -> np.ndarray:
    present = space.kinds_present(_read_scenes(scenes))
    return np.array([space.verdicts(rule, present) for rule in rules])
