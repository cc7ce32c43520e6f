"""The user answers back: rules a shortcut out, settles a tie, labels scenes, and takes it all back."""

import copy
import json
import shutil

import pytest
from commands import refuses, succeeds
from hypothesis import given, settings
from hypothesis import strategies as st
from saved import saved_run
from scenery import labelled_by, learn, random_scenes, task

from concon_rules import ConconError, ConconWarning, RuleLearner, Run, generate, parse_rule
from concon_rules.induction.memory.constraints import uses
from concon_rules.logic.formulas import words_in
from concon_rules.runs.store import FORMAT_VERSION
from concon_rules.scenes.vocabulary import CLEVR
from concon_rules.support.files import sole_writer

TRUTH, SHORTCUT = "a green cylinder AND a cube", "a sphere AND a red object"


@pytest.fixture(scope="module")
def tied_once():
    learner = learn([task(TRUTH, SHORTCUT, per_class=100, seed=seed) for seed in range(2)])
    assert (str(learner.rule_), [str(rival.rule) for rival in learner.rivals_]) == (SHORTCUT, [TRUTH])
    return learner


@pytest.fixture
def tied(tied_once):
    return copy.copy(tied_once)


@pytest.fixture(scope="module")
def tied_folder(tmp_path_factory):
    """Data, its answers, and a run on it that ends in a tie."""
    folder = tmp_path_factory.mktemp("tied")
    generate(
        TRUTH, folder, confounders=SHORTCUT, scenarios="strict", train=80, test=10, unconfounded=40, scenes_only=True
    )
    succeeds("fit", "--data", folder / "concon", "--out", folder / "run", "--use-scenes")
    return folder


@pytest.fixture
def tied_run(tied_folder, tmp_path):
    return shutil.copytree(tied_folder / "run", tmp_path / "run")


def verdict(learner):
    return str(learner.rule_), learner.outcome_


@pytest.mark.parametrize(
    "correction",
    [
        {"shortcut": "red"},
        {"shortcut": "Sphere"},
        {"shortcut": SHORTCUT},
        {"shortcut": [parse_rule("red")]},
        {"rule": "cube and green cylinder"},
    ],
)
def test_a_correction_settles_a_tie_and_undoing_it_restores_everything(correction, tied):
    before = tied.to_json()
    reopened = RuleLearner.from_json(tied.revise(**correction).to_json())
    assert verdict(tied) == verdict(reopened) == (TRUTH, "one rule")
    assert (len(reopened.history_), reopened.corrections_) == (2, tied.corrections_)
    assert reopened.history_[-1].settled_by_user == ("rule" in correction)
    assert reopened.undo().to_json() == before


@pytest.mark.parametrize("truth", [TRUTH, SHORTCUT])
def test_a_label_for_the_settling_scene_settles_the_tie_and_is_no_task(truth, tied):
    settling = list(tied.rivals_[0].settling_scene)
    tied.revise(scenes=[settling], labels=[parse_rule(truth).holds(settling)])
    assert verdict(RuleLearner.from_json(tied.to_json())) == (truth, "one rule")
    assert (len(tied.history_), list(map(str, tied.corrections_))) == (2, ["labelled 1 scene"])


def test_a_correction_holds_in_later_tasks_until_it_is_undone(tied):
    tied.revise(shortcut="red").partial_fit(*task(TRUTH, SHORTCUT, per_class=100, seed=2))
    assert verdict(tied) == (TRUTH, "one rule")
    assert tied.undo().outcome_ == "tie"
    assert {str(tied.rule_), *(str(rival.rule) for rival in tied.rivals_)} == {TRUTH, SHORTCUT}


def test_a_task_that_contradicts_the_users_rule_overrules_it_with_a_warning(tied):
    with pytest.warns(ConconWarning, match="contradicts the rule that you chose"):
        tied.revise(rule=SHORTCUT).partial_fit(*task(TRUTH))
    assert (*verdict(tied), tied.history_[-1].settled_by_user) == (TRUTH, "one rule", False)


def test_ruling_out_a_word_leaves_the_rest_of_the_rule():
    learner = RuleLearner().fit(*task("a large gray cube AND a cylinder", absent=["a large red cube"]))
    assert "gray" in str(learner.rule_)
    with pytest.warns(ConconWarning, match="No rule that the learner holds fits"):
        learner.revise(shortcut="gray")
    assert verdict(learner) == ("a cylinder AND a large cube", "nothing fits")


@settings(max_examples=10)
@given(
    st.lists(st.sampled_from([word for words in CLEVR.values() for word in words]), min_size=1, max_size=3, unique=True)
)
@pytest.mark.filterwarnings("ignore::concon_rules.ConconWarning")
def test_no_rule_that_is_shown_uses_a_word_that_was_ruled_out(tied_once, words):
    learner = copy.copy(tied_once).revise(shortcut=words)
    assert not any(word in str(leader.rule) for word in words for leader in learner.history_[-1].leaders)
    for _ in words:
        learner.undo()
    assert learner.to_json() == tied_once.to_json()


@pytest.mark.parametrize(
    ("correction", "message"),
    [
        ({}, "nothing to revise"),
        ({"shortcut": "purpel"}, "Did you mean 'purple'"),
        ({"shortcut": "an object"}, "would rule out every rule"),
        ({"shortcut": ["red", 3]}, "rule"),
        ({"rule": "a metal object"}, "The examples contradict 'a metal object'"),
        ({"shortcut": "red", "rule": SHORTCUT}, "which you ruled out"),
        ({"scenes": [[]], "labels": ["maybe"]}, "There is no class 'maybe'"),
        ({"scenes": [[]] * 101, "labels": [0] * 101}, "1 to 100 scenes"),
        ({"rule": TRUTH, "labels": [1]}, "labels without scenes"),
    ],
)
def test_a_correction_that_cannot_be_made_is_refused_and_changes_nothing(correction, message, tied):
    before = tied.to_json()
    with pytest.raises(ConconError, match=message):
        tied.revise(**correction)
    assert tied.to_json() == before


def test_the_same_correction_twice_is_recorded_once(tied):
    with pytest.warns(ConconWarning, match="You already ruled out"):
        tied.revise(shortcut="red").revise(shortcut="a red object")
    assert len(tied.corrections_) == 1


def test_among_several_classes_a_shortcut_may_be_one_classs_alone():
    rules = {"a": "a large cube", "b": "a blue cylinder", "c": "a small metal sphere"}
    rules = {name: parse_rule(words) for name, words in rules.items()}
    scenes = [s for s in random_scenes(900) if sum(rule.holds(s) for rule in rules.values()) == 1]
    labels = [next(name for name, rule in rules.items() if rule.holds(s)) for s in scenes]
    learner = RuleLearner().fit(scenes, labels)
    assert learner.revise(shortcut="a: blue").rules_ == rules
    assert "blue" not in str(learner.revise(shortcut={"b": "blue"}).rules_["b"])
    assert [correction.label for correction in learner.corrections_] == ["a", "b"]


def test_corrections_outlive_a_vocabulary_that_grows():
    words = {"kind": ["cat", "dog", "cow", "hen"], "age": ["young", "old"]}
    rule = parse_rule("a young cat", words)
    learner = RuleLearner(vocabulary="infer").fit(*labelled_by(rule.holds, 200, words=words)).revise(shortcut="cow")
    more = words | {"kind": [*words["kind"], "ant"]}
    learner.partial_fit(*labelled_by(parse_rule("a young cat", more).holds, 200, words=more))
    reopened = RuleLearner.from_json(learner.to_json())
    assert (str(reopened.rule_), list(map(str, reopened.corrections_))) == ("a young cat", ['ruled out "a cow"'])


def pets():
    """One object a scene, and every dog in snow."""
    scenes = [[{"kind": "dog", "place": "snow"}], *([{"kind": "cat", "place": p}] for p in ("grass", "sand"))] * 40
    return RuleLearner(vocabulary="infer").fit(scenes, [1, 0, 0] * 40)


@pytest.mark.parametrize(
    ("shortcut", "rule", "is_barred"),
    [
        ("snow", "no grass object AND no sand object", True),
        ("snow dog", "a dog AND no grass dog AND no sand object", True),
        ("snow", "a dog AND no grass dog", False),
        ("snow", "a dog AND no grass cat AND no sand cat", False),
    ],
)
def test_a_shortcut_cannot_come_back_as_the_absence_of_every_other_value(shortcut, rule, is_barred):
    words = pets().vocabulary_
    assert uses(parse_rule(rule, words).clauses, parse_rule(shortcut, words)) == is_barred


@pytest.mark.parametrize(
    ("thing", "message"),
    [
        ({"kind": "dgo"}, "No task had the kind 'dgo'. Did you mean 'dog'"),
        ({"kind": "cat", "plaice": "snow"}, "No task had the attribute 'plaice'.*Did you mean 'place'"),
    ],
)
@pytest.mark.filterwarnings("ignore:No rule that the learner holds")
def test_a_mistyped_word_in_a_labelled_scene_is_named(thing, message):
    with pytest.warns(ConconWarning, match=message):
        pets().revise(scenes=[[thing]], labels=[0])


def test_a_scene_cannot_be_given_two_labels(tied):
    settling = list(tied.rivals_[0].settling_scene)
    with pytest.raises(ConconError, match="the same scene is also labelled 0"):
        tied.revise(scenes=[settling], labels=[0]).revise(scenes=[settling], labels=[1])


def test_an_attribute_given_as_a_shortcut_rules_out_all_its_values_and_is_no_rule():
    learner = RuleLearner.from_json(pets().revise(shortcut="place").to_json())
    assert learner.outcome_ == "one rule"
    assert {term.attribute for rule in learner.rules_.values() for term in words_in(rule.clauses)} == {"kind"}
    with pytest.raises(ConconError, match=r"'place' is an attribute\. Name one of its values: .*snow"):
        learner.revise(rule={next(iter(learner.rules_)): "place"})


def test_among_several_classes_each_may_have_a_list_of_shortcuts_and_a_mistyped_class_is_named():
    kinds = ["cat", "dog", "cow"]
    scenes = [[{"kind": kind, "place": place}] for kind, place in zip(kinds, ["sand", "snow", "grass"], strict=True)]
    learner = RuleLearner(vocabulary="infer").fit(scenes * 30, [f"{kind}s" for kind in kinds] * 30)
    learner.revise(shortcut={"cats": ["sand", "snow"]})
    assert [(made.label, str(made.rule)) for made in learner.corrections_] == [
        ("cats", "place = sand"),
        ("cats", "place = snow"),
    ]
    with pytest.raises(ConconError, match="Did you mean 'dogs'"):
        learner.revise(rule="dog: a dog")


def test_a_choice_that_a_later_one_replaced_is_said_to_stand_no_longer(tied_run):
    succeeds("revise", tied_run, "--rule", SHORTCUT)
    told = succeeds("revise", tied_run, "--rule", TRUTH)
    assert f'chose "{SHORTCUT}", which no longer stands; chose "{TRUTH}"\n' in told


def test_the_command_records_a_correction_which_predictions_and_the_report_follow(tied_run, tied_folder, tmp_path):
    before, submission = json.loads((tied_run / "metrics.json").read_text()), (tied_run / "labels.csv").read_bytes()
    told = succeeds("revise", tied_run, "--shortcut", "red")
    assert f"Rule: {TRUTH}\n" in told
    assert "labels.csv is from before this change" in told
    assert (tied_run / "labels.csv").read_bytes() == submission
    metrics = json.loads((tied_run / "metrics.json").read_text())
    assert (metrics["rule"], metrics["scored_rule"]) == (TRUTH, SHORTCUT)
    assert [(made["kind"], made["rule"]) for made in metrics["corrections"]] == [("shortcut", "a red object")]

    scores = Run.open(tied_run).evaluate(tied_folder / "concon", labels=tied_folder / "truth/labels.csv")["scores"]
    assert scores["unconfounded"]["accuracy"] == 1
    succeeds("report", tied_run, "--out", tmp_path / "report")
    page = (tmp_path / "report/report.html").read_text()
    assert "you ruled out &#34;a red object&#34;" in page
    assert f"{SHORTCUT} (before your correction)" in page
    assert "one rule, after your correction" in page

    assert "Undone" in succeeds("revise", tied_run, "--undo")
    after = json.loads((tied_run / "metrics.json").read_text())
    assert [after[key] for key in ("rule", "history", "corrections")] == [before["rule"], before["history"], []]
    assert len(list((tied_run / "model").iterdir())) == 2


def test_the_users_own_choice_is_not_called_certain(scene_run):
    assert not Run.open(scene_run).revise(rule=Run.open(scene_run).rule).metrics()["certain"]
    assert Run.open(scene_run).undo().metrics()["certain"]


def test_the_command_refuses_what_it_cannot_do_and_leaves_the_run(tied_run):
    before = {path: path.read_bytes() for path in (tied_run / "model").iterdir()}
    assert "Give --shortcut or --rule" in refuses("revise", tied_run)
    assert "--undo alone" in refuses("revise", tied_run, "--undo", "--shortcut", "red")
    assert "no correction to undo" in refuses("revise", tied_run, "--undo")
    assert "Give --rule once" in refuses("revise", tied_run, "--rule", TRUTH, "--rule", SHORTCUT)
    with sole_writer(tied_run):
        assert "Another process" in refuses("revise", tied_run, "--shortcut", "red")
    assert {path: path.read_bytes() for path in (tied_run / "model").iterdir()} == before


@pytest.mark.filterwarnings("ignore:No rule that the learner holds")
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_run_of_every_format_takes_a_correction_and_gives_it_back(version, tmp_path):
    run = Run.open(saved_run(version, tmp_path / "run"))
    history, weights = run.learner.history_, (run.path / "model/weights-2.safetensors").read_bytes()
    reopened = Run.open(run.revise(shortcut="blue").path)
    assert "blue" not in str(reopened.rule)
    assert reopened.rule != parse_rule("a sphere AND a metal object")  # the last task's shortcut does not step in
    *earlier, last = Run.open(run.path).undo().learner.history_
    assert (*earlier, last.rule, last.outcome) == (*history[:-1], history[-1].rule, history[-1].outcome)
    assert last == history[-1] or run.learner.corrections_[1:]  # with an earlier correction in force, it chooses anew
    assert (run.path / "model/weights-2.safetensors").read_bytes() == weights
