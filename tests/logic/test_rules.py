"""The rule language: printing, parsing, comparing, evaluating and explaining."""

import dataclasses
import itertools
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scenery import scene

from concon_rules import ConconError, Rule, parse_rule
from concon_rules.induction.verdict.settling import settling_scene
from concon_rules.logic.bitsets import SceneBits
from concon_rules.logic.conditions import Count
from concon_rules.logic.conditions.count import HALVES
from concon_rules.logic.conditions.pair import pair_of
from concon_rules.logic.conditions.relations import ABOVE, LEFT_OF, Relation
from concon_rules.logic.formulas import formula_holds
from concon_rules.logic.patterns import pattern_of
from concon_rules.logic.probability import RuleProbability
from concon_rules.logic.rule import explain
from concon_rules.logic.terms import Word
from concon_rules.scenes.percepts import Detection, Percept
from concon_rules.scenes.reader import read_scene
from concon_rules.scenes.scene import CONCON_BOUNDS, Scene, Thing
from concon_rules.scenes.vocabulary import CLEVR, declared

# Each value could be mistaken for another, or for the grammar.
AWKWARD = declared(
    {
        "kind": ["box", "boxes", "fire truck", "fire", "object"],
        "roof color": ["red", "light blue", "no", "near"],
        "color": ["red", "Red", 'say "hi", (twice)', "AND", "空"],
        "wheels": [2, 3, 2.5, -1],
    }
)
TINY = declared({"shape": ["cube", "sphere"], "color": ["red", "blue"]})
PLACES = st.tuples(*[st.sampled_from([0, 40, 100, 112, 150, 224])] * 2)


def words(vocabulary, whole=False):
    values = {name: st.sampled_from(values) for name, values in vocabulary.items()}
    return st.fixed_dictionaries(values) if whole else st.fixed_dictionaries({}, optional=values)


def formulas(vocabulary, presence_only=False):
    patterns = words(vocabulary).map(lambda chosen: pattern_of(itertools.starmap(Word, chosen.items())))
    relations = [LEFT_OF, ABOVE, Relation("near", percent=20), Relation("near", percent=35)]
    relations += [Relation("same", attribute) for attribute in vocabulary]
    conditions = st.builds(Count, patterns, st.just(1), st.just(""), st.booleans())
    if not presence_only:
        conditions |= st.builds(Count, patterns, st.integers(1, 3), st.sampled_from(["", *HALVES]), st.booleans())
        conditions |= st.builds(pair_of, patterns, patterns, st.sampled_from(relations), negated=st.booleans())
    return st.lists(st.lists(conditions, min_size=1, max_size=4).map(tuple), min_size=1, max_size=4).map(tuple)


def scenes(vocabulary, most=6):
    things = st.builds(Thing, words(vocabulary, whole=vocabulary.exhaustive), PLACES)
    return st.lists(things, max_size=most).map(lambda chosen: Scene(tuple(chosen)))


@pytest.mark.parametrize("vocabulary", [CLEVR, AWKWARD], ids=["clevr", "awkward"])
@settings(max_examples=150)
@given(data=st.data())
def test_a_rule_parses_back_from_its_text(vocabulary, data):
    rule = Rule(data.draw(formulas(vocabulary)), vocabulary)
    again = parse_rule(str(rule), vocabulary)
    assert (again, hash(again), str(again)) == (rule, hash(rule), str(rule))


@pytest.mark.parametrize("vocabulary", [CLEVR, TINY], ids=["clevr", "tiny"])
@given(data=st.data())
def test_the_fast_evaluator_the_simplified_rule_and_the_explanation_agree_with_the_plain_one(vocabulary, data):
    formula, sample = data.draw(formulas(vocabulary)), data.draw(st.lists(scenes(vocabulary), max_size=20))
    expected, rule = [formula_holds(formula, one) for one in sample], Rule(formula, vocabulary)
    assert SceneBits(sample).truth([formula])[0].tolist() == expected
    assert [rule.holds(one) for one in sample] == [explain(rule, one).holds for one in sample] == expected


@pytest.mark.parametrize("objects", [8, 9, 33, 64, 65, 128])
def test_the_fast_evaluator_sees_the_last_object_of_a_crowded_scene(objects):
    things = [Thing({"shape": "cube"}, (10, 10))] * (objects - 1) + [Thing({"shape": "sphere"}, (200, 200))]
    sample = [Scene(tuple(things)), Scene(tuple(things[:-1]))] * 40
    for text in ("a sphere on the right", "a sphere below a cube", f"at least {objects} objects"):
        assert SceneBits(sample).truth([parse_rule(text, TINY).clauses])[0].tolist() == [True, False] * 40


def test_the_fast_evaluator_finds_no_absent_value_beside_a_missing_one():
    sample = [Scene((Thing({}), Thing({"color": "blue"})))]
    assert not SceneBits(sample).truth([parse_rule("a red object", TINY).clauses]).any()


@settings(max_examples=100)
@given(formulas(TINY), formulas(TINY), st.lists(scenes(TINY), min_size=10, max_size=20))
def test_no_scene_contradicts_an_implication(one, other, sample):
    rules = Rule(one, TINY), Rule(other, TINY), Rule([one[0] + other[0]], TINY)
    assert rules[2].implies(rules[0])
    for narrow, wide in itertools.permutations(rules, 2):
        assert not narrow.implies(wide) or all(wide.holds(each) for each in sample if narrow.holds(each))


@given(formulas(CLEVR, presence_only=True), formulas(CLEVR, presence_only=True))
def test_different_rules_have_a_scene_that_settles_them(one, other):
    settling = settling_scene(Rule(one), Rule(other))
    assert (settling is None) == (Rule(one) == Rule(other))
    assert settling is None or formula_holds(one, settling) != formula_holds(other, settling)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("a cube right of a sphere", "a sphere left of a cube"),
        ("a cube near a sphere", "a sphere near a cube"),
        ("at least two cubes AND a cube", "more than one cube"),
        ("no cube", "no small cube AND no large cube"),
        ("a cube AND no rubber cube", "a metal cube AND no rubber cube"),
        ("a cube above a sphere OR a cube", "a cube"),
        ("a cube OR (a sphere AND no cube)", "a cube OR a sphere"),
        ("a red cube with the same color as a sphere", "a red cube AND a red sphere"),
        ("a cube on the left OR a cube on the right", "a cube"),
        ("a cube at the top OR a cube at the bottom", "a cube"),
        (
            "a cube on the left AND a cube on the right AND a cube left of another cube",
            "a cube on the left AND a cube on the right",
        ),
        ("a red or blue cube", "a red cube OR a blue cube"),
        ("no red or blue cube", "no red cube AND no blue cube"),
        ("a red or blue cube near a sphere", "a red cube near a sphere OR a sphere near a blue cube"),
        ("exactly one of cube and sphere", "(a cube AND no sphere) OR (a sphere AND no cube)"),
        ("at least two of cube and sphere", "a cube AND a sphere"),
        ("a cube near a sphere of another shape", "a cube near a sphere"),
        ("two cubes with the same shape", "at least two cubes"),
        ("a cube left of a sphere AND at least two objects", "a cube left of a sphere"),
    ],
)
def test_rules_compare_by_meaning(one, other):
    assert len({parse_rule(one), parse_rule(other)}) == 1


@given(formulas(TINY), st.lists(st.tuples(PLACES, *[st.floats(0.05, 0.95)] * 3), max_size=3))
def test_the_probability_of_a_rule_is_the_sum_over_all_readings(formula, uncertain):
    detections, readings = [], []
    for place, presence, cube, red in uncertain:
        beliefs = {"shape": {"cube": cube, "sphere": 1 - cube}, "color": {"red": red, "blue": 1 - red}}
        detections.append(Detection(Thing({"shape": "cube", "color": "red"}, place), 1, presence, beliefs))
        present = [
            (
                Thing({"shape": shape, "color": color}, place),
                presence * beliefs["shape"][shape] * beliefs["color"][color],
            )
            for shape, color in itertools.product(*TINY.values())
        ]
        readings.append([*present, (None, 1 - presence)])
    expected = sum(
        math.prod(chance for _, chance in world)
        for world in itertools.product(*readings)
        if formula_holds(formula, Scene(tuple(thing for thing, _ in world if thing)))
    )
    percept = Percept(tuple(detections), CONCON_BOUNDS)
    assert RuleProbability(Rule(formula, TINY))(percept) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("written", "printed"),
    [
        ("cube small and SPHERE", "a sphere AND a small cube"),
        ("a cube AND a small cube", "a small cube"),
        ("a small cube OR a large cube", "a cube"),
        ("a big grey matte ball.", "a large gray rubber sphere"),
        ("red AND (cube OR metallic)", "(a cube AND a red object) OR (a red object AND a metal object)"),
        ("small OR large", "an object"),
        ("a blue OR red cube", "a red or blue cube"),
        ("a red, green or blue cube", "a red, blue or green cube"),
        ("no red or blue cube", "no red or blue cube"),
        ("a red or metal cube", "a red cube OR a metal cube"),
        ("a small or large cube", "a cube"),
        ("no cube or sphere", "no sphere or cube"),
        ("a cube or a sphere", "a sphere OR a cube"),
        ("a red object and a cube, a sphere, or a cylinder", "a red object"),
        ("red AND a cube or sphere", "a sphere or cube AND a red object"),
        ("a large object with shape in (cube, sphere)", "a sphere or cube with size=large"),
        ("a large cube with color in {red, blue}", "a large cube with color in {red, blue}"),
        ("2 or more red or blue cubes", "at least two red or blue cubes"),
        ("exactly one of a cube and a sphere", "exactly one of sphere and cube"),
        ("at most one of cube, sphere or cylinder", "fewer than two of sphere, cylinder and cube"),
        ("none of red and blue", "no red or blue object"),
        ("at least one of cube and sphere AND red", "a sphere or cube AND a red object"),
        ("3 or more distinct colours among cubes", "at least three different colors among cubes"),
        ("a cube in front of a sphere", "a sphere above a cube"),
        ("a cube behind a sphere", "a cube above a sphere"),
        ("a cyan object in front of two or more red things", "a cyan object below at least two red objects"),
        ("a cube near an object of a different size and color", "a cube near an object of another color and size"),
        ("red AND cube, sphere or cylinder", "a red object"),
        ("cube or sphere and cylinder", "(a sphere AND a cylinder) OR a cube"),
        (
            "a cube near a thing of another size and the same color",
            "a cube near an object of the same color and of another size",
        ),
        ("a cube right of and near a sphere", "a sphere left of and near a cube"),
        ("two cubes of the same size and color", "two cubes with the same color and size"),
        ("NOT (a cube) AND a sphere", "a sphere AND no cube"),
        ("NOT a cube", "no cube"),
        ("NOT a cube OR a sphere", "a sphere OR no cube"),
        ("zero cubes", "no cube"),
        ("a cube and another cube of one size", "two cubes with the same size"),
        ("2 or more balls", "at least two spheres"),
        ("exactly one cube", "a cube AND fewer than two cubes"),
        ("at most two red things", "fewer than three red objects"),
        ("a cube in the left half", "a cube on the left"),
        ("a cube below a sphere", "a sphere above a cube"),
        ("a cube and a sphere of the same colour", "a sphere with the same color as a cube"),
    ],
)
def test_wording_is_read_the_natural_way(written, printed):
    assert str(parse_rule(written)) == printed


@given(
    st.lists(
        st.lists(
            words(CLEVR).filter(bool).flatmap(lambda w: st.permutations(list(w.values()))), min_size=1, max_size=3
        ),
        min_size=1,
        max_size=3,
    )
)
def test_capitals_join_bare_words_as_whole_conditions(clauses):
    bare, bracketed = (
        " OR ".join(" AND ".join(form.format(" ".join(pattern)) for pattern in clause) for clause in clauses)
        for form in ("{}", "({})")
    )
    assert parse_rule(bare) == parse_rule(bracketed)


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
        ("(" * 5000, "more than 2,000 words"),
        ("(" * 500, "brackets within one another"),
        (" AND ".join(["(a cube OR a sphere)"] * 40), "12 clauses"),
        ("two cubes", "'at least 2' or 'exactly 2'"),
        ("a red cube or sphere", "may apply to the other side"),
        ("no red cube or sphere", "may apply to the other side"),
        ("a cube near exactly two spheres", "counted from below"),
        ("a cube near two spheres", "'at least 2' or 'exactly 2'"),
        ("exactly one of cube and red", "values of one attribute"),
        ("a cube with color != red", "Name the other values"),
        ("a cube with color in {red, blue", "not closed"),
        ("size > 3", "are not numbers"),
        ("a cube and a sphere on the left", "may apply to the other side"),
        ("a cube left of a sphere and a cylinder", "may apply to the other side"),
        ("a red and blue cube", "one object or two"),
        ("not red", "two ways"),
        ("not a cube or a sphere", "no cube AND no sphere"),
        ("a cube and another cube", "at least two cubes"),
        ("a cube with color=red or blue", "two values or two objects"),
        ("a non-red cube", "Name the other values"),
        ("at least two red or metal cubes", "counted together"),
    ],
    ids=lambda text: text[:40],
)
def test_a_bad_or_ambiguous_rule_is_refused_with_its_cause(text, cause):
    with pytest.raises(ConconError, match=cause):
        parse_rule(text)


def test_a_value_of_two_attributes_needs_its_attribute():
    with pytest.raises(ConconError, match=r'several meanings.*"roof color"=red'):
        parse_rule("a red object", AWKWARD)
    rule = parse_rule('an object with "roof color"=red, wheels=3.0', AWKWARD)
    assert rule.holds([{"roof color": "red", "wheels": 3}])
    assert not rule.holds([{"color": "red", "wheels": 3}])


@pytest.mark.parametrize(("written", "printed"), [("persons", "people"), ("sheep", "sheep"), ("buses", "buses")])
def test_plurals_are_english(written, printed):
    rule = parse_rule(f"at least two {written}", {"kind": ["person", "sheep", "bus"]})
    assert str(rule) == f"at least two {printed}"


def test_a_rule_about_places_refuses_a_scene_without_them():
    with pytest.raises(ConconError, match="pixel_coords"):
        parse_rule("a cube on the left").holds(scene("small red metal cube"))


def test_rules_are_immutable():
    with pytest.raises(dataclasses.FrozenInstanceError):
        parse_rule("a cube").clauses = ()


@pytest.mark.parametrize(
    ("rule", "witnesses", "text"),
    [
        ("a sphere AND a small cube", (1, 2), "positive: a sphere is object 2"),
        ("a sphere AND a cylinder", (1,), "negative: missing a cylinder; a sphere is object 2"),
        ("at least two cubes", (0, 2), "positive: at least two cubes: object 1"),
        ("no blue object", (1,), "negative: it needs no blue object, but has object 2"),
        ("two objects with the same size", (1, 2), "positive: two objects with the same size: object 2"),
    ],
)
def test_an_explanation_names_the_objects_or_the_missing_part(rule, witnesses, text):
    objects = read_scene(scene("large red metal cube", "small blue rubber sphere", "small red metal cube"), CLEVR)
    explanation = explain(parse_rule(rule), objects)
    assert explanation.witnesses == witnesses
    assert str(explanation).startswith(text)
