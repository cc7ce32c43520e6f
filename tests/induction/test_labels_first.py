"""On scenes whose objects go together, the labels decide, and what is reported was counted."""

import random

import numpy as np
import pandas as pd
import problems
import pytest
import traps
from commands import succeeds
from hypothesis import given, settings
from hypothesis import strategies as st
from scenery import labelled_by, learn, misread, random_scenes, stream, task, together, write_table

from concon_rules import ConconError, RuleLearner, Run, fit, parse_rule
from concon_rules.induction.learner import learn_perceived
from concon_rules.scenes.percepts import Detection, Percept
from concon_rules.scenes.scene import CONCON_BOUNDS, Thing
from concon_rules.scenes.vocabulary import CLEVR

STREET = {"kind": ["horse", "person", "car", "dog", "bench", "bird", "tree"]}
FACES = {"smiling": ["yes", "no"], "hat": ["yes", "no"], "hair": ["black", "blond", "gray"], "young": ["yes", "no"]}
KAGGLE = "a sphere AND a small cube"


def streets(count, seed):
    """A horse seldom comes without a person."""
    rng = random.Random(seed)

    def street():
        kinds = rng.choices(STREET["kind"], k=rng.randint(1, 3))
        return [{"kind": kind} for kind in kinds + ["person"] * ("horse" in kinds and rng.random() < 0.9)]

    return [street() for _ in range(count)]


def labelled(rule, scenes, wrong=0.0, seed=0):
    rng = random.Random(seed)
    return scenes, [int(rule.holds(objects)) ^ (rng.random() < wrong) for objects in scenes]


def biased(rule, shortcut, scenes, seed=0):
    """Few of the scenes in which the shortcut disagrees with the rule are kept."""
    rng = random.Random(seed)
    return labelled(rule, [s for s in scenes if rule.holds(s) == shortcut.holds(s) or rng.random() < 0.05])


def in_turn(tasks, **options):
    return learn(tasks, vocabulary="infer", **options)


def at_once(tasks, **options):
    return RuleLearner(vocabulary="infer", **options).fit(*together(tasks))


either_way = pytest.mark.parametrize("learned", [in_turn, at_once])


@either_way
@pytest.mark.parametrize("tasks", [1, 3])
def test_a_part_that_seldom_comes_without_the_other_stays_and_random_splits_have_no_shortcut(learned, tasks):
    rule = parse_rule("a horse AND a person", STREET)
    report = learned([labelled(rule, streets(1800 // tasks, seed)) for seed in range(tasks)]).history_[-1]
    assert (report.rule, report.outcome, report.shortcut_strengths, report.refuted) == (rule, "one rule", (), ())


@either_way
def test_a_typical_colour_that_the_labels_need_stays(learned):
    rng, rule, tasks = random.Random(0), parse_rule("a yellow sphere"), []
    for seed in range(3):
        scenes = random_scenes(600, seed, objects=3)
        for thing in (thing for objects in scenes for thing in objects if thing["shape"] == "sphere"):
            thing["color"] = "yellow" if rng.random() < 0.98 else "red"
        tasks.append(labelled(rule, scenes))
    report = learned(tasks).history_[-1]
    assert (str(report.rule), report.outcome, report.shortcut_strengths) == ("a yellow sphere", "one rule", ())


@either_way
def test_a_rare_clause_is_kept_among_wrong_labels(learned):
    rule = parse_rule("a cube OR a large red sphere")
    learner = learned([labelled(rule, random_scenes(1000, seed, objects=3), 0.01, seed) for seed in range(3)])
    assert (learner.rule_, learner.outcome_) == (rule, "one rule")


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_a_rare_clause_is_kept_where_scenes_are_misread_too(seed):
    rule = parse_rule("(a cube AND a sphere) OR a large red cylinder")
    tasks = [labelled(rule, random_scenes(1000, 3 * seed + task)) for task in range(3)]
    assert learn((misread(scenes, 0.003, seed), labels) for scenes, labels in tasks).rule_ == rule


def test_a_rare_clause_is_first_unseen_then_a_rival_and_then_kept():
    rule, main = parse_rule("a dog OR a horse", STREET), parse_rule("a dog", STREET)
    common = [s for s in streets(700, 0) if rule.holds(s) == main.holds(s)]
    scenes, labels = labelled(rule, common, wrong=0.05)
    stages = []
    for horses in range(8):
        rare = [[{"kind": "horse"}, {"kind": kind}] for kind in ["car", "tree", "bird", "bench"] * 2][:horses]
        learner = RuleLearner(vocabulary=STREET).fit(scenes + rare, labels + [1] * horses)
        is_rival = rule in [rival.rule for rival in learner.rivals_]
        stages.append("kept" if learner.rule_ == rule else "rival" if is_rival else "unseen")
    assert list(dict.fromkeys(stages)) == ["unseen", "rival", "kept"]


@either_way
def test_the_planted_shortcuts_are_named_with_counted_strengths_and_a_steady_correlate_apart(learned):
    rule, words = parse_rule("a horse", STREET), ["a car", "a dog", "a bench AND a tree"]
    shortcuts = [parse_rule(shortcut, STREET) for shortcut in words]
    tasks = [biased(rule, shortcut, streets(4000, seed)) for seed, shortcut in enumerate(shortcuts)]
    for thing in (thing for scenes, _ in tasks for objects in scenes for thing in objects):
        thing["visible"] = "yes"
    report = learned(tasks).history_[-1]
    assert [(each.rule, each.tasks) for each in report.shortcut_strengths] == [
        (s, (at,)) for at, s in enumerate(shortcuts)
    ]
    assert [str(each.rule) for each in report.correlates] == ["a person"]
    for each in report.shortcut_strengths + report.correlates:
        for strength, (scenes, labels) in zip(each.strengths, tasks, strict=True):
            holds, truth = np.array(list(map(each.rule.holds, scenes))), np.array(labels, bool)
            counted = pytest.approx((holds[truth].mean() + 1 - holds[~truth].mean()) / 2, abs=1e-4)
            assert strength == counted or (strength is None and learned is in_turn)
    assert (None in report.shortcut_strengths[2].strengths) == (learned is in_turn)


@pytest.mark.slow
@pytest.mark.parametrize("scenario", ["strict", "disjoint"])
def test_a_shortcut_is_named_without_the_word_that_another_tasks_shortcut_leaves(scenario):
    tasks = [(misread(scenes, 0.01), labels) for scenes, labels in stream(KAGGLE, scenario, per_class=1000)]
    for report in learn(tasks).history_[1:]:
        planted = ["a large object", "a metal object", "a red object"][: report.task + 1]
        assert [str(shortcut.rule) for shortcut in report.shortcut_strengths] == planted


def test_a_rule_that_no_earlier_task_measured_is_not_certain_unless_they_are_all_at_hand():
    rule = parse_rule("a cube AND a red sphere")
    late = parse_rule("(a cube AND a red sphere) OR (a green cylinder AND a large yellow object)")
    tasks = [
        labelled(late, [s for s in random_scenes(900) if late.holds(s) == rule.holds(s)]),
        labelled(late, random_scenes(900, 1)),
    ]
    report, exact = learn(tasks).history_[-1], RuleLearner().fit(*together(tasks)).history_[-1]
    assert (report.rule, report.outcome, report.training.tasks, report.leaders[0].measured_from) == (
        late,
        "tie",
        (1,),
        1,
    )
    assert (exact.rule, exact.outcome, exact.training.tasks) == (late, "one rule", (0, 1))


def test_an_exception_that_one_task_alone_shows_is_no_misreading():
    rule = parse_rule("a dog AND no bird", STREET)
    birdless = [[s for s in streets(1500, seed) if {"kind": "bird"} not in s] for seed in (1, 2)]
    report = in_turn([labelled(rule, scenes) for scenes in (*birdless, streets(500, 0))]).history_[-1]
    assert (report.rule, report.outcome) == (rule, "one rule")


def test_a_clause_may_be_absent_from_a_task():
    rule = parse_rule("a dog OR a bird", STREET)
    habitats = [streets(500, 0), *([s for s in streets(500, seed) if {"kind": "bird"} not in s] for seed in (1, 2))]
    report = in_turn([labelled(rule, scenes) for scenes in habitats]).history_[-1]
    assert (report.rule, report.outcome, report.shortcut_strengths) == (rule, "one rule", ())


@pytest.mark.slow
@either_way
def test_the_shortcuts_do_not_gather_the_misread_positives(learned):
    tasks = [
        (misread(scenes, 0.01, seed), labels)
        for seed, (scenes, labels) in enumerate(stream(KAGGLE, "disjoint", per_class=1000))
    ]
    learner = learned(tasks)
    assert (learner.rule_, learner.outcome_) == (parse_rule(KAGGLE, learner.vocabulary_), "one rule")


def test_two_tasks_shortcuts_together_gather_no_misread_positives():
    """No negative of these two tasks has a large metal object."""
    first, (scenes, labels), _ = stream(KAGGLE, "strict", per_class=100)
    for objects in list(filter(parse_rule("a large metal object").holds, scenes))[:3]:
        objects[:] = [thing | {"shape": "cylinder"} if thing["shape"] == "cube" else thing for thing in objects]
    learner = learn([first, (scenes, labels)])
    assert str(learner.rule_) == KAGGLE
    assert [str(each.rule) for each in learner.history_[-1].shortcut_strengths] == ["a large object", "a metal object"]


@pytest.mark.slow
@pytest.mark.parametrize("number", [7, 13])
def test_misreading_still_shows_where_the_best_rule_mends_all_of_one_tasks(number):
    result = problems.attempt(problems.Case("rule suite", 0, "lifelike", "disjoint", number))
    assert result.exact, result.story


@pytest.mark.slow
def test_misses_that_all_fall_in_one_task_are_not_put_down_to_misreading():
    """15% of these labels are wrong. A word that loses a third of one task's positives also mends some of those."""
    result = problems.attempt(problems.Case("wide suite", 1, "weak-confounder", "disjoint", 3))
    assert result.right_and_certain, result.story


def test_the_perceivers_doubt_excuses_what_it_misread():
    """It takes small red cylinders for cubes, so by its best readings the rule has an exception for those."""

    def perceived(objects, label):
        detections = []
        for thing in objects:
            is_mistaken = not label and (thing["size"], thing["shape"], thing["color"]) == ("small", "cylinder", "red")
            beliefs = {"shape": {"cube": 0.55, "cylinder": 0.45}} if is_mistaken else {}
            detections.append(Detection(Thing(thing | {"shape": "cube"} if is_mistaken else thing), beliefs=beliefs))
        return Percept(tuple(detections), CONCON_BOUNDS)

    rule, unseen = parse_rule("a cube"), parse_rule("a small red cube")
    scenes, labels = labelled(rule, [s for s in random_scenes(350, objects=2) if not unseen.holds(s)])
    percepts, learner = list(map(perceived, scenes, labels)), RuleLearner()
    learn_perceived(learner, percepts, labels)
    assert learner.rule_ == rule != RuleLearner().fit([percept.scene for percept in percepts], labels).rule_


@pytest.mark.parametrize("scenario", ["strict", "disjoint"])
def test_a_late_rule_gains_nothing_by_never_having_met_the_perceivers_doubt(scenario):
    def perceived(objects, is_doubted):
        doubt = {"shape": {"cube": 0.6, "cylinder": 0.4}} if is_doubted else {}
        detections = (Detection(Thing(thing), beliefs=doubt if thing["shape"] == "cube" else {}) for thing in objects)
        return Percept(tuple(detections), CONCON_BOUNDS)

    learner = RuleLearner()
    for scenes, labels in stream(KAGGLE, scenario):
        learn_perceived(learner, [perceived(scene, at % 3 == 0) for at, scene in enumerate(scenes)], labels)
    report = learner.history_[-1]
    assert (report.rule, report.outcome, report.leaders[0].measured_from) == (parse_rule(KAGGLE), "one rule", 0)
    assert [ground.part for ground in report.grounds if not ground.within] == ["a sphere", "a small cube"]


@pytest.mark.slow
@settings(max_examples=6)
@given(
    st.sampled_from([KAGGLE, "a red object OR a large cube", "a cylinder AND no green object"]),
    st.sampled_from(["strict", "disjoint"]),
    st.integers(0, 99),
)
def test_the_classes_names_change_nothing(words, scenario, seed):
    confounders = ["large", "metal", "blue"] if "large" not in words else ["metal", "blue", "brown"]
    tasks = [(misread(s, 0.005, seed), y) for s, y in stream(words, scenario, confounders, per_class=60)]
    later, earlier = (learn((s, [names[label] for label in y]) for s, y in tasks) for names in ("ay", "yb"))
    assert earlier.rule_ == later.rule_.negation()
    for one, other in zip(later.history_, earlier.history_, strict=True):
        assert one.outcome == other.outcome
        assert [each.rule.negation() for each in one.shortcut_strengths] == [
            each.rule for each in other.shortcut_strengths
        ]
    scenes = random_scenes(100, seed)
    assert (later.predict(scenes) == "y").tolist() == (earlier.predict(scenes) == "b").tolist()


def test_the_earlier_class_may_have_the_short_rule_in_every_command(tmp_path):
    table = write_table(tmp_path / "parts.csv", stream(KAGGLE, "disjoint", per_class=100), names=("ok", "defect"))
    run, short = tmp_path / "run", "a small cube AND a sphere"
    output = succeeds("fit", "--data", table, "--out", run)
    assert f"\nRule for class defect: {short}\nRule for class ok: otherwise\n  It makes no error on the 600" in output
    assert "defect: a large object" in output
    learner, scenes = Run.open(run).learner, random_scenes(200)
    defects = list(map(parse_rule(KAGGLE).holds, scenes))
    assert learner.rules_ == {"ok": parse_rule("no sphere OR no small cube", learner.vocabulary_)}
    assert (
        (learner.predict(scenes) == "defect").tolist()
        == (learner.predict_proba(scenes)[:, 0] > 0.5).tolist()
        == defects
    )
    assert (
        [not learner.explain(s).holds for s in scenes]
        == [learner.explain(s, "defect").holds for s in scenes]
        == defects
    )

    frame = pd.DataFrame([{"scene": at} | thing for at, objects in enumerate(scenes) for thing in objects])
    for rule in (None, f"defect: {short}; ok: otherwise", "no sphere OR no small cube"):
        assert [prediction.label == "defect" for prediction in Run.open(run).predict(frame, rule)] == defects
    for rule in (short, f"defect: {short}", "no sphere OR no small cube"):
        assert f"defect: {short}\nRule for class ok: otherwise\n  You chose it" in succeeds(
            "revise", run, "--rule", rule
        )
        succeeds("revise", run, "--undo")
    succeeds("report", run, "--out", tmp_path / "report")
    assert f"Class defect: {short}" in (tmp_path / "report/report.html").read_text()


@pytest.mark.parametrize("names", ["ay", "yb"])
def test_a_rule_is_told_in_presences_even_where_its_absences_are_shorter(names):
    words = {
        "kind": [*STREET["kind"], *(f"other {letter}" for letter in "abcdefghijklmnopqrstuvwxyz")],
        "size": ["s", "m", "l"],
    }
    rule = parse_rule("(a person AND a car) OR (a person AND a horse)", words)
    scenes, labels = labelled(rule, random_scenes(1500, words=words, objects=12))
    learner = RuleLearner(vocabulary=words).fit(scenes, [names[label] for label in labels])
    assert (learner.rule_.short_form, str(learner.rule_.short_form)) == (rule, "a horse or car AND a person")


def test_a_long_negation_is_exact_and_reads_back():
    words = "(red cube AND sphere AND metal) OR (blue AND cylinder AND large cube) OR (green AND no cube)"
    rule, scenes = parse_rule(words), random_scenes(300)
    negation = rule.negation()
    assert str(negation) == f"NOT ({rule})"
    assert parse_rule(str(negation)) == negation != rule == negation.negation()
    assert [not negation.holds(objects) for objects in scenes] == list(map(rule.holds, scenes))
    assert str(parse_rule("NOT (a cube AND a sphere)")) == "no sphere OR no cube"
    with pytest.raises(ConconError, match="around a whole rule"):
        parse_rule("NOT (a cube AND red) AND a sphere")


def test_in_a_flat_table_words_of_one_object_and_a_conjunction_are_one_rule():
    rule = parse_rule("a blond object with smiling=yes", FACES)
    learner = in_turn([labelled(rule, random_scenes(300, seed, FACES, objects=1)) for seed in range(2)])
    assert (learner.rule_, str(learner.rule_), learner.outcome_) == (rule, "hair = blond AND smiling", "one rule")
    apart = parse_rule("a blond object AND an object with smiling=yes", learner.vocabulary_)
    assert (learner.rule_, hash(learner.rule_)) == (apart, hash(apart))
    assert learner.revise(rule=apart).history_[-1].settled_by_user


def test_a_flat_tables_settling_scene_is_one_whole_object():
    rule, shortcut = (
        parse_rule(words, FACES) for words in ("a blond object with smiling=yes", "an object with hat=yes")
    )
    rows = [row for row in random_scenes(900, 0, FACES, objects=1) if rule.holds(row) == shortcut.holds(row)]
    learner = in_turn([labelled(rule, rows)])
    assert {learner.rule_, *(rival.rule for rival in learner.rivals_)} == {rule, shortcut}
    ((row,),) = (rival.settling_scene for rival in learner.rivals_)
    assert row.keys() == FACES.keys()
    assert rule.holds([row]) != shortcut.holds([row])


def test_the_tasks_of_a_file_are_counted_together_unless_it_is_told_otherwise(tmp_path):
    table = write_table(tmp_path / "objects.csv", stream(KAGGLE, "strict", per_class=60))
    for flags, told, at_hand in (([], "together", [1, 2, 3]), (["--continual"], "one at a time", [1, 1, 1])):
        run = tmp_path / told
        assert f"The tasks were learned {told}" in succeeds("fit", "--data", table, "--out", run, *flags)
        assert [record["tasks_at_hand"] for record in Run.open(run).metrics()["tasks"]] == at_hand
        succeeds("report", run, "--out", run / "report")
        assert f"(120), {told}" in (run / "report/report.html").read_text()
    more = write_table(tmp_path / "more.csv", [task(KAGGLE, "blue", per_class=60, seed=9)])
    assert "the first 3 together" in succeeds("update", tmp_path / "together", more)


def test_a_file_that_is_resumed_is_still_counted_together(tmp_path):
    def stop_after_two(run):
        if len(run.learner.history_) == 2:
            raise KeyboardInterrupt

    table = write_table(tmp_path / "objects.csv", stream(KAGGLE, "strict", per_class=60))
    with pytest.raises(KeyboardInterrupt):
        fit(table, out=tmp_path / "broken", on_task=stop_after_two)
    resumed, whole = fit(None, out=tmp_path / "broken", resume=True), fit(table, out=tmp_path / "whole")
    assert resumed.learner.to_json() == whole.learner.to_json()


def test_tasks_come_as_a_list_or_a_column_in_any_order_of_scenes():
    scenes, labels, tasks = together(stream(KAGGLE, "strict", per_class=40))
    learner = RuleLearner().fit(scenes, labels, tasks=tasks)
    assert [report.positives for report in learner.history_] == [40] * 3
    assert RuleLearner().fit(scenes[::-1], labels[::-1], np.array(tasks[::-1])).rule_ == learner.rule_
    frame = pd.DataFrame([{"scene": at, "task": tasks[at]} | thing for at, own in enumerate(scenes) for thing in own])
    for arguments in (
        (frame, labels),
        (frame.drop(columns="task"), labels, tasks),
        (frame.drop(columns="task"), labels, frame["task"]),
    ):
        assert RuleLearner().fit(*arguments).to_json() == learner.to_json()


@pytest.mark.parametrize(
    ("tasks", "message"), [([0], "2 scenes and 1 entries"), (3, "Give a list"), ([0, None], "scene 1 is None")]
)
def test_tasks_that_do_not_go_with_the_scenes_are_refused(tasks, message):
    with pytest.raises(ConconError, match=message):
        RuleLearner().fit([[], []], [0, 1], tasks=tasks)


def test_the_verdict_counts_the_errors_and_sets_a_rare_class_beside_guessing(tmp_path):
    scenes, labels = labelled_by(parse_rule("a red cube").holds, 1000, words=CLEVR)
    labels[labels.index(True)] = False
    positives = sum(labels)
    output = succeeds("fit", "--data", write_table(tmp_path / "t.csv", [(scenes, labels)]), "--out", tmp_path / "run")
    assert "It gets 1 of the 1,000 training examples wrong (0.1%). Its balanced accuracy is 99.9%." in output
    assert f"score 50.0% by that measure, and get {100 - positives / 10:.1f}% right" in output


@pytest.mark.slow
@pytest.mark.parametrize("seed", ["0 1", "0 4"])
def test_a_clause_that_gathers_misread_positives_is_no_rival_at_the_real_size(seed):
    learner = problems.learned(RuleLearner(), traps.concon_tasks("disjoint", seed))
    assert (learner.rule_, learner.outcome_) == (parse_rule(KAGGLE), "one rule")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("trap", "number"),
    [
        ("one three-part shortcut, misread", 0),
        ("one three-part shortcut, misread", 3),
        ("one task, two-part shortcut", 1),
    ],
)
def test_a_tie_lists_both_causes_whole_and_unpadded(trap, number):
    result = problems.attempt(problems.Case("traps", 0, trap, "strict", number))
    assert result.solved, result.story
    assert result.outcome == "tie"
