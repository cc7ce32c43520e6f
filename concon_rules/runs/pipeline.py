"""An open run: its saved model, and the perceiver and the rule learner that the model holds."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from concon_rules.datasets.entries import Entry
from concon_rules.datasets.formats.images import LazyImages
from concon_rules.datasets.formats.listing import Reading
from concon_rules.datasets.inputs import Checked
from concon_rules.datasets.sources import ImageFiles, Source
from concon_rules.induction.classifier import Classifier
from concon_rules.induction.learner import RuleLearner, classifier_of
from concon_rules.migrations.runs import upgraded_parts
from concon_rules.perception.doubts import diagnosis, prevailing_mismatch, warn_of_mismatches, with_mismatches
from concon_rules.perception.protocol import Concepts, Perception, Provider
from concon_rules.runs.metrics import Metrics, summarise
from concon_rules.runs.outputs import was_learned
from concon_rules.runs.store import Model, damaged_part, load_model, save_model
from concon_rules.scenes.percepts import Percept, Quality
from concon_rules.scenes.vocabulary import INFERRED
from concon_rules.support.errors import ConconError, some_of, warn
from concon_rules.support.files import sole_writer, write_json


class Pipeline:
    """While a task is being learned, `learner`, `perceiver` and `trained_on` are ahead of `model`."""

    def __init__(
        self, path: Path, provider: Provider, model: Model | None = None, min_score: float | None = None
    ) -> None:
        """Without a model, opens the one saved at `path`. `min_score` stands in for the run's own."""
        self.path, self.provider, self._min_score = path, provider, min_score
        self.adopt(model or load_model(path, provider))
        if provider.name and self.model.parts and not self.model.perceiver:
            raise ConconError(
                f"{path} was fitted without a perceiver of yours. Leave out perceiver=, or fit a new run."
            )
        if provider.name and self.model.perceiver not in (None, provider.name):
            warn(f"{path} was fitted with the perceiver {self.model.perceiver}, not {provider.name}. Check it.")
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
            vocabulary = "infer" if settings.from_objects or settings.detector else self.provider.vocabulary
            self.learner = RuleLearner(settings.buffer_size, vocabulary=vocabulary, language=settings.language)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the run's lock, and take up what other processes have saved since it was opened."""
        with sole_writer(self.path):
            self.adopt(load_model(self.path, self.provider))
            yield

    def save(self, model: Model) -> None:
        """Make `model`, which holds `learner` and `perceiver` as they are now, the run's. The caller has the lock."""
        if model != self.model:
            save_model(self.path, model)
            self.model = model
        write_json(self.path / "metrics.json", self.metrics().as_json())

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
    def reading(self) -> Reading:
        """How further data is to be read."""
        settings, has_learned = self.model.settings, bool(self.model.tasks)
        return replace(
            settings.reading,
            min_score=settings.reading.min_score if self._min_score is None else self._min_score,
            vocabulary=self.learner.vocabulary_ if has_learned else INFERRED,
            classes=self.classifier.classes if has_learned else (),
            was_learned=lambda path: has_learned and was_learned(path, self.model),
            wants_images=not settings.from_objects if has_learned else bool(self.provider.name or settings.detector),
        )

    @property
    def world(self) -> Concepts | None:
        return self._loaded_perceiver.world if self._loaded_perceiver else self.model.world

    @property
    def perceiver(self) -> Perception:
        """Loaded when it is first needed."""
        parts, detector = self.model.parts, self.model.settings.pretrained
        if detector and self._min_score is not None:
            detector = detector._replace(min_score=self._min_score)
        if parts and "weights" not in parts and not detector:
            raise ConconError(
                f"{self.path} learned from objects alone and cannot read images. Give it a table or scene JSON."
            )
        if self.model.perceiver and not self.provider.name:
            raise ConconError(
                f"{self.path} reads images with your own perceiver, {self.model.perceiver}. "
                "In Python, give it again as perceiver= to Run.open or fit."
            )
        if self._loaded_perceiver is None:
            perceiver = self.provider.make(self.model.settings.seed, detector)
            try:
                if parts:
                    perceiver.restore(upgraded_parts(parts), self.model.world)
            except ConconError:
                raise
            except ValueError as error:
                raise damaged_part(self.path, self.model, "weights", error) from error
            self._loaded_perceiver = perceiver
        return self._loaded_perceiver

    def metrics(self) -> Metrics:
        try:
            images_kept = self.provider.exemplars_in(self.model.parts)
        except ValueError as error:
            raise damaged_part(self.path, self.model, "cutouts", error) from error
        return summarise(self.model, self.learner, images_kept)

    def percepts(self, examples: Source) -> list[Percept]:
        def perceive(images: ImageFiles) -> list[Percept]:
            return self.inspected(images, self.perceived(images.files))

        return examples.percepts(self.learner.vocabulary_, perceive)

    def perceived(self, files: Sequence[Entry]) -> list[Percept]:
        return self.perceiver.perceive(LazyImages(files))

    def inspected(self, examples: Source, percepts: list[Percept]) -> list[Percept]:
        """Marks the images that are unlike the run's world, and warns of those and of a folder that was read badly."""
        percepts, quality = with_mismatches(percepts, self.trained_on), Quality.of(percepts)
        warn_of_mismatches(examples.images, percepts)
        if quality.doubt and not prevailing_mismatch(percepts):
            origin = self.world.origin if self.world else None
            cause, remedy = diagnosis(quality, self.trained_on, self.model.settings.effort, origin)
            warn(f"Distrust the result for {examples.folder}: {cause} ({quality.doubt}). {remedy}")
        return percepts

    def test_percepts(self, test: Checked, is_last_task: bool) -> list[Percept]:
        """Kept from task to task. Until the last, a test set may show concepts yet to come, so it is not inspected."""

        def perceive(images: ImageFiles) -> list[Percept]:
            if (checksums := tuple(test.contents.digests)) not in self._test_percepts:
                self._test_percepts[checksums] = self.perceived(images.files)
            percepts = self._test_percepts[checksums]
            return self.inspected(images, percepts) if is_last_task else percepts

        return test.examples.percepts(self.learner.vocabulary_, perceive)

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
