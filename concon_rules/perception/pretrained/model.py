"""An object detector of transformers', loaded from safetensors alone and without remote code."""

import inspect
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import torch
import transformers
from PIL import Image
from safetensors.torch import load_file
from torchvision.ops import batched_nms, clip_boxes_to_image

from concon_rules.perception.pretrained.cache import LOWEST_SCORE, ScoredBox
from concon_rules.perception.pretrained.files import cause_of
from concon_rules.support.containers import grouped
from concon_rules.support.devices import computing_on
from concon_rules.support.errors import ConconError, is_out_of_memory, some_of

_PROMPT = "a photo of a {}"
_SAME_OBJECT = 0.5  # the overlap (IoU) at which two boxes of one category are one object
_LIKE_A_WORD = 0.4  # difflib's ratio: a phrase may be part of a word, or hold two
_BATCH_SIZES = {"cpu": 1, "cuda": 8, "mps": 8}  # on a CPU, a batch is slower than its images one by one


class Model:
    def __init__(self, name: str, folder: Path, words: Sequence[str], device: torch.device) -> None:
        self._name, self._words, self._device = name, list(words), device
        with self._failing_as("loaded"):
            config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
            self._network = self._loaded(folder, config)
            kind: Any = transformers.AutoProcessor if words else transformers.AutoImageProcessor
            self._processor = kind.from_pretrained(folder, trust_remote_code=False)
            self._decode = getattr(self._processor, f"post_process_{'grounded_' * bool(words)}object_detection")
        self._names = dict(enumerate(words)) or config.id2label
        # Grounding DINO answers with phrases from its text, so that has to be the words alone.
        self._quotes = "text_threshold" in inspect.signature(self._decode).parameters

    def _loaded(self, folder: Path, config: Any) -> Any:
        closed: Any = transformers.MODEL_FOR_OBJECT_DETECTION_MAPPING
        open_vocabulary: Any = transformers.MODEL_FOR_ZERO_SHOT_OBJECT_DETECTION_MAPPING
        if type(config) not in (kinds := open_vocabulary if self._words else closed):
            if type(config) in closed:
                raise ConconError(f"{self._name} knows only its own categories. Leave out --words.")
            if type(config) in open_vocabulary:
                raise ConconError(f'{self._name} looks for what you name. Give --words, as in --words "boat, bird".')
            raise ConconError(f"{self._name} is no object detector. Give one such as facebook/detr-resnet-50.")
        # Read here, since a folder's own files could point transformers to a pickle.
        weights = {name: part for file in folder.glob("[!.]*.safetensors") for name, part in load_file(file).items()}
        if not weights:
            raise ConconError(
                f"{self._name} has no weights in safetensors, and other formats can run code. "
                "If you trust it, load it in transformers, call save_pretrained, and give that folder."
            )
        # By default, or at a config's request, transformers fetches compiled kernels from the Hub. So do quantisers.
        if getattr(config, "quantization_config", None):
            raise ConconError(f"{self._name} is quantised, which may need remote code. Give its original.")
        config._attn_implementation = config._experts_implementation = None
        network, loading = kinds[type(config)].from_pretrained(
            None, config=config, state_dict=weights, dtype=torch.float32, use_kernels=False, output_loading_info=True
        )
        if lacking := sorted(loading["missing_keys"]):  # transformers would fill them in at random
            raise ConconError(f"{self._name} lacks the weights {some_of(lacking, 3)}. Give a whole, trained detector.")
        return network.to(self._device).eval()

    @property
    def usual_threshold(self) -> float:
        """Families of models score on different scales. Each has its own default in transformers."""
        return float(inspect.signature(self._decode).parameters["threshold"].default)

    def detect(self, images: Sequence[Image.Image]) -> list[list[ScoredBox]]:
        """Only inputs of one shape share a batch: padding would make an image's boxes depend on its neighbours."""
        found: dict[int, list[ScoredBox]] = {}
        size = _BATCH_SIZES[self._device.type]
        text = (
            {"text": [self._words if self._quotes else list(map(_PROMPT.format, self._words))]} if self._words else {}
        )
        with self._failing_as("run"), torch.inference_mode():
            inputs = [self._processor(images=[image], return_tensors="pt", **text) for image in images]
            for alike in grouped(range(len(images)), lambda at: inputs[at]["pixel_values"].shape):
                for batch in (alike[start : start + size] for start in range(0, len(alike), size)):
                    joined = {key: torch.cat([inputs[at][key] for at in batch]).to(self._device) for key in inputs[0]}
                    sizes = [(images[at].height, images[at].width) for at in batch]
                    results = self._decode(self._network(**joined), threshold=LOWEST_SCORE, target_sizes=sizes)
                    found |= zip(batch, map(self._boxes, results, sizes), strict=True)
        return [found[at] for at in range(len(images))]

    def _boxes(self, result: dict[str, Any], size: tuple[int, int]) -> list[ScoredBox]:
        """The best first, after non-maximum suppression: some models find an object many times, which spoils counts."""
        boxes, scores = clip_boxes_to_image(result["boxes"].cpu(), size), result["scores"].cpu()
        labels = self._quoted(result["text_labels"]) if self._quotes else result["labels"].cpu()
        shares = boxes / torch.tensor(size[::-1] * 2)
        return [
            ScoredBox(self._names[int(labels[at])], *(round(n, 5) for n in (float(scores[at]), *shares[at].tolist())))
            for at in batched_nms(boxes, scores, labels, _SAME_OBJECT)
            if labels[at] >= 0
        ]

    def _quoted(self, phrases: Sequence[str]) -> torch.Tensor:
        """The position of the word that each phrase is nearest to, or -1."""
        nearest = (get_close_matches(phrase, self._words, n=1, cutoff=_LIKE_A_WORD) for phrase in phrases)
        return torch.tensor([self._words.index(own[0]) if own else -1 for own in nearest], dtype=torch.long)

    @contextmanager
    def _failing_as(self, step: str) -> Iterator[None]:
        """Also keeps transformers' own reports and bars out of the output."""
        logging = transformers.utils.logging
        verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        try:
            with warnings.catch_warnings(action="ignore"), computing_on(self._device):
                yield
        except ConconError:
            raise
        except Exception as error:  # a damaged or unusual model can fail anywhere in the library
            if is_out_of_memory(error):
                raise ConconError(
                    f"The detector {self._name} ran out of memory while it was being {step}. Close other programs and "
                    "repeat the command; for fit, add --resume. Or begin again with a smaller --detector."
                ) from error
            elsewhere = "" if self._device.type == "cpu" else " If it has those, try --device cpu."
            raise ConconError(
                f"The detector {self._name} cannot be {step}: {cause_of(error)}. It needs config.json, its processor's "
                f"files and safetensors weights, of a kind that transformers has without remote code.{elsewhere}"
            ) from error
        finally:
            logging.set_verbosity(verbosity)
            if had_bars:
                logging.enable_progress_bar()
