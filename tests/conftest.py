import shutil
from types import SimpleNamespace

import pytest
from commands import in_new_process, succeeds
from hypothesis import settings
from scenery import write_images, write_scenes

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def images(tmp_path_factory):
    return write_images(tmp_path_factory.mktemp("images"), train=100)


@pytest.fixture(scope="session")
def few_images(tmp_path_factory):
    return write_images(tmp_path_factory.mktemp("few"), train=12, test=4, unconfounded=12)


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    return write_scenes(tmp_path_factory.mktemp("scenes"), scenarios=("strict", "disjoint"))


@pytest.fixture(scope="session")
def fitted(images, tmp_path_factory):
    """One real fit, through the command line in its own process."""
    path = tmp_path_factory.mktemp("fitted") / "run"
    result = in_new_process("fit", "--scenario", "strict", "--data", images, "--out", path, "--effort", 0.6)
    assert result.returncode == 0, result.stderr
    return SimpleNamespace(path=path, output=result.stdout)


@pytest.fixture
def scene_run(scenes, tmp_path):
    succeeds("fit", "--scenario", "disjoint", "--data", scenes, "--out", tmp_path / "run", "--use-scenes")
    return tmp_path / "run"


@pytest.fixture
def own_images(few_images, tmp_path):
    """A copy that the test may damage."""
    return shutil.copytree(few_images, tmp_path / "concon")
