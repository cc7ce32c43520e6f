"""Sets, thresholds, counts of values and richer pairs are learned, one task at a time too, and stay out elsewhere."""

import random
import re

import problems
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenery import learn, random_scenes, together

from concon_rules import Language, RuleLearner, parse_rule
from concon_rules.induction.neighbours import in_clauses, in_sets
from concon_rules.logic.bitsets import SceneBits
from concon_rules.logic.formulas import allows, formula_of
from concon_rules.scenes.reader import read_scenes
from concon_rules.scenes.vocabulary import declared

STREET = {"kind": ["bicycle", "bus", "car", "dog", "horse", "motorcycle", "person", "tree", "truck"]}
SHAPES = {"color": ["red", "blue"], "shape": ["circle", "triangle"]}
BOXES = {"kind": ["car", "dog", "tree"], "area": [at / 100 for at in range(1, 60)]}
KINDS = {
    "sets": ("a bicycle, horse or motorcycle AND a person", STREET, ("a dog", "a tree")),
    "thresholds": ("a car with area > 0.2", BOXES, ("a dog", "a tree")),
    "variety": ("exactly one of bicycle, bus, car and motorcycle", STREET, ("a dog", "a tree")),
    "joint_relations": ("a triangle above an object of another color", SHAPES, ("a circle on the left", "red")),
    "pair_counts": ("a triangle below at least two red objects", SHAPES, ("a circle on the left", "a blue circle")),
}

PARTS = ["a bus", "a car", "a bus or dog", "no bus", "no dog", "no bus or dog", "at least two cars"]
STREETS = SceneBits(read_scenes(random_scenes(300, words=STREET), declared(STREET)))


def tasks_for(words, vocabulary, shortcuts):
    """Of the scenes in which a task's shortcut disagrees with the rule, it keeps a tenth."""
    rule, rng = parse_rule(words, vocabulary), random.Random(0)
    for seed, shortcut in enumerate(parse_rule(each, vocabulary) for each in shortcuts):
        drawn = random_scenes(700, seed, vocabulary, objects=4, placed=vocabulary is SHAPES)
        scenes = [scene for scene in drawn if rule.holds(scene) == shortcut.holds(scene) or rng.random() < 0.1]
        yield scenes, [int(rule.holds(scene)) for scene in scenes]


@pytest.mark.parametrize("switch", KINDS)
def test_each_kind_is_learned_one_task_at_a_time_and_saved(switch):
    words, *_ = KINDS[switch]
    first, second = tasks_for(*KINDS[switch])
    saved = RuleLearner(vocabulary="infer").partial_fit(*first).to_json()
    learner = RuleLearner.from_json(saved)
    assert learner.to_json() == saved
    assert str(learner.partial_fit(*second).rule_) == words
    assert learner.revise(rule=words).history_[-1].settled_by_user
    assert [learner.explain(scene).holds for scene in second[0][:20]] == list(map(bool, second[1][:20]))


@pytest.mark.slow
@pytest.mark.parametrize("switch", KINDS)
def test_a_kind_that_is_switched_off_is_not_searched(switch):
    language = Language(**{switch: False})
    learner = RuleLearner(vocabulary="infer", language=language).fit(*together(list(tasks_for(*KINDS[switch]))))
    assert all(allows(language, each.rule.short_form.clauses) for each in learner.history_[-1].leaders)


@given(st.lists(st.lists(st.sampled_from(PARTS), min_size=1, max_size=3), min_size=1, max_size=3))
def test_a_rule_means_the_same_in_sets_and_in_clauses(clauses):
    formula = formula_of([parse_rule(part, STREET).clauses[0][0] for part in clause] for clause in clauses)
    others = [*in_sets(formula), in_clauses(formula)]
    assert all(all(other) for other in others)  # no clause is left empty
    assert (STREETS.truth(others) == STREETS.truth([formula])).all()


def test_several_clauses_of_the_other_class_become_one_with_a_count_of_values():
    rule = parse_rule("a person AND exactly one of bicycle and car", STREET)
    scenes = random_scenes(600, words=STREET)
    assert str(RuleLearner(vocabulary=STREET).fit(scenes, list(map(rule.holds, scenes))).rule_) == str(rule)


@pytest.mark.slow
@pytest.mark.parametrize(("scenario", "number"), [("strict", 27), ("disjoint", 39)])
def test_twins_stay_out_of_the_rule_though_they_turn_misread_negatives_away(scenario, number):
    result = problems.attempt(problems.Case("rule suite", 0, "lifelike", scenario, number))
    assert (result.exact, result.outcome) == (True, "one rule")


def test_a_rule_that_truly_compares_any_objects_is_still_found():
    rule = parse_rule("at least four different colors")
    scenes = random_scenes(400)
    assert RuleLearner().fit(scenes, list(map(rule.holds, scenes))).score(scenes, list(map(rule.holds, scenes))) == 1


def rows(ages, rng):
    scenes = [[{"age": age, "hours": rng.randint(1, 80)}] for age in ages]
    return scenes, [int(row["age"] > 47 and row["hours"] <= 40) for (row,) in scenes]


def test_a_later_task_moves_a_threshold_and_its_earlier_counts_are_proved():
    rng = random.Random(0)
    with_a_gap = rows([age for age in range(18, 80) if not 44 < age < 56] * 10, rng)
    learner = learn([with_a_gap], vocabulary="infer")
    assert (str(learner.rule_), learner.outcome_) == ("age > 50 AND hours <= 40", "one rule")
    learner.partial_fit(*rows(list(range(18, 80)) * 10, rng))
    assert (str(learner.rule_), learner.outcome_) == ("age > 47 AND hours <= 40", "one rule")
    assert learner.history_[-1].training.tasks == (0, 1)


def test_tasks_that_only_cover_other_ages_have_no_shortcut():
    rng = random.Random(0)
    report = learn(
        [rows(list(ages) * 12, rng) for ages in (range(40, 60), range(10, 90))], vocabulary="infer"
    ).history_[-1]
    assert (str(report.rule), report.outcome, report.shortcut_strengths) == ("age > 47 AND hours <= 40", "one rule", ())


def test_a_threshold_is_named_as_a_shortcut():
    rng, tasks = random.Random(0), []
    for shortcut in (lambda row: row["hours"] > 33, lambda row: row["pay"] <= 700, lambda row: row["hat"]):
        drawn = [
            {name: rng.randrange(top) for name, top in (("age", 80), ("hours", 70), ("pay", 1500), ("hat", 2))}
            for _ in range(900)
        ]
        kept = [row for row in drawn if (row["age"] > 47) == shortcut(row) or rng.random() < 0.03]
        tasks.append(([[row] for row in kept], [int(row["age"] > 47) for row in kept]))
    report = learn(tasks, vocabulary="infer").history_[-1]
    assert str(report.rule) == "age > 47"
    assert re.fullmatch(r"hours > 33; pay <= 7[01]\d; hat", "; ".join(str(s.rule) for s in report.shortcut_strengths))


def test_a_relation_that_only_the_positives_show_is_a_rival():
    words = {"color": ["red", "blue", "green"], "shape": ["circle", "square", "triangle"]}
    wide, whole = (
        parse_rule(f"a red triangle near an object{end}", words) for end in ("", " of another color and shape")
    )
    drawn = random_scenes(1500, words=words, objects=4, placed=True)
    scenes = [s for s in drawn if whole.holds(s)][:40] + [s for s in drawn if not wide.holds(s)][:80]
    learner = RuleLearner(vocabulary=words).fit(scenes, list(map(whole.holds, scenes)))
    assert whole in [learner.rule_, *(rival.rule for rival in learner.rivals_)]
