"""Which perceiver a run gets: the CNNs, a pretrained detector, or a user's own."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import TypeAdapter
from safetensors import SafetensorError
from safetensors.numpy import load

from concon_rules.perception.custom import Adapter, Perceiver
from concon_rules.perception.pretrained.detector import Detector, pinned
from concon_rules.perception.protocol import Perception, Pretrained
from concon_rules.perception.world import CLEVR_WORLD, World
from concon_rules.support.errors import ConconError

_MOST_EFFORT = 100_000  # months of training
_WORLD = TypeAdapter(World)


class StandardProvider:
    """`Run.open` makes it before the run is read, so a saved option must come in as an argument of `make`."""

    def __init__(self, device: str = "auto", custom: Perceiver | None = None) -> None:
        self._device, self._custom = device, None if custom is None else Adapter(custom)
        self.name = self._custom.name if self._custom else None
        self.vocabulary = self._custom.vocabulary if self._custom else None

    def prepare(self, effort: float) -> None:
        if self._custom:
            return
        from concon_rules.support.devices import choose_device

        if effort > _MOST_EFFORT:
            raise ConconError(f"The effort is {effort:g}, and the limit is {_MOST_EFFORT:,}. The default is 1.")
        self._device = choose_device(self._device).type

    def pin(self, detector: str, words: Sequence[str]) -> tuple[str, float]:
        return pinned(detector, words)

    def make(self, seed: int, detector: Pretrained | None = None) -> Perception:
        return Detector(detector, self._device) if detector else self._custom or new_cnn(seed, self._device)

    def read_world(self, saved: Any) -> World:
        world = _WORLD.validate_python(saved)
        if not all(world.words.values()) or (world.is_preset and world != CLEVR_WORLD):
            raise ValueError("it is not whole")
        return world

    def exemplars_in(self, parts: Mapping[str, bytes]) -> int:
        try:
            return len(load(parts["cutouts"])["pixels"]) if "cutouts" in parts else 0
        except (SafetensorError, KeyError, TypeError) as error:
            raise ValueError("it holds no cut-outs") from error


def new_cnn(seed: int, device: str) -> Perception:
    # Imported here, so that reading a run or learning from scenes does not wait for torch.
    from concon_rules.perception.cnn import CnnPerceiver
    from concon_rules.support.devices import choose_device

    return CnnPerceiver(seed, choose_device(device))
