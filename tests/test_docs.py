"""The manual's examples, run as written except that images are looked up, and they train and generate less."""

import doctest
import re
import shlex
import shutil
from pathlib import Path

import pytest
import typer
from commands import succeeds
from scenery import write_images

from concon_rules.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
QUICKER = {
    "compare": ["--epochs", "1"],
    "consistency": ["--epochs", "1"],
    "generate": ["--train", "20", "--val", "2", "--test", "2", "--unconfounded", "6"],
}
pytestmark = pytest.mark.usefixtures("lookup")
COMMANDS = typer.main.get_command(app).commands


@pytest.fixture(scope="module")
def download(tmp_path_factory):
    folder = tmp_path_factory.mktemp("download")
    return write_images(folder, train=12, test=3, unconfounded=6, scenarios=("strict", "disjoint"))


@pytest.mark.parametrize("page", ["README.md", "docs/kaggle.md", "docs/commands.md"])
def test_the_commands_of_a_page_run_in_order(page, download, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if page == "docs/commands.md":
        shutil.copytree(download, "data")
    else:
        shutil.make_archive("data/concon", "zip", download)
    blocks = "".join(re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL))
    lines = re.findall(r"(?:^|&& )concon-rules (.*)", blocks, re.MULTILINE)
    assert lines
    for arguments in map(shlex.split, lines):
        succeeds(*arguments, *QUICKER.get(arguments[0], []))
    assert all(Path(submission).exists() for submission in re.findall(r"submit concon -f (\S+)", blocks))


@pytest.mark.filterwarnings("ignore::concon_rules.ConconWarning")
def test_the_python_examples(download, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(download, "data")
    result = doctest.testfile(str(ROOT / "docs/python.md"), module_relative=False)
    assert result.attempted > result.failed == 0


@pytest.mark.parametrize("name", COMMANDS)
def test_every_help_has_an_example_that_parses(name):
    example = re.search(r"Example:\n(.*?)\n\n", succeeds(name, "--help"), re.DOTALL)[1]
    program, command, *arguments = shlex.split(example.replace("\\\n", " "))
    assert (program, command) == ("concon-rules", name)
    COMMANDS[name].make_context(name, arguments)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#:]+)(?:#([^)]+))?\)", page.read_text()):
        assert (page.parent / target).exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", (page.parent / target).read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings]
