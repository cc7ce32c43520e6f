"""What earlier releases saved opens whole, and goes on learning."""

import json
import random

import problems
import pytest
from commands import succeeds
from paths import SAVED_RUNS
from saved import saved_run
from scenery import RULE, labelled_by, stream

from concon_rules import RuleLearner, Run, parse_rule
from concon_rules.runs.store import FORMAT_VERSION
from concon_rules.scenes.vocabulary import as_kind


def limited_to(now, saved):
    """`now` without the keys that a later format added."""
    if isinstance(now, dict) and isinstance(saved, dict):
        return {key: limited_to(value, saved[key]) for key, value in now.items() if key in saved}
    if isinstance(now, list) and isinstance(saved, list) and len(now) == len(saved):
        return list(map(limited_to, now, saved))
    return now


@pytest.mark.parametrize("version", [pytest.param(1, marks=pytest.mark.figures), *range(2, FORMAT_VERSION + 1)])
def test_a_saved_run_of_every_format_opens_whole(version, tmp_path):
    saved = SAVED_RUNS / f"format-{version}"
    assert json.loads((saved / "run/model/run.json").read_text())["format_version"] == version
    run, expected = Run.open(saved_run(version, tmp_path / "run")), json.loads((saved / "run/metrics.json").read_text())
    metrics = limited_to(json.loads(json.dumps(run.metrics())), expected)
    assert metrics.pop("memory")["exemplars"] == expected.pop("memory")["exemplars"] > 0
    assert metrics == expected

    seen, truth = run.perceive(saved / "image.png")[0], json.loads((saved / "image.json").read_text())
    assert sorted(map(as_kind, seen["objects"])) == sorted(map(as_kind, truth["objects"]))
    succeeds("report", run.path, "--out", tmp_path / "report")
    page = (tmp_path / "report/report.html").read_text()
    assert "data:image/jpeg" in page
    assert ("No held-out images were compared" if version < 4 else "None of the held-out images is the same") in page


@pytest.mark.slow
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_saved_run_of_every_format_goes_on_learning(version, few_images, tmp_path):
    run = Run.open(saved_run(version, tmp_path / "run"))
    before, kept = run.learner.history_, (run.learner.n_exemplars_, run.metrics()["memory"]["exemplars"])
    run.update(few_images / "strict/train/images/t2")
    reopened = Run.open(run.path)
    assert (reopened.learner.history_[:-1], reopened.rule) == (before, parse_rule(RULE))
    # The buffer is still split as it was, between scenes and cut-outs.
    assert (reopened.learner.n_exemplars_, reopened.metrics()["memory"]["exemplars"]) == kept


def test_a_saved_run_of_a_learned_world_opens_whole():
    saved = SAVED_RUNS / "format-5"
    run, expected = Run.open(saved / "flat-run"), json.loads((saved / "flat-run/metrics.json").read_text())
    assert limited_to(run.metrics()["world"], expected["world"]) == expected["world"]
    assert (str(run.rule), run.metrics()["memory"]["exemplars"]) == (expected["rule"], 10)
    seen, truth = run.perceive(saved / "flat.png")[0], json.loads((saved / "flat.json").read_text())
    assert sorted([t["size"], t["color"], t["shape"]] for t in seen["objects"]) == truth


def test_a_learner_of_format_1_settles_its_tie_on_later_tasks():
    """It was saved after the first task of this stream, in which nothing shows that the cube must be small."""
    learner = RuleLearner.from_json((SAVED_RUNS / "format-1/learner.json").read_text())
    assert (learner.outcome_, learner.n_exemplars_) == ("tie", 10)
    for scenes, labels in stream("a sphere AND a small cube", "disjoint")[1:]:
        learner = RuleLearner.from_json(learner.partial_fit(scenes, labels).to_json())
    assert (str(learner.rule_), learner.outcome_) == ("a sphere AND a small cube", "one rule")


def test_a_learner_of_format_2_keeps_its_words_classes_and_language():
    learner = RuleLearner.from_json((SAVED_RUNS / "format-2/learner.json").read_text())
    rules = {"quiet": "no dog", "walk": "a dog near a person", "stray": "a dog AND no dog near a person"}
    rules = {name: parse_rule(words, learner.vocabulary_) for name, words in rules.items()}
    assert (learner.rules_, learner.language.clauses, learner.n_exemplars_) == (rules, 2, 10)

    def label(objects):
        return next(name for name, rule in rules.items() if rule.holds(objects))

    assert learner.partial_fit(*labelled_by(label, 300, seed=1, words=learner.vocabulary_, placed=True)).rules_ == rules


def test_a_learner_of_format_3_keeps_its_corrections_and_can_undo_them():
    """It was saved in a tie, after a word was ruled out and the settling scene was labelled."""
    learner = RuleLearner.from_json((SAVED_RUNS / "format-3/learner.json").read_text())
    assert list(map(str, learner.corrections_)) == ['ruled out "a metal object"', "labelled 1 scene"]
    assert (str(learner.rule_), learner.outcome_) == ("a green cylinder AND a cube", "one rule")
    assert learner.undo().outcome_ == "tie"


def test_a_learner_of_format_7_finds_the_short_rule_of_its_earlier_class():
    """It was saved after two tasks of this stream, when only the later class, `ok`, could have a rule."""
    learner = RuleLearner.from_json((SAVED_RUNS / "format-7/learner.json").read_text())
    assert (str(learner.rule_), learner.outcome_) == ("at least four small rubber objects", "tie")
    scenes, labels = stream("a sphere AND a small cube", "disjoint")[2]
    learner.partial_fit(scenes, [("ok", "defect")[label] for label in labels])
    assert (learner.rule_.negation(), learner.outcome_) == (parse_rule("a sphere AND a small cube"), "one rule")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("version", "family", "scenario", "number"),
    [(1, "disjunctive", "disjoint", 7), (7, "mislabelled", "disjoint", 8), (7, "lifelike", "strict", 9)],
)
def test_an_old_learner_ends_with_the_true_rule_though_it_counted_other_things(version, family, scenario, number):
    """The first two never counted the true rule, and the last does not know in which scenes its errors fell."""
    truth, tasks, _ = problems.rule_problem(problems.Case("rule suite", 1, family, scenario, number))
    learner = RuleLearner.from_json((SAVED_RUNS / f"format-{version}/learner-{family}.json").read_text())
    problems.learned(learner, tasks[len(learner.history_) :])
    assert (learner.rule_, learner.outcome_) == (truth, "one rule")


def test_a_learner_whose_numbers_were_words_goes_on_to_a_threshold():
    """Format 7 learned 300 rows like these, of the ages 30 to 60, and took "?" for a job."""
    learner, rng = RuleLearner.from_json((SAVED_RUNS / "format-7/learner-table.json").read_text()), random.Random(1)
    assert (str(learner.rule_), learner.outcome_) == ("an object with hat=1", "nothing fits")
    rows = [{"age": rng.randint(20, 70), "job": rng.choice(["cook", "?"]), "hat": at % 2} for at in range(300)]
    learner.partial_fit([[row] for row in rows], [row["age"] > 47 and row["hat"] for row in rows])
    assert (str(learner.rule_), learner.outcome_) == ("age > 47 AND hat", "one rule")
