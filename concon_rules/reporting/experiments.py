"""Which runs repeat one experiment, how experiments differ, and the measures that are averaged over their runs.

A measure is None where it was not recorded.
"""

import hashlib
from collections.abc import Callable, Hashable, Sequence
from dataclasses import asdict, dataclass
from pathlib import PureWindowsPath

from concon_rules.logic.language import Language
from concon_rules.reporting.estimates import Accuracy, Estimate, estimate
from concon_rules.reporting.text.wording import detector_name, stale_scores
from concon_rules.reporting.views import RunView
from concon_rules.runs.records import Score
from concon_rules.support.containers import grouped

Measure = Callable[[RunView], Accuracy | None]

_BUFFER = "buffer size"
_CHECKSUM_DIGITS = 6
# By the name of each setting, its value in words: "" if there is nothing to say, and None if it does not apply.
Conditions = dict[str, str | None]


def accuracy_of(score: Score | None) -> Accuracy | None:
    return Accuracy.of(*score.counts) if score else None


def worst_group_accuracy(score: Score | None) -> Accuracy | None:
    group = score.worst_group if score else None
    return Accuracy.of(group.right, group.examples) if group else None


def unconfounded(run: RunView) -> Accuracy | None:
    return accuracy_of(run.last_task.unconfounded)


def worst_unconfounded_group(run: RunView) -> Accuracy | None:
    return worst_group_accuracy(run.last_task.unconfounded)


def worst_test_group(run: RunView) -> Accuracy | None:
    """The worst in any task's test set."""
    worst = filter(None, map(worst_group_accuracy, run.last_task.scores.values()))
    return min(worst, key=lambda accuracy: accuracy.share, default=None)


def average(run: RunView) -> Accuracy | None:
    if (share := run.metrics.average_accuracy) is None:
        return None
    return Accuracy.over_sets(share, _test_sizes(run))


def incremental(run: RunView) -> Accuracy | None:
    """The mean of the average accuracy over the stages from the second task on, which reuse the test sets."""
    if (share := run.metrics.incremental_accuracy) is None:
        return None
    stages = range(2, len(run.task_names) + 1)
    weights = [sum(1 / tasks for tasks in stages if task < tasks) for task in range(len(run.task_names))]
    return Accuracy.weighted(share, _test_sizes(run), weights)


def on_task(name: str, stage: int) -> Measure:
    """The accuracy on one task's test set, after learning the task with the number `stage`."""
    return lambda run: accuracy_of(run.metrics.tasks[stage].scores.get(name))


def _test_sizes(run: RunView) -> list[int]:
    return [run.last_task.scores[name].counts[1] for name in run.task_names]


@dataclass(frozen=True)
class Experiment:
    """Runs that differ only in their seed, or in the seed of their generated data."""

    runs: list[RunView]
    repeats: list[RunView]  # of a seed on the same data. They would fake a small spread, so they are left out
    setting: str  # what tells it from the report's other experiments
    series: str  # the same without the buffer size

    @property
    def name(self) -> str:
        return ", ".join(run.name + (" (unfinished)" if run.metrics.unfinished else "") for run in self.runs)

    @property
    def buffer_size(self) -> int:
        return self.runs[0].settings.buffer_size

    def estimate(self, measure: Measure) -> Estimate | None:
        return mean_of(self.runs, measure)


def mean_of(runs: Sequence[RunView], measure: Measure) -> Estimate | None:
    """Over the runs of an experiment. They share their test examples unless their data has another seed."""
    return estimate([(run.settings.data_seed, measure(run)) for run in runs])


def experiments(runs: Sequence[RunView]) -> list[Experiment]:
    groups = grouped(runs, lambda run: (_data(run), *_conditions(run).items()))
    found = []
    for same, told in zip(groups, _differences([same[0] for same in groups]), strict=True):
        by_seed = grouped(same, lambda run: (run.settings.seed, _fingerprints(run)))
        # Of a run and its copies, one whose unconfounded accuracy was recorded has the most to show.
        by_seed = [sorted(copies, key=lambda run: run.last_task.unconfounded is None) for copies in by_seed]
        found.append(
            Experiment(
                runs=[copies[0] for copies in by_seed],
                repeats=[run for copies in by_seed for run in copies[1:]],
                setting="; ".join(told.values()),
                series="; ".join(words for name, words in told.items() if name != _BUFFER),
            )
        )
    return found


def _fingerprints(run: RunView) -> tuple[str, ...]:
    return tuple(task.fingerprint for task in run.metrics.tasks)


def _data(run: RunView) -> Hashable:
    """Equal for the same tasks in the same order, and for tasks that one recipe made with different seeds."""
    if (recipe := run.settings.recipe) is None:
        return _fingerprints(run)
    return str(recipe.get("digest")), *(report.positives + report.negatives for report in run.history)


def _conditions(run: RunView) -> Conditions:
    """All but the data and the seeds that a run's results depend on."""
    settings, names, default = run.settings, run.task_names, asdict(Language())
    limits = [
        f"{name}={'no' if value is False else value}"
        for name, value in asdict(settings.language).items()
        if value != default[name]
    ]
    split = run.last_task.split
    return {
        "scenario": settings.scenario,
        **{f"recipe {name}": words for name, words in run.recipe_in_words.items()},
        "order": f"order {', '.join(names)}" if len(names) > 1 else None,
        _BUFFER: f"buffer size {settings.buffer_size}",
        "effort": f"effort {settings.effort:g}",
        "input": "from scene JSON" if settings.use_scenes else "",
        "world": f"{run.world.origin} world" if run.world else None,
        "perceiver": f"perceiver {run.metrics.perceiver}" if run.metrics.perceiver else "",
        "detector": f"detector {detector_name(settings)}" if settings.detector else "",
        "min score": f"min score {settings.min_score:g}" if settings.min_score else "",
        "language": f"language {', '.join(limits)}" if limits else "",
        "corrections": ", ".join(f"{made} after {run.task_name(made.after_task)}" for made in run.corrections),
        "scores": "scored before the correction" if stale_scores(run.metrics) else "",
        "split": split and f"scored on {split}",
        "pending": "unfinished" if run.metrics.unfinished else "",
    }


def _differences(runs: Sequence[RunView]) -> list[dict[str, str]]:
    """For each of some unlike runs, its scenario and the conditions that are not the same in all."""
    conditions = [{"data": _data_name(run, runs)} | _conditions(run) for run in runs]

    def is_told(name: str) -> bool:
        return name == "scenario" or len({own.get(name) for own in conditions} - {None}) > 1

    told = [{name: words for name, words in own.items() if words and is_told(name)} for own in conditions]
    return [
        own | {"examples": f"examples {_checksum(_data(run))}"} if told.count(own) > 1 else own  # as a last resort
        for run, own in zip(runs, told, strict=True)
    ]


def _data_name(run: RunView, among: Sequence[RunView]) -> str:
    """With a checksum, where other data would be described in the same words."""
    if (recipe := run.settings.recipe) is not None:  # whose rule and confounders are only in its digests
        if any(other and other.get("problem") != recipe.get("problem") for other in (r.settings.recipe for r in among)):
            return f"problem {str(recipe.get('problem') or recipe.get('digest'))[:_CHECKSUM_DIGITS]}"
        alike = [other.settings.recipe for other in among if other.recipe_in_words == run.recipe_in_words]
        is_ambiguous = any(other != recipe for other in alike)
        return f"recipe {str(recipe.get('digest'))[:_CHECKSUM_DIGITS]}" if is_ambiguous else "generated data"
    name, tasks = _folder_name(run), sorted(_fingerprints(run))
    namesakes = [
        other for other in among if _folder_name(other) == name and other.settings.scenario == run.settings.scenario
    ]
    is_ambiguous = any(sorted(_fingerprints(other)) != tasks for other in namesakes)
    return f"{name}, examples {_checksum(tuple(tasks))}" if is_ambiguous else name


def _folder_name(run: RunView) -> str:
    """The folder of all generated data is called "concon", so that comes with its parent's name."""
    if not run.settings.data:
        return "the bundled sample"
    path = PureWindowsPath(run.settings.data)  # which takes either kind of slash
    return "/".join(filter(None, [path.parent.name if path.name == "concon" else "", path.name]))


def _checksum(data: Hashable) -> str:
    return hashlib.sha256(ascii(data).encode()).hexdigest()[:_CHECKSUM_DIGITS]
