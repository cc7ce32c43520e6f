"""A shortcut is never called certain, and the user is told what each word rests on."""

import itertools
import random
import warnings
from functools import cache

import pytest
from commands import succeeds
from marks import slow
from scenery import RULE, labelled_by, learn, stream, task
from traps import KINDS, Trap

from concon_rules import ConconWarning, RuleLearner, Run, fit, parse_rule
from concon_rules.reporting.text.wording import how_to_settle

SLOW_KINDS = {
    "three clauses of three objects",
    "four clauses",
    "ten objects",
    "Colored MNIST",
    "one three-part shortcut, misread",
    "two-part shortcuts, two clauses",
    "Colored MNIST, two-part shortcut",
}


@cache
def trapped(kind, seed):
    """A trap and the learner that has learned it, which tests share and must not change."""
    trap = Trap(KINDS[kind], seed)
    return trap, learn(trap.tasks())


def listed(learner):
    return [learner.rule_, *(rival.rule for rival in learner.rivals_)]


@pytest.mark.xdist_group("trapped")
@pytest.mark.filterwarnings("ignore:.*are copies")
@pytest.mark.parametrize("kind", [pytest.param(k, marks=[pytest.mark.slow] * (k in SLOW_KINDS)) for k in KINDS])
def test_a_trap_ends_in_the_true_rule_or_in_a_tie_with_the_shortcut(kind):
    trap, learner = trapped(kind, "0")
    if KINDS[kind].undecidable:
        assert learner.outcome_ == "tie"
        assert trap.rule in listed(learner)
        assert trap.shortcuts[0] in listed(learner)
    else:
        assert (learner.rule_, learner.outcome_) == (trap.rule, "one rule")
    for rival in learner.rivals_:
        assert rival.rule.holds(rival.settling_scene) != learner.rule_.holds(rival.settling_scene)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "strengths"),
    [("Colored MNIST", (0.9, 0.8)), ("Colored MNIST, two-part shortcut", (0.9, 0.8))],
)
def test_a_drifting_shortcut_is_named_with_its_strength_in_each_task(kind, strengths):
    trap = Trap(KINDS[kind], "1")
    (shortcut,) = learn(trap.tasks()).history_[-1].shortcut_strengths
    assert (shortcut.rule, shortcut.tasks, shortcut.drifts) == (trap.shortcuts[0], (0, 1), True)
    assert shortcut.strengths == pytest.approx(strengths, abs=0.03)


@pytest.mark.xdist_group("trapped")
@pytest.mark.parametrize("seed", ["0", *slow("1", "2")])
def test_each_tasks_shortcut_is_named_when_it_is_right_only_four_times_in_five(seed):
    trap, learner = trapped("shortcuts right 80% of the time", seed)
    named = learner.history_[-1].shortcut_strengths
    for number, shortcut in enumerate(trap.shortcuts):
        (found,) = (each for each in named if number in each.tasks)
        assert (found.rule, found.strengths[number]) == (shortcut, pytest.approx(0.8, abs=0.05))


def test_each_tasks_shortcut_is_named_when_it_has_several_parts():
    shortcuts = ["a red object AND a cube", "a green object AND a cyan object", "a large yellow metal object"]
    named = learn(stream(RULE, "strict", shortcuts, objects=5)).history_[-1].shortcut_strengths
    assert [(each.rule, each.tasks) for each in named] == [(parse_rule(s), (at,)) for at, s in enumerate(shortcuts)]


@pytest.mark.parametrize("number", [3, *slow(5)])
def test_the_commonplace_part_of_one_tasks_shortcut_stays_out_of_the_rule(number):
    """Nearly every scene has a rubber object, or a large one, so demanding it costs no more than misreading does."""
    trap = Trap(KINDS["two-part shortcuts"], f"31 two-part shortcuts {number}")
    assert learn(trap.tasks()).rule_ == trap.rule


@pytest.mark.xdist_group("trapped")
def test_a_rival_is_not_also_told_as_dropped_and_its_settling_scene_says_which_way():
    _, learner = trapped("one steady shortcut, wrong labels", "0")
    for report in learner.history_:
        assert not {dropped.rule for dropped in report.dropped} & {rival.rule for rival in report.rivals}
    rival = learner.rivals_[0]
    verb = "accepts" if learner.rule_.holds(rival.settling_scene) else "rejects"
    assert f"and the rule {verb} it." in how_to_settle(rival, learner.history_[-1])


def test_a_needed_word_comes_with_the_number_of_negatives_that_lack_only_it():
    rule = parse_rule("a sphere AND a small cube")
    tasks = [labelled_by(rule.holds, 400, seed=seed) for seed in range(2)]
    grounds = {ground.part: ground for ground in learn(tasks).history_[-1].grounds}
    without = {"a sphere": "a small cube", "a small cube": "a sphere", "small": "a sphere AND a cube"}
    without["cube"] = "a sphere AND a small object"
    assert grounds.keys() == without.keys()
    negatives = [objects for scenes, _ in tasks for objects in scenes if not rule.holds(objects)]
    for part, wider in without.items():
        assert (grounds[part].status, grounds[part].negatives) == (
            "needed",
            sum(map(parse_rule(wider).holds, negatives)),
        )


def test_a_word_that_no_negative_could_test_is_said_to_rest_on_the_positives():
    report = learn(stream("a sphere AND a small cube", "disjoint")).history_[-1]
    (small,) = (ground for ground in report.grounds if ground.part == "small")
    assert (small.status, small.negatives) == ("untested", 0)
    assert "rests on the positives" in small.reason


def test_a_word_that_rides_on_the_rule_is_named_as_a_shortcut():
    rng, rule = random.Random(0), parse_rule("a large cube AND a large cylinder")
    scenes, labels = labelled_by(rule.holds, 1500, objects=5)
    for objects in itertools.compress(scenes, labels):
        rng.choice([o for o in objects if (o["size"], o["shape"]) == ("large", "cube")])["color"] = "gray"
    report = RuleLearner().fit(scenes, labels).history_[-1]
    assert report.rule == rule
    assert [(g.name, g.status, g.negatives) for g in report.refuted] == [
        ('"gray" in "a large gray cube"', "refuted", 0)
    ]
    assert "negatives would lack only this, and none did" in report.refuted[0].reason


@pytest.mark.parametrize("seed", range(8))
def test_a_word_is_not_dismissed_because_its_object_predicts_the_task_alone(seed):
    rule = "a small yellow sphere AND a large blue sphere"
    learner = RuleLearner().fit(*task(rule, seed=seed, objects=6))
    assert parse_rule(rule) in listed(learner)


@pytest.mark.slow
def test_misread_sizes_do_not_refute_a_word_that_only_the_positives_show():
    rng, tasks = random.Random(0), stream("a sphere AND a small cube", "disjoint", per_class=1500)
    for thing in (thing for scenes, _ in tasks for objects in scenes for thing in objects if rng.random() < 0.01):
        thing["size"] = "large" if thing["size"] == "small" else "small"
    assert str(learn(tasks).rule_) == "a sphere AND a small cube"


def test_copies_without_places_count_once_but_a_small_world_repeats_by_chance():
    scenes, labels = task("a green cylinder AND a cube", per_class=100)
    with pytest.warns(ConconWarning, match="90 scenes of the task are copies"):
        copied = RuleLearner().fit(scenes[:10] * 10 + scenes[100:], labels)
    assert copied.history_ == RuleLearner().fit(scenes[:10] + scenes[100:], labels[:10] + labels[100:]).history_

    words = {"kind": ["cat", "dog", "cow"], "age": ["young", "old"]}
    examples = labelled_by(parse_rule("a young cat", words).holds, 600, words=words, objects=2)
    with warnings.catch_warnings(action="error"):
        report = RuleLearner(vocabulary=words).fit(*examples).history_[0]
    assert report.positives + report.negatives == 600


def test_the_command_says_what_the_rule_rests_on_in_a_readers_words(scene_run):
    told = " ".join(succeeds("explain", scene_run).split())
    assert f"Rule: {RULE} It makes no error on the 360 training examples." in told
    assert 'Why each part is there: "a sphere" needed: it alone rules out' in told
    assert "shortcut: a metal object, right 100.0% of the time in this task" in told
    assert "a red object" in told.partition("Shortcuts, and how often each is right")[2]
    assert not any(jargon in told for jargon in ("nats", "rule or shortcut", " before", " left", "Only one task"))
    assert Run.open(scene_run).metrics()["certain"]


def test_one_task_is_never_certain_and_is_said_to_be_the_only_one(tmp_path):
    scenes, labels = labelled_by(parse_rule("a red cube").holds, 300)
    rows = [f"{at},{label},{o['shape']},{o['color']}" for at, label in enumerate(map(int, labels)) for o in scenes[at]]
    (tmp_path / "objects.csv").write_text("\n".join(["scene,label,shape,color", *rows]))
    assert "Only one task was seen" in succeeds("fit", "--data", tmp_path / "objects.csv", "--out", tmp_path / "run")
    metrics = Run.open(tmp_path / "run").metrics()
    assert (metrics["outcome"], metrics["certain"]) == ("one rule", False)
    succeeds("report", tmp_path / "run", "--out", tmp_path / "report")
    page = (tmp_path / "report/report.html").read_text()
    assert "Only one task was seen" in page
    assert 'class="verdict certain"' not in page


def test_an_unfinished_run_says_so_wherever_it_is_used_until_it_is_resumed(scenes, tmp_path):
    def stop_after_two(run):
        if len(run.learner.history_) == 2:
            raise KeyboardInterrupt

    run, unlabelled = tmp_path / "run", scenes / "unconf"
    with pytest.raises(KeyboardInterrupt):
        fit(scenes, "strict", run, use_scenes=True, on_task=stop_after_two)
    with pytest.warns(ConconWarning, match="is unfinished: it has not learned t2"):
        metrics = Run.open(run).metrics()
    assert (metrics["unfinished"], metrics["outcome"], metrics["certain"]) == (["t2"], "one rule", False)
    for use in (
        ["explain", run],
        ["evaluate", run, "--data", scenes],
        ["predict", run, unlabelled, "--out", tmp_path / "p.csv"],
        ["perceive", run, unlabelled, "--out", tmp_path / "p.json"],
        ["revise", run, "--shortcut", "metal"],
        ["report", run, "--out", tmp_path / "report"],
    ):
        assert "is unfinished" in succeeds(*use)
    assert "The run is unfinished" in (tmp_path / "report/report.html").read_text()
    assert "unfinished" not in succeeds("fit", "--out", run, "--resume").replace(str(run), "")
    assert Run.open(run).metrics()["certain"]
