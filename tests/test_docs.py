"""The manual's examples, run as written except that images are looked up, and they train and generate less."""

import doctest
import json
import re
import shlex
import shutil
import zipfile
from pathlib import Path

import pandas as pd
import problems
import pytest
import typer
from commands import succeeds
from paths import ROOT
from readme import README, assert_prints_what_the_readme_shows
from scenery import labelled_by, write_class_folders, write_images
from tiny_detector import contents, write_photographs

from concon_rules import __version__
from concon_rules.cli import app
from concon_rules.datasets.layouts import SAMPLE

MANUAL = sorted((ROOT / "docs").glob("*.md"))
PAGES = [README, ROOT / "CHANGELOG.md", ROOT / "benchmarks/README.md", *MANUAL]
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


def blocks_of(page, language="sh"):
    return "".join(re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL))


def run_commands(blocks):
    """Returns what each `concon-rules` command printed."""
    lines = re.findall(r"(?:^!?|&& )concon-rules (.*)", blocks, re.MULTILINE)
    assert lines
    commands = [shlex.split(line, comments=True) for line in lines]
    return [succeeds(*arguments, *QUICKER.get(arguments[0], [])) for arguments in commands]


def test_the_readme_learns_from_a_download_from_own_images_and_from_an_own_table(download, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.make_archive("data/concon", "zip", download)
    write_class_folders(Path("images"), {"with": "a red object", "without": "no red object"}, train=12)
    words = {"kind": ["dog", "person", "car"]}
    scenes, labels = labelled_by(lambda scene: {"kind": "dog"} in scene, 60, words=words, objects=2)
    rows = [{"scene": at, "label": int(labels[at])} | thing for at, scene in enumerate(scenes) for thing in scene]
    pd.DataFrame(rows).to_csv("objects.csv", index=False)
    pd.DataFrame({"flipper": range(190, 220), "species": ["Adelie"] * 17 + ["Gentoo"] * 13}).to_csv("penguins.csv")
    downloaded, flat, images, table, audited = run_commands(re.sub(".*--detector.*", "", blocks_of("README.md")))
    assert "\n  flipper > 20" in audited
    assert "kaggle competitions submit" in downloaded
    assert "\nRule for class with: a red object\nRule for class without: otherwise\n" in images
    assert "\nRule: a dog\n" in table
    assert "\nRule for class Gentoo: flipper > 206\n" in flat


def test_the_readme_shows_what_fit_prints_for_scenes_of_the_samples_recipe(tmp_path):
    """Without perception. A slow test in test_fit.py holds the same lines to a real run on the sample's images."""
    with zipfile.ZipFile(SAMPLE) as archive:
        recipe = json.loads(archive.read("truth/recipe.json"))
    flags = [f"--{name}={recipe[name]}" for name in ("rule", "objects", "seed")]
    flags += ["--train=50", "--test=2", "--unconfounded=4"]
    flags += [f"--confounder={words}" for words in recipe["confounders"]]
    data, strict = tmp_path / "data", ("--scenario", "strict")
    succeeds("generate", *flags, *strict, "--scenes-only", "--out", data)
    inputs = "--data", data / "concon", "--labels", data / "truth/labels.csv"
    output = succeeds("fit", *strict, *inputs, "--use-scenes", "--out", tmp_path / "run")
    assert_prints_what_the_readme_shows(output, but=["World"])
    with pytest.raises(AssertionError, match="Rule: "):
        assert_prints_what_the_readme_shows(output.replace("Rule: a green", "Rule: a red"), but=["World"])


@pytest.mark.parametrize("page", ["docs/kaggle.md", "docs/reference.md", "docs/studies.md"])
def test_the_commands_of_a_page_run_in_order(page, download, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if page == "docs/kaggle.md":
        shutil.make_archive("data/concon", "zip", download)
    else:
        shutil.copytree(download, "data")
    run_commands(blocks := blocks_of(page))
    assert all(Path(submission).exists() for submission in re.findall(r"submit concon -f (\S+)", blocks))


def test_the_walk_through_goes_from_photographs_to_a_shortcut(detector, detections, tmp_path, monkeypatch):
    """With the tiny detector, and a model that takes water for a boat."""
    monkeypatch.chdir(tmp_path)
    for seed, split in enumerate(["train", "val"]):
        write_photographs(Path("photos", split), lambda shown: int("boat" in shown), seed=seed)
    rows = [f"photo-1-{at}.png,{int('water' in shown)}" for at, shown in enumerate(contents(48))]
    Path("model.csv").write_text("\n".join(["ID,TARGET", *rows]))
    pd.DataFrame({"male": ["yes", "no"] * 20, "blond_hair": ["no", "no", "no", "yes"] * 10}).to_csv("faces.csv")
    blocks = blocks_of("docs/audits.md").replace("facebook/detr-resnet-50", str(detector))
    of_data, of_model, _, _, of_table = run_commands(blocks)
    assert "verdict\n  a boat " in of_data and "without it\n  a water " in of_model
    assert 'blond_hair = yes with "male"' in of_table


def test_the_readme_learns_from_photographs_in_class_folders(detector, detections, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_photographs(Path("photos"), lambda shown: int("boat" in shown))
    command = re.search(".*--detector.*", blocks_of("README.md"))[0]
    (fitted,) = run_commands(command.replace("facebook/detr-resnet-50", str(detector)))
    assert re.search("\nRule.*: a boat\n", fitted)


def test_the_notebook_finds_the_data_and_its_cell_can_be_run_again(download, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(download, "kaggle/input/competitions/concon/concon")
    cells = blocks_of("docs/kaggle.md", "ipython").replace("/kaggle/", "kaggle/")
    run_commands(cells)
    assert run_commands(re.search(r"!concon-rules fit .*", cells)[0])[0].startswith("Resuming")
    assert Path(re.search(r"^!cp (\S+)", cells, re.MULTILINE)[1]).read_text().startswith("ID,TARGET")


@pytest.mark.parametrize(("source", "family"), [("rule suite", "conjunctive"), ("wide suite", "few")])
def test_the_suites_behind_the_headline_figures_run_in_a_clone(source, family):
    assert problems.attempt(problems.Case(source, 0, family, "strict", 0)).right_and_certain


def test_the_citation_is_of_this_version():
    assert f"\nversion: {__version__}\n" in (ROOT / "CITATION.cff").read_text()


@pytest.mark.filterwarnings("ignore::concon_rules.ConconWarning")
def test_the_python_examples(download, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(download, "data")
    result = doctest.testfile(str(ROOT / "docs/reference.md"), module_relative=False, encoding="utf-8")
    assert result.attempted > result.failed == 0


@pytest.mark.parametrize("name", COMMANDS)
def test_every_help_has_an_example_that_parses(name):
    example = re.search(r"Example:\n(.*?)\n\n", succeeds(name, "--help"), re.DOTALL)[1]
    program, command, *arguments = shlex.split(example.replace("\\\n", " "))
    assert (program, command) == ("concon-rules", name)
    COMMANDS[name].make_context(name, arguments)


@pytest.mark.parametrize("name", COMMANDS)
def test_the_manual_names_every_command_and_option(name):
    named = set(re.findall(r"[\w-]+", "".join(page.read_text() for page in MANUAL)))
    options = {option for parameter in COMMANDS[name].params for option in parameter.opts if option.startswith("--")}
    assert {name, *options} <= named


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings]
