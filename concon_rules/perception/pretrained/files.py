"""A detector's files, in a folder of the user's or on the Hugging Face Hub, and the revision that they are of."""

import hashlib
import re
from importlib.util import find_spec
from pathlib import Path

from concon_rules.support.errors import ConconError
from concon_rules.support.outputs import checksum_of
from concon_rules.support.progress import track

_PACKAGES = ("transformers", "huggingface_hub", "timm", "torchvision")
_SUFFIXES = (".safetensors", ".json", ".txt", ".model")  # weights, settings and tokenizers: nothing that can run
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def require_extra() -> None:
    if lacking := [package for package in _PACKAGES if not find_spec(package)]:
        raise ConconError(
            f'A detector needs {lacking[0]}, which is not installed. In the clone, run: pip install ".[photos]"'
        )


def located(name: str, revision: str | None = None) -> tuple[Path, str]:
    """The folder that holds them, and their revision: the one given, or else the latest."""
    require_extra()
    if not Path(name).is_absolute() and _HUB_NAME.fullmatch(name):
        folder = _downloaded(name, revision)
        return folder, folder.name
    if not (folder := Path(name)).is_dir():
        remedy = "Give a model's folder, or a name such as facebook/detr-resnet-50."
        raise ConconError(f"The detector {name} is no folder. {'Put it back, or link to it.' if revision else remedy}")
    files = sorted(file for suffix in _SUFFIXES for file in folder.glob(f"[!.]*{suffix}"))
    checksum = hashlib.sha256(" ".join(map(checksum_of, files)).encode()).hexdigest()
    if revision not in (None, checksum):
        raise ConconError(f"The files in {name} have changed since the run was fitted. Restore them, or fit again.")
    return folder, checksum


def _downloaded(name: str, revision: str | None) -> Path:
    """Without a network, the Hub's client takes the copy that it has."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import are_progress_bars_disabled, disable_progress_bars, enable_progress_bars

    wanted, had_bars = [f"*{suffix}" for suffix in _SUFFIXES], not are_progress_bars_disabled()
    try:
        if had_bars:  # the library never prints
            disable_progress_bars()
        (folder,) = (
            snapshot_download(one, revision=revision, allow_patterns=wanted, ignore_patterns="*/*")
            for one in track([name], f"fetching {name}", 1)
        )
    except Exception as error:  # the client's own, and those of whichever HTTP library it uses
        raise ConconError(
            f"The detector {name} is no folder here, and cannot be fetched from the Hugging Face Hub "
            f"({cause_of(error)}). Check the name and the network, or download the model elsewhere and give its "
            "folder. A private one needs `hf auth login`."
        ) from error
    finally:
        if had_bars:
            enable_progress_bars()
    return Path(folder)


def cause_of(error: BaseException) -> str:
    """These libraries explain at length, and in terms of their own arguments."""
    return re.split(r"\.\s|\n", str(error).strip())[0].rstrip(".")[:200] or type(error).__name__
