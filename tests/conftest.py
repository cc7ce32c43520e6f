import gc
import os
import shutil
from contextlib import nullcontext
from types import SimpleNamespace
from unittest import mock

import pytest
from commands import succeeds
from hypothesis import settings
from lookup import looking_up
from saved import saved_run
from scenery import write_images, write_scenes
from tiny_detector import save_trained
from undrawn import undrawn

from concon_rules.runs.store import FORMAT_VERSION

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# The workers share the cores, and torch is many times slower when its threads wait for one.
os.environ.setdefault("OMP_NUM_THREADS", "1")

# Each of these is slow to build, so its tests go to one worker. Many tests use both `images` and `scenes`.
WORKER_GROUPS = {"images": "data", "scenes": "data"} | {
    name: name
    for name in (
        "download",
        "from_files",
        "in_order",
        "three",
        "readings",
        "study",
        "tied_folder",
        "unbroken",
        "detector",
    )
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if groups := [group for name, group in WORKER_GROUPS.items() if name in item.fixturenames]:
            item.add_marker(pytest.mark.xdist_group(groups[0]))


def pytest_collection_finish():
    """Otherwise the collector keeps walking the objects of torch and other libraries, which are never garbage."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(scope="session", autouse=True)
def _no_waiting_for_the_disk():
    """Only a power cut could tell."""
    with mock.patch("os.fsync", lambda _: None):
        yield


@pytest.fixture(scope="session")
def images(tmp_path_factory):
    return write_images(tmp_path_factory.mktemp("images"), train=100)


@pytest.fixture(scope="session")
def few_images(tmp_path_factory):
    return write_images(tmp_path_factory.mktemp("few"), train=12, test=4, unconfounded=12)


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    return write_scenes(tmp_path_factory.mktemp("scenes"), scenarios=("strict", "disjoint"))


@pytest.fixture
def lookup():
    """Images are looked up, not perceived."""
    with looking_up():
        yield


@pytest.fixture(scope="session")
def looked_up_run(images, tmp_path_factory):
    path = tmp_path_factory.mktemp("fitted") / "run"
    with looking_up():
        output = succeeds("fit", "--scenario", "strict", "--data", images, "--out", path)
    return SimpleNamespace(path=path, output=output)


@pytest.fixture
def fitted(looked_up_run, lookup):
    """A run on `images` whose perceiver looks them up."""
    return looked_up_run


@pytest.fixture
def trained(tmp_path_factory):
    """A copy of the newest saved run, whose networks were trained on two tasks like those of `images`."""
    return saved_run(FORMAT_VERSION, tmp_path_factory.mktemp("trained") / "run")


@pytest.fixture(scope="session")
def detector(tmp_path_factory):
    """The folder of a tiny one, which finds what `tiny_detector.photograph` shows."""
    pytest.importorskip("transformers")
    return save_trained(tmp_path_factory.mktemp("detector"))


@pytest.fixture
def detections(tmp_path, monkeypatch):
    """An empty cache, in place of the user's."""
    pytest.importorskip("transformers")
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def two_threads():
    """With two, the detector and the classifier train side by side, as they do for users."""
    import torch  # not before OMP_NUM_THREADS is set

    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="session")
def shared_scene_run(scenes, tmp_path_factory):
    path = tmp_path_factory.mktemp("scene_run")
    succeeds("fit", "--scenario", "disjoint", "--data", scenes, "--out", path, "--use-scenes")
    return path


@pytest.fixture
def scene_run(shared_scene_run, tmp_path):
    """A copy of a run on the disjoint `scenes`, which the test may change."""
    return shutil.copytree(shared_scene_run, tmp_path / "run")


@pytest.fixture
def own_images(few_images, tmp_path):
    """A copy that the test may damage."""
    return shutil.copytree(few_images, tmp_path / "concon")


@pytest.fixture(autouse=True)
def _draw_only_in_tests_of_figures(request):
    """Shared fixtures are built before this one, so what they draw is real, whichever test comes first."""
    with nullcontext() if request.node.get_closest_marker("figures") else undrawn():
        yield
