import dataclasses
import itertools

import numpy as np
import pytest
from concon_rules.induction.coincidence import Chance, Mix
from hypothesis import given
from hypothesis import strategies as st
from scenery import scene

from concon_rules import ConconError, Rule, parse_rule
from concon_rules.induction import space
from concon_rules.logic.explaining import explain
from concon_rules.logic.probability import RuleProbability
from concon_rules.logic.rules import holds_for, settling_scene
from concon_rules.scenes.clevr import KINDS, read_scene

broad = [number for number, pattern in enumerate(space.PATTERNS) if len(pattern.words) <= 2]
numbers = st.sampled_from(broad) | st.integers(0, space.TRUE - 1)
clause_lists = st.lists(st.lists(numbers, min_size=1, max_size=3), min_size=1, max_size=2)
scenes = st.lists(st.integers(0, len(KINDS) - 1), max_size=10)


def as_rule(clauses):
    return Rule([space.PATTERNS[number] for number in clause] for clause in clauses)


def as_array(clauses):
    padded = [clause + [space.TRUE] * (3 - len(clause)) for clause in clauses] + [[space.FALSE] * 3]
    return np.array([padded[:2]], np.uint16)


def plainly(clauses, kinds):
    def matched(number):
        return any(set(space.PATTERNS[number].words) <= set(KINDS[kind]) for kind in kinds)

    return any(all(map(matched, clause)) for clause in clauses)


@given(clause_lists)
def test_a_rule_parses_back_from_its_text(clauses):
    rule = as_rule(clauses)
    again = parse_rule(str(rule))
    assert (again, hash(again), str(again)) == (rule, hash(rule), str(rule))


@given(clause_lists, st.lists(scenes, min_size=1, max_size=70))
def test_the_fast_scorer_and_the_simplified_rule_agree_with_a_plain_scorer(clauses, sample):
    expected = [plainly(clauses, kinds) for kinds in sample]
    present = space.kinds_present(sample)
    assert space.count(as_array(clauses), space.pattern_bits(present)).tolist() == [sum(expected)]
    assert space.truth(as_array(clauses), present)[0].tolist() == expected
    assert [holds_for(as_rule(clauses), kinds) for kinds in sample] == expected


@given(clause_lists, clause_lists)
def test_different_rules_have_a_scene_that_settles_them(one, other):
    kinds = settling_scene(as_rule(one), as_rule(other))
    assert (kinds is None) == (as_rule(one) == as_rule(other))
    assert kinds is None or plainly(one, kinds) != plainly(other, kinds)


@given(clause_lists)
def test_chance_and_probability_equal_a_sum_over_all_scenes_of_two_objects(clauses):
    mix = Mix(list(range(len(KINDS))), [0, 0, 1])
    shares, pairs = mix.frequencies(), list(itertools.product(range(len(KINDS)), repeat=2))
    expected = space.truth(as_array(clauses), space.kinds_present(pairs))[0] @ np.outer(shares, shares).ravel()
    assert Chance(mix).of_rules(as_array(clauses))[0] == pytest.approx(expected, abs=1e-8)
    assert RuleProbability(as_rule(clauses))(np.ones(2), np.stack([shares, shares])) == pytest.approx(expected)


def test_an_object_that_may_be_absent_lowers_the_probability():
    beliefs = np.eye(len(KINDS))[read_scene(scene("small red metal cube") * 2)]
    assert RuleProbability(parse_rule("a cube"))(np.array([0.4, 0.4]), beliefs) == pytest.approx(1 - 0.6**2)


@pytest.mark.parametrize(
    ("written", "printed"),
    [
        ("cube small and SPHERE", "a sphere AND a small cube"),
        ("a cube AND a small cube", "a small cube"),
        ("a small cube OR a large cube", "a cube"),
        ("a big grey matte ball.", "a large gray rubber sphere"),
        ("red AND (cube OR metallic)", "(a cube AND a red object) OR (a red object AND a metal object)"),
        ("small OR large", "an object"),
    ],
)
def test_rules_that_mean_the_same_print_the_same(written, printed):
    assert str(parse_rule(written)) == printed


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a cueb", "Did you mean 'cube'"),
        ("", "pattern is missing"),
        ("a cube AND", "pattern is missing"),
        ("(a cube", "not closed"),
        ("a cube)", "out of place"),
        ("a red blue cube", "cannot be red and blue"),
        ("a red object a cube", "two objects"),
        ("NOT a cube", "absent"),
        ("(" * 5000, "more than 200 words"),
    ],
)
def test_a_bad_rule_is_refused_with_its_cause(text, cause):
    with pytest.raises(ConconError, match=cause):
        parse_rule(text)


def test_rules_are_immutable():
    with pytest.raises(dataclasses.FrozenInstanceError):
        parse_rule("a cube").clauses = ()


def test_an_explanation_names_the_objects_or_the_missing_part():
    rule = parse_rule("a sphere AND a small cube")
    kinds = read_scene(scene("large red metal cube", "small blue rubber sphere", "small red metal cube"))
    assert explain(rule, kinds).witnesses == (1, 2)
    assert str(explain(rule, kinds[:2])).startswith("negative: missing a small cube; a sphere is object 2")
