"""The order of the tasks, the scores that a run saves, and those that `evaluate --record` adds."""

import csv
import json
import random
import shutil
from itertools import product

import pytest
from commands import refuses, succeeds
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter
from scenery import RULE, stream

from concon_rules import ConconError, ConconWarning, Run, fit, parse_rule
from concon_rules.reporting.estimates import interval
from concon_rules.reporting.text.wording import in_words
from concon_rules.runs import store
from concon_rules.runs.records import Score
from concon_rules.support.files import sole_writer, write_csv


def files_of(run):
    return {path: path.read_bytes() for path in run.rglob("*") if path.is_file()}


def saved(run):
    return json.loads((run / "metrics.json").read_text())


def stop(run):
    raise KeyboardInterrupt


@pytest.fixture(scope="module")
def answers(scenes):
    return scenes.parent / "truth/labels.csv"


@pytest.fixture(scope="module")
def plain_run(scenes, tmp_path_factory):
    return fit(scenes, "strict", tmp_path_factory.mktemp("plain"), use_scenes=True).path


@pytest.fixture
def run(plain_run, tmp_path):
    return shutil.copytree(plain_run, tmp_path / "run")


def test_the_interval_is_wilsons():
    assert interval(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert interval(0, 20) == pytest.approx((0, 0.1611), abs=1e-4)
    assert in_words(30, 30) == "100.0% (30/30; 95% CI 88.6-100.0)"


@given(st.lists(st.tuples(*[st.sampled_from("abc")] * 2), min_size=1))
def test_confusions_count_every_pair(pairs):
    score = Score.of(*zip(*pairs, strict=True), classes="abc")
    listed = [(true, guess) for true, row in score.confusions.items() for guess, n in row.items() for _ in range(n)]
    assert sorted(listed) == sorted(pairs)


def test_an_order_is_saved_resumed_and_followed_by_the_matrix(scenes, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        fit(scenes, "strict", tmp_path, order=["t2", "t0", "t1"], use_scenes=True, on_task=stop)
    assert "is unfinished" in refuses("evaluate", tmp_path, "--data", scenes, "--record")
    assert "begun with order t2,t0,t1" in refuses("fit", "--out", tmp_path, "--resume", "--order", "t2,t1,t0")
    succeeds("fit", "--out", tmp_path, "--resume")
    metrics = saved(tmp_path)
    assert metrics["settings"]["order"] == metrics["task_names"] == ["t2", "t0", "t1"]
    assert "a red object" in metrics["history"][0]["shortcuts"]
    assert metrics["accuracy"][0][0] == 1
    succeeds("evaluate", tmp_path, "--data", scenes, "--record")
    assert saved(tmp_path)["accuracy"] == metrics["accuracy"]


@pytest.mark.parametrize(
    ("order", "message"),
    [
        ("t0,t1,t3", "'t3', which is no task"),
        ("t0, t1, t1, t2", "t1 more than once"),
        ("t2,t0", "leaves out t1"),
        ("", "no task"),
    ],
)
def test_an_order_names_every_task_once(order, message, scenes, tmp_path):
    options = "--scenario", "strict", "--data", scenes, "--use-scenes", "--out", tmp_path / "run"
    assert message in refuses("fit", *options, "--order", order)
    assert not (tmp_path / "run").exists()


def test_answers_are_scored_and_change_nothing_that_is_learned(scenes, answers, plain_run, tmp_path):
    header, *rows = csv.reader(answers.read_text().splitlines())
    write_csv(tmp_path / "flipped.csv", [header, *((name, 1 - int(label)) for name, label in rows)])
    options = "--scenario", "strict", "--data", scenes, "--use-scenes", "--out", tmp_path / "run"
    output = succeeds("fit", *options, "--labels", tmp_path / "flipped.csv")
    assert "Accuracy on the unconfounded scenes: 0.0% (0/40; 95% CI 0.0-8.8)\n  worst group, " in output
    assert "100.0% (83.9-100.0)" in output
    assert saved(tmp_path / "run")["tasks"][-1]["unconfounded"]["confusions"] == {"0": {"1": 20}, "1": {"0": 20}}
    for name in ("model/learner-3.json", "labels.csv"):
        assert (tmp_path / "run" / name).read_bytes() == (plain_run / name).read_bytes()


def test_answers_for_a_table_never_replace_the_labels_of_training_scenes_of_the_same_names(tmp_path):
    ((scenes, labels),) = stream(RULE, "strict", ["large"], per_class=20)
    rows = [
        (number, split, label if split == "train" else "", *thing.values())
        for split in ("train", "test")
        for number, (objects, label) in enumerate(zip(scenes, labels, strict=True))
        for thing in objects
    ]
    write_csv(tmp_path / "objects.csv", [("scene", "split", "label", *scenes[0][0]), *rows])
    write_csv(tmp_path / "answers.csv", [("ID", "TARGET"), *enumerate(1 - label for label in labels)])
    with pytest.warns(ConconWarning, match="shares"):
        run = fit(tmp_path / "objects.csv", out=tmp_path / "run", labels=tmp_path / "answers.csv")
    assert (run.learner.score(scenes, labels), run.metrics()["unconfounded_accuracy"]) == (1, 0)


def test_groups_are_the_labels_by_the_presence_of_each_shortcut(run, scenes, answers):
    scores = Run.open(run).evaluate(scenes, labels=answers, rule="a red object")["scores"]
    assert {group["shortcut"] for group in scores["t1"]["groups"]} == {"a metal object"}
    truth = json.loads((scenes.parent / "truth/scenes.json").read_text())["scenes"]
    groups = scores["unconfounded"]["groups"]
    assert {group["shortcut"] for group in groups} == {"a large object", "a metal object", "a red object"}
    assert sum(group["examples"] for group in groups) == 3 * len(truth)
    rule, red = parse_rule(RULE), parse_rule("a red object")
    for group in groups:
        shortcut, key = parse_rule(group["shortcut"]), (group["label"] == "1", group["present"])
        members = [scene for scene in truth if (rule.holds(scene), shortcut.holds(scene)) == key]
        assert (group["examples"], group["right"]) == (len(members), sum(red.holds(s) == key[0] for s in members))
    assert TypeAdapter(Score).validate_python(scores["unconfounded"]).worst_group.right == 0


def test_a_saved_score_has_only_its_own_tasks_groups(plain_run):
    for number, task in enumerate(saved(plain_run)["tasks"]):
        assert [len(score["groups"]) for score in task["scores"].values()][number + 1 :] == [0] * (2 - number)
    assert [len(score["groups"]) for score in task["scores"].values()] == [2, 2, 2]


def test_only_record_changes_a_run_and_an_update_leaves_the_figure_behind(run, scenes, answers):
    before = files_of(run)
    assert "worst group" in succeeds("evaluate", run, "--data", scenes, "--labels", answers)
    assert files_of(run) == before
    assert "Recorded" in succeeds("evaluate", run, "--data", scenes, "--labels", answers, "--record")
    assert saved(run)["unconfounded_accuracy"] == 1
    assert Run.open(run).evaluate(scenes, record=True)
    assert saved(run)["unconfounded_accuracy"] == 1
    metrics = Run.open(run).update(scenes / "disjoint/train/scenes/t0").metrics()
    assert (metrics["unconfounded_accuracy"], metrics["tasks"][2]["unconfounded"]["positives"]) == (None, 20)


@pytest.mark.filterwarnings("ignore:No rule that the learner holds")
def test_recorded_scores_are_all_of_one_rule(run, scenes, answers):
    opened = Run.open(run)
    corrected = Run.open(run).revise(shortcut="blue").metrics()["rule"]
    scores = opened.evaluate(scenes, labels=answers, record=True)["scores"]
    metrics = saved(run)
    assert metrics["scored_rule"] == metrics["rule"] == corrected != RULE
    assert metrics["unconfounded_accuracy"] == scores.pop("unconfounded")["accuracy"] < 1
    assert metrics["accuracy"][-1] == [score["accuracy"] for score in scores.values()]

    assert opened.undo().metrics()["scored_rule"] == corrected
    with pytest.warns(ConconWarning, match="Removed the saved unconfounded accuracy"):
        opened.evaluate(scenes, record=True)
    assert [saved(run)[key] for key in ("scored_rule", "unconfounded_accuracy", "average_accuracy")] == [RULE, None, 1]


def test_what_cannot_be_recorded_leaves_the_run_as_it_was(run, scenes, answers, tmp_path, monkeypatch):
    before, record = files_of(run), ("evaluate", run, "--record", "--data")
    assert "Leave out --rule or --record" in refuses(*record, scenes, "--rule", "red")
    with sole_writer(run):
        assert "Another process" in refuses(*record, scenes)
    shutil.copytree(scenes / "disjoint", tmp_path / "other/strict")
    assert "none of the tasks" in refuses(*record, tmp_path / "other")
    shutil.rmtree(tmp_path / "other/strict/train")
    assert "other test sets" in refuses(*record, tmp_path / "other")
    shutil.copytree(scenes / "strict/train", tmp_path / "bare/strict/train")
    assert "no test or val examples" in refuses(*record, tmp_path / "bare")
    assert files_of(run) == before

    def full(path, content):
        raise ConconError("full")

    monkeypatch.setattr(store, "write_file", full)
    assert "full" in refuses(*record, scenes, "--labels", answers)
    assert Run.open(run).metrics()["unconfounded_accuracy"] is saved(run)["unconfounded_accuracy"] is None


def test_runs_share_a_recipe_exactly_when_their_data_differs_in_seed_alone(scenes, tmp_path):
    shutil.copytree(scenes / "strict/train/scenes/t0", tmp_path / "concon/strict/train/scenes/t0")
    (tmp_path / "truth").mkdir()
    recipe = json.loads((scenes.parent / "truth/recipe.json").read_text())

    def settings(name, content):
        (tmp_path / "truth/recipe.json").write_text(json.dumps(content))
        found = fit(tmp_path / "concon", out=tmp_path / name, use_scenes=True).metrics()["settings"]
        return found["recipe"], found["data_seed"]

    own, seed = settings("own", recipe)
    assert (seed, own["train"]) == (0, 60)
    assert "sphere" not in str(own)
    assert settings("reseeded", recipe | {"seed": 7}) == (own, 7)
    assert settings("other", recipe | {"rule": "a cube"})[0] not in (own, None)
    lone = fit(tmp_path / "concon/strict/train/scenes/t0", out=tmp_path / "lone", use_scenes=True)
    extended = Run.open(tmp_path / "own").update(scenes / "disjoint/train/scenes/t1")
    assert [run.metrics()["settings"]["recipe"] for run in (lone, extended)] == [None, None]
    assert settings("foreign", ["flour", "eggs"]) == (None, None)


def test_among_several_classes_each_is_grouped_by_its_own_shortcuts(tmp_path):
    rng, pets, places = random.Random(0), ["cat", "dog", "hen"], ["bed", "car", "pen"]
    rows = [("scene", "task", "label", "kind")]
    for task, number in product(range(2), range(120)):
        pet, place = pets[number % 3], places[(number + task) % 3]
        rows += [(number, f"t{task}", pet, kind) for kind in (pet, place, rng.choice(["cup", "hat", "toy"]))]
    write_csv(tmp_path / "objects.csv", rows)
    score = fit(tmp_path / "objects.csv", out=tmp_path / "run").metrics()["tasks"][-1]["training_score"]
    assert score["confusions"] == {pet: {pet: 40} for pet in pets}
    groups = [(group["label"], group["shortcut"], group["present"], group["examples"]) for group in score["groups"]]
    assert groups == [("cat", "a car", True, 40), ("dog", "a pen", True, 40), ("hen", "a bed", True, 40)]
