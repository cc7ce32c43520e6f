"""An open run: its saved model, and the perceiver and the rule learner that the model holds."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from concon_rules.datasets.entries import Entry
from concon_rules.datasets.formats.images import LazyImages, in_batches
from concon_rules.datasets.inputs import Checked, read_listed
from concon_rules.datasets.sources import Examples
from concon_rules.induction.classifier import Classifier
from concon_rules.induction.learner import RuleLearner, classifier_of
from concon_rules.perception.custom import Adapter
from concon_rules.perception.doubts import diagnosis, prevailing_mismatch, warn_of_mismatches, with_mismatches
from concon_rules.perception.protocol import Perception
from concon_rules.perception.world import World
from concon_rules.runs.metrics import summarise
from concon_rules.runs.store import Model, damaged_part, load_model, save_model
from concon_rules.scenes.percepts import Percept, Quality
from concon_rules.support.errors import ConconError, some_of, warn
from concon_rules.support.files import sole_writer, write_json


def new_perceiver(seed: int, device: str) -> Perception:
    # Imported here, so that reading a run or learning from scenes does not wait for torch.
    from concon_rules.perception.cnn import CnnPerceiver
    from concon_rules.support.devices import choose_device

    return CnnPerceiver(seed, choose_device(device))


class Pipeline:
    """While a task is being learned, `learner`, `perceiver` and `trained_on` are ahead of `model`."""

    def __init__(self, path: Path, device: str, model: Model | None = None, custom: Adapter | None = None) -> None:
        """Without a model, opens the one saved at `path`. `custom` is the user's own perceiver."""
        self.path, self._device, self.custom = path, device, custom
        self.adopt(model or load_model(path))
        if custom and self.model.parts and not self.model.perceiver:
            raise ConconError(
                f"{path} was fitted without a perceiver of yours. Leave out perceiver=, or fit a new run."
            )
        if custom and self.model.perceiver not in (None, custom.name):
            warn(f"{path} was fitted with the perceiver {self.model.perceiver}, not {custom.name}. Check it.")
        if model is None and self.model.pending:
            warn(
                f"{path} is unfinished: it has not learned {some_of(list(self.model.pending.values()))}, so its rule "
                "may be a shortcut. Repeat the command that stopped; for fit, add --resume."
            )

    def adopt(self, model: Model) -> None:
        """Stand where `model` does, dropping whatever was learned since."""
        self.model, settings = model, model.settings
        self._loaded_perceiver: Perception | None = None
        self._test_percepts: dict[tuple, list[Percept]] = {}  # by the images' checksums
        self.trained_on = [task.quality for task in model.tasks if task.quality]
        if model.parts:
            self.learner = self._saved_learner()
        else:
            vocabulary = self.custom.vocabulary if self.custom else "infer" if settings.from_objects else None
            self.learner = RuleLearner(settings.buffer_size, vocabulary=vocabulary, language=settings.language)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the run's lock, and take up what other processes have saved since it was opened."""
        with sole_writer(self.path):
            self.adopt(load_model(self.path))
            yield

    def save(self, model: Model) -> None:
        """Make `model`, which holds `learner` and `perceiver` as they are now, the run's. The caller has the lock."""
        if model != self.model:
            save_model(self.path, model)
            self.model = model
        write_json(self.path / "metrics.json", self.metrics())

    @contextmanager
    def changing(self) -> Iterator[None]:
        """If the change fails, this object stands at the last saved model, as the folder does."""
        try:
            yield
        except BaseException:
            self.adopt(self.model)
            raise

    @property
    def classifier(self) -> Classifier:
        return classifier_of(self.learner)

    @property
    def world(self) -> World | None:
        return self._loaded_perceiver.world if self._loaded_perceiver else self.model.world

    @property
    def perceiver(self) -> Perception:
        """Loaded when it is first needed."""
        parts = self.model.parts
        if parts and "weights" not in parts:
            raise ConconError(
                f"{self.path} learned from objects alone and cannot read images. Give it a table or scene JSON."
            )
        if self.model.perceiver and not self.custom:
            raise ConconError(
                f"{self.path} reads images with your own perceiver, {self.model.perceiver}. "
                "In Python, give it again as perceiver= to Run.open or fit."
            )
        if self._loaded_perceiver is None:
            perceiver = self.custom or new_perceiver(self.model.settings.seed, self._device)
            try:
                if parts:
                    perceiver.restore(parts, self.model.world)
            except ConconError:
                raise
            except ValueError as error:
                raise damaged_part(self.path, self.model, "weights", error) from error
            self._loaded_perceiver = perceiver
        return self._loaded_perceiver

    def metrics(self) -> dict[str, Any]:
        return summarise(self.model, self.learner)

    def percepts(self, examples: Examples) -> list[Percept]:
        if examples.symbolic:
            return list(map(Percept.certain, read_listed(examples, self.learner.vocabulary_)))
        return self.inspected(examples, self.perceived(examples.files))

    def perceived(self, files: Sequence[Entry]) -> list[Percept]:
        perceiver, batches = self.perceiver, in_batches(files, "perceiving")
        return [percept for batch in batches for percept in perceiver.perceive(LazyImages(batch))]

    def inspected(self, examples: Examples, percepts: list[Percept]) -> list[Percept]:
        """Marks the images that are unlike the run's world, and warns of those and of a folder that was read badly."""
        percepts, quality = with_mismatches(percepts, self.trained_on), Quality.of(percepts)
        warn_of_mismatches(examples, percepts)
        if quality.doubt and not prevailing_mismatch(percepts):
            origin = self.world.origin if self.world else None
            cause, remedy = diagnosis(quality, self.trained_on, self.model.settings.effort, origin)
            warn(f"Distrust the result for {examples.folder}: {cause} ({quality.doubt}). {remedy}")
        return percepts

    def test_percepts(self, test: Checked, is_last_task: bool) -> list[Percept]:
        """Kept from task to task. Until the last, a test set may show concepts yet to come, so it is not inspected."""
        if test.examples.symbolic:
            return self.percepts(test.examples)
        if (checksums := tuple(test.digests)) not in self._test_percepts:
            self._test_percepts[checksums] = self.perceived(test.examples.files)
        percepts = self._test_percepts[checksums]
        return self.inspected(test.examples, percepts) if is_last_task else percepts

    def forget_test_percepts(self) -> None:
        self._test_percepts.clear()

    def _saved_learner(self) -> RuleLearner:
        try:
            learner = RuleLearner.from_json(self.model.parts["learner"])
        except ConconError as error:
            raise damaged_part(
                self.path, self.model, "learner", "it is no learner that this release can open"
            ) from error
        if len(getattr(learner, "history_", ())) != len(self.model.tasks):
            raise damaged_part(self.path, self.model, "learner", "it has another number of tasks than run.json")
        return learner
