"""Labels other than 0 and 1, and more than two classes."""

import csv
import json
from functools import cache

import numpy as np
import pytest
from commands import refuses, succeeds
from scenery import labelled_by, learn, random_scenes, scene, write_class_folders

from concon_rules import ConconError, ConconWarning, Language, RuleLearner, Run, parse_rule

RULES = {"boxes": "a large cube", "cans": "a blue cylinder", "marbles": "a small metal sphere"}
PARSED = {name: parse_rule(words) for name, words in RULES.items()}


@cache
def classes_task(seed, names=tuple(RULES)):
    """Scenes of which exactly one rule is true. Tests share them, and must not change them."""
    scenes = random_scenes(1200, seed)
    holding = [[name for name, rule in PARSED.items() if rule.holds(objects)] for objects in scenes]
    pairs = [(objects, own[0]) for objects, own in zip(scenes, holding, strict=True) if len(own) == 1]
    return [list(column) for column in zip(*(pair for pair in pairs if pair[1] in names), strict=True)]


@pytest.fixture(scope="module")
def three():
    return learn([classes_task(0), classes_task(1)])


@pytest.mark.parametrize("names", [(-1, 1), ("no", "yes"), ("neg", "pos"), (0.5, 1.5), (2, 10), ("0", "1")])
def test_two_labels_come_back_as_they_came_and_the_rule_describes_the_later(names):
    scenes, labels = labelled_by(parse_rule("a red cube").holds, 200)
    given = [names[label] for label in labels]
    learner = RuleLearner.from_json(RuleLearner().fit(scenes, given).to_json())
    assert learner.rules_ == {names[1]: parse_rule("a red cube")}
    assert (learner.classes_.tolist(), learner.predict(scenes).tolist()) == (list(names), given)


def test_each_of_several_classes_gets_its_rule(three):
    assert (three.rules_, three.outcome_) == (PARSED, "one rule")
    scenes, labels = classes_task(2)
    assert three.predict(scenes).tolist() == labels
    assert np.allclose(three.predict_proba(scenes).sum(axis=1), 1)
    assert three.explain(scene("large red metal cube")).holds
    assert not three.explain(scene("large red metal cube"), "cans").holds
    with pytest.raises(ConconError, match="Read rules_"):
        _ = three.rule_


def test_where_no_rule_holds_the_class_that_comes_nearest_is_predicted(three):
    near_misses = [scene("small red rubber cube"), scene("small red rubber cylinder")]
    assert three.predict(near_misses).tolist() == ["boxes", "cans"]


def test_where_several_rules_hold_they_share_the_probability(three):
    boxes, cans, marbles = three.predict_proba([scene("large red metal cube", "small blue rubber cylinder")])[0]
    assert min(boxes, cans) > 0.25
    assert marbles < 0.05


@pytest.mark.parametrize("inclusive", ["boxes", "cans"])
def test_where_several_rules_hold_the_one_that_held_least_of_other_classes_wins(inclusive):
    scenes, labels = classes_task(0)
    both = [s for s in random_scenes(400, seed=5) if [rule.holds(s) for rule in PARSED.values()] == [True, True, False]]
    learner = RuleLearner(language=Language(negation=False)).fit(scenes + both[:6], labels + [inclusive] * 6)
    assert learner.rules_ == PARSED
    assert learner.predict([scene("large red metal cube", "small blue rubber cylinder")]).tolist() == [inclusive]


@pytest.mark.parametrize("first", [("boxes", "cans"), ("cans", "marbles")])
def test_a_class_may_first_appear_in_a_later_task_and_be_absent_from_another(first):
    learner = learn([classes_task(0, names=first), classes_task(1), classes_task(2, names=("boxes", "marbles"))])
    assert learner.rules_ == PARSED


def test_labels_of_another_kind_than_before_get_a_warning():
    scenes, labels = labelled_by(parse_rule("a red cube").holds, 200)
    learner = RuleLearner().fit(scenes, ["yes" if label else "no" for label in labels])
    with pytest.warns(ConconWarning, match="No label is one of the classes no, yes"):
        assert learner.score(scenes, labels) == 0
    with pytest.warns(ConconWarning, match="The classes are now 0, 1, no, yes"):
        learner.partial_fit(scenes, labels)


def test_too_many_classes_are_refused():
    with pytest.raises(ConconError, match="51 classes, and the limit is 50"):
        RuleLearner().fit([[]] * 51, range(51))


def test_named_class_folders_go_through_every_command(lookup, tmp_path):
    data, run = write_class_folders(tmp_path / "data", RULES, train=30, test=5), tmp_path / "run"
    output = succeeds("fit", "--data", data, "--out", run)
    metrics = json.loads((run / "metrics.json").read_text())
    assert (metrics["rules"], metrics["accuracy"]) == (RULES, [[1]])
    assert all(f"for class {name}" in output for name in RULES)
    assert "kaggle" not in output

    succeeds("predict", run, data / "test", "--out", tmp_path / "out.csv", "--details", tmp_path / "why.csv")
    rows = list(csv.DictReader((tmp_path / "why.csv").read_text().splitlines()))
    assert len(rows) == 15
    assert all(row["ID"].startswith(row["TARGET"]) and row["rule"] == RULES[row["TARGET"]] for row in rows)
    assert "class cans right" in succeeds("evaluate", run, "--data", data)
    assert "class boxes (" in succeeds("explain", run, next((data / "test/boxes").iterdir()))
    succeeds("report", run, "--out", tmp_path / "report")
    assert all(words in (tmp_path / "report/report.html").read_text() for words in RULES.values())

    assert "Put its class before each rule" in refuses("evaluate", run, "--data", data, "--rule", "a cube")
    scores = Run.open(run).evaluate(data, rule="boxes: a blue cylinder; cans: a large cube")["scores"]["t0"]["by_class"]
    assert [scores[name]["right"] for name in RULES] == [0, 0, 5]

    succeeds("predict", run, data / "test", "--out", tmp_path / "mine.csv", "--rule", f"cans: {RULES['cans']}")
    rows = csv.DictReader((tmp_path / "mine.details.csv").read_text().splitlines())
    assert {row["TARGET"] for row in rows if row["rule_source"] == "user"} == {"cans"}

    succeeds("perceive", run, data / "train", "--out", tmp_path / "scenes.json")
    succeeds("fit", "--data", tmp_path / "scenes.json", "--out", tmp_path / "again")
    assert Run.open(tmp_path / "again").metrics()["rules"] == RULES

    none, several = [], scene("large red metal cube", "small blue rubber cylinder")
    (tmp_path / "odd.json").write_text(json.dumps({"scenes": [{"objects": none}, {"objects": several}]}))
    reasons = [prediction.reason for prediction in Run.open(run).predict(tmp_path / "odd.json")]
    assert reasons[0].startswith("no class's rule holds")
    assert reasons[1].startswith("the rules of boxes and cans hold")


def test_a_test_class_that_training_lacks_is_named_and_no_download_is_blamed(lookup, tmp_path):
    data = write_class_folders(tmp_path / "data", RULES, train=2, test=1)
    (data / "test/cans").rename(data / "test/tins")
    message = refuses("fit", "--data", data, "--out", tmp_path / "run")
    assert "has the class tins" in message
    assert "extract" not in message
