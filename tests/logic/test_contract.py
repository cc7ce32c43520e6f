"""What every kind of term and condition must do. A new kind needs a strategy here, and no other test."""

import itertools
import json
import math
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from concon_rules import Language, Rule, parse_rule
from concon_rules.induction.memory.bounds import Bounds
from concon_rules.induction.task import Batch, Task
from concon_rules.logic.bitsets import SceneBits, unpack
from concon_rules.logic.conditions import KINDS, Count, Pair, Variety
from concon_rules.logic.conditions.base import entails
from concon_rules.logic.conditions.count import HALVES
from concon_rules.logic.conditions.pair import pair_of
from concon_rules.logic.conditions.relations import ABOVE, LEFT_OF, Relation
from concon_rules.logic.formulas import as_one_object, formula_holds, only
from concon_rules.logic.implication import implies, possible
from concon_rules.logic.patterns import pattern_of
from concon_rules.logic.probability import RuleProbability
from concon_rules.logic.saving import SavedCondition
from concon_rules.logic.terms import TERMS, Known, OneOf, Range, Word, one_of
from concon_rules.logic.terms.range import cut_between
from concon_rules.scenes.percepts import Detection, Percept
from concon_rules.scenes.scene import CONCON_BOUNDS, Scene, Thing
from concon_rules.scenes.vocabulary import Scale, Vocabulary

VALUES = {
    "kind": ("bus", "car", "fire engine"),
    "color": ("red", "blue", "3"),
    "left": ("no", "yes"),
    "not": ("in", "is"),
    "wet": ("0", "1"),
}
AREAS = ("-1", "0", "0.25", "0.3", "2", "unknown")
WORDS = Vocabulary(VALUES | {"area": ("unknown",)}, scales={"area": Scale(3)})
TABLE = Vocabulary(WORDS.words, scales=WORDS.scales, flat=True)
COMPLETE = Vocabulary(WORDS.words, scales=WORDS.scales, flat=True, complete=("wet", "area"))
PLACES = list(itertools.product([0, 40, 112, 150], repeat=2))

listed = st.sampled_from(list(VALUES))
ends = st.sampled_from([0, 0.25, math.nextafter(0.25, 0), math.nextafter(0, -1), -0.5, 1e-12, 2000])
TERM_STRATEGIES = {
    Word: st.sampled_from([*WORDS.all_words(), ("area", "0.3")]).map(lambda word: Word(*word)),
    OneOf: listed.flatmap(
        lambda name: st.sets(st.sampled_from(VALUES[name]), min_size=2).map(lambda v: one_of(name, v))
    ),
    Range: st.lists(ends | st.sampled_from([-math.inf, math.inf]), min_size=2, max_size=2, unique=True)
    .filter(lambda both: any(map(math.isfinite, both)))
    .map(lambda both: Range("area", *sorted(map(float, both)))),
    Known: st.builds(Known, st.sampled_from(list(WORDS))),
}
terms = st.one_of(*TERM_STRATEGIES.values())
patterns = st.lists(terms, max_size=2, unique_by=lambda term: term.attribute).map(pattern_of)
relations = st.sampled_from(
    [LEFT_OF, LEFT_OF.converse, ABOVE, ABOVE.converse, Relation("near", percent=20), Relation("near", percent=55)]
    + [Relation(name, attribute) for name in ("same", "other") for attribute in ("kind", "color")]
)
CONDITION_STRATEGIES = {
    Count: st.builds(Count, patterns, st.sampled_from([1, 1, 2, 3]), st.sampled_from(["", "", *HALVES]), st.booleans()),
    Pair: st.builds(
        lambda first, second, own, least, negated: pair_of(first, second, *own, least=least, negated=negated),
        *(patterns, patterns, st.lists(relations, min_size=1, max_size=3), st.integers(1, 2), st.booleans()),
    ),
    Variety: st.builds(Variety, patterns, listed, st.integers(1, 3), st.booleans(), st.booleans()),
}
conditions = st.one_of(*CONDITION_STRATEGIES.values())
of_rows = st.builds(Count, st.tuples(terms), st.just(1), st.just(""), st.booleans())
every_kind = pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.__name__)


def formulas(of):
    return st.lists(st.lists(of, min_size=1, max_size=3).map(tuple), min_size=1, max_size=2).map(tuple)


def drawn(count, sizes, lacking=0.15):
    rng = random.Random(0)

    def thing():
        values = (VALUES | {"area": AREAS}).items()
        return Thing({name: rng.choice(own) for name, own in values if rng.random() > lacking}, rng.choice(PLACES))

    return [Scene(tuple(thing() for _ in range(rng.choice(sizes)))) for _ in range(count)]


SCENES, ROWS = drawn(1500, range(6)), drawn(600, [1])
WHOLE_ROWS = [row for row in drawn(600, [1], lacking=0) if row.things[0].words["area"] != "unknown"]
BITS = SceneBits(SCENES)


def truth(*clause):
    return BITS.truth([(clause,)])[0]


def test_every_kind_has_a_strategy():
    assert ({*TERM_STRATEGIES}, {*CONDITION_STRATEGIES}) == ({*TERMS}, {*KINDS})


@every_kind
@given(data=st.data())
def test_the_fast_meaning_is_the_plain_one(kind, data):
    condition = data.draw(CONDITION_STRATEGIES[kind])
    assert truth(condition)[:100].tolist() == list(map(condition.holds, SCENES[:100]))
    firm, near = (unpack(bits, BITS.size) for bits in BITS.margins(condition))
    assert (firm <= truth(condition)).all()
    assert (truth(condition) <= near).all()


@every_kind
@pytest.mark.parametrize("vocabulary", [WORDS, TABLE], ids=["scenes", "table"])
@given(data=st.data())
def test_its_text_and_its_json_read_back(kind, vocabulary, data):
    condition, saved = data.draw(CONDITION_STRATEGIES[kind]), TypeAdapter(SavedCondition)
    again = parse_rule(condition.in_words(vocabulary), vocabulary)
    scenes = SceneBits(ROWS) if vocabulary.flat else BITS
    assert np.equal(*scenes.truth([again.clauses, only(condition)])).all()
    assert str(parse_rule(str(again), vocabulary)) == str(again)
    assert saved.validate_python(json.loads(json.dumps(saved.dump_python(condition)))) == condition


@given(formulas(conditions))
def test_a_rule_of_several_kinds_reads_back(formula):
    rule = Rule(formula, WORDS)
    assert (BITS.truth([formula, parse_rule(str(rule), WORDS).clauses]) == BITS.truth([rule.clauses])).all()


@given(formulas(of_rows))
def test_a_tables_rule_and_its_negation_read_back(formula):
    rule = Rule(as_one_object(formula), TABLE)
    for each in (rule, rule.negation()):
        again = parse_rule(str(each), TABLE)
        assert (again, hash(again)) == (each, hash(each))
        assert [again.is_true_of(row) for row in ROWS[:60]] == [each.is_true_of(row) for row in ROWS[:60]]


def relatives(condition):
    """Conditions among which implications are common, as they are not among random ones."""
    found = [condition, *(other for _, other in (*condition.with_wider_terms(), *condition.with_narrower_terms()))]
    found += [other for _, clause in condition.wider() for other in clause]
    found += [other for _, other in condition.narrower(["kind"])] + [Count(*need) for need in condition.needs()]
    return [each for other in found for each in (other.affirmed, other.affirmed.negation())]


@every_kind
@given(data=st.data())
def test_no_implication_is_claimed_falsely(kind, data):
    condition = data.draw(CONDITION_STRATEGIES[kind]).affirmed
    near = relatives(condition) + data.draw(st.lists(conditions, max_size=3))
    for one, other in itertools.product(near, repeat=2):
        assert not entails(one, other) or (truth(one) <= truth(other)).all()
    for clause in data.draw(st.lists(st.lists(st.sampled_from(near), min_size=2, max_size=4), max_size=10)):
        assert possible(tuple(clause), WORDS) or not truth(*clause).any()
    assert entails(condition, condition)
    assert (truth(*condition.plainly()) == truth(condition)).all()
    for wider in [*(clause for _, clause in condition.wider()), *((Count(*need),) for need in condition.needs())]:
        assert (truth(condition) <= truth(*wider)).all()
    for _, wider in condition.with_wider_terms() if condition.is_monotone else ():
        assert (truth(condition) <= truth(wider)).all()


@pytest.mark.parametrize(
    ("vocabulary", "rows"), [(TABLE, SceneBits(ROWS)), (COMPLETE, SceneBits(WHOLE_ROWS))], ids=["gaps", "complete"]
)
@given(formulas(of_rows), formulas(of_rows))
def test_no_row_contradicts_an_implication(vocabulary, rows, one, other):
    assert not implies(one, other, vocabulary) or np.less_equal(*rows.truth([one, other])).all()


@given(terms, terms)
def test_terms_meet_cover_and_divide_as_their_values_do(one, other):
    values = [*VALUES.get(one.attribute, AREAS), *one.probes(), *other.probes()]
    if one.attribute == other.attribute:
        both, pieces = one.meet(other), one.pieces(other)
        for value in values:
            assert (one.accepts(value) and other.accepts(value)) == bool(both and both.accepts(value))
            assert not (one.covers(other) and other.accepts(value)) or one.accepts(value)
            assert sum(piece.accepts(value) for piece in pieces) == one.accepts(value)
    assert any(map(one.accepts, one.probes())) or len(one.atoms) > 1


@every_kind
@settings(max_examples=25)
@given(data=st.data())
def test_its_probability_is_the_sum_over_all_readings(kind, data):
    formula = ((data.draw(CONDITION_STRATEGIES[kind]),), *data.draw(st.lists(st.tuples(conditions), max_size=1)))
    rng, detections, readings = random.Random(data.draw(st.integers(0, 99))), [], []
    for thing in (rng.choice(ROWS).things[0] for _ in range(3)):
        name, presence, belief = rng.choice(list(WORDS)), rng.uniform(0.3, 1), rng.uniform(0.1, 0.9)
        beliefs = dict(zip(rng.sample(VALUES.get(name, AREAS), 2), (belief, 1 - belief), strict=True))
        detections.append(Detection(thing, 1, presence, {name: beliefs}))
        there = [((thing._replace(words=thing.words | {name: v}),), presence * own) for v, own in beliefs.items()]
        readings.append([*there, ((), 1 - presence)])
    expected = sum(
        math.prod(chance for _, chance in world)
        for world in itertools.product(*readings)
        if formula_holds(formula, Scene(sum((things for things, _ in world), ())))
    )
    found = RuleProbability(Rule(formula, WORDS))(Percept(tuple(detections), CONCON_BOUNDS))
    assert found == pytest.approx(expected, abs=1e-6)


@pytest.fixture(scope="module", params=[SCENES[:200], ROWS[:200]], ids=["scenes", "table"])
def past(request):
    batch = Batch([Task(request.param, [str(at % 2) for at in range(200)])])
    return batch, Bounds([batch.totals(0, WORDS, Language())], "1")


@given(st.lists(conditions | of_rows, min_size=1, max_size=5))
def test_a_tasks_totals_bound_its_count(past, some):
    batch, bounds = past
    low, high = bounds.of_conditions(some)
    counted = batch.count(batch.bits.of_formulas(list(map(only, some))), "1")
    assert (low <= counted).all()
    assert (counted <= high).all()


@given(conditions)
def test_it_has_a_length_that_each_further_demand_adds_to(condition):
    own = condition.affirmed.length(WORDS)
    assert 0 < own < condition.affirmed.negation().length(WORDS) < math.inf
    assert all(wider.affirmed.length(WORDS) < own for _, wider in condition.with_wider_terms())


@pytest.mark.parametrize(
    ("switch", "words"),
    [
        ("sets", "a bus or car"),
        ("thresholds", "a car with area > 0.2"),
        ("variety", "exactly one of bus and car"),
        ("joint_relations", "a bus near an object of another color"),
        ("pair_counts", "a bus below at least two cars"),
    ],
)
def test_each_switch_turns_off_its_own_kind_alone(switch, words):
    ((condition,),) = parse_rule(words, WORDS).clauses
    switches = ("sets", "thresholds", "variety", "joint_relations", "pair_counts")
    assert [name for name in switches if not condition.is_within(Language(**{name: False}))] == [switch]
    assert condition.in_words(WORDS) == words


@pytest.mark.parametrize(
    ("low", "high", "cut"),
    [(206, 207, 206), (207, 208, 207), (42.3, 42.4, 42.3), (5013, 5178, 5100), (-3, 8, 0), (0.1234, 0.1391, 0.13)],
)
def test_a_threshold_is_the_roundest_number_between_two(low, high, cut):
    assert cut_between(low, high) == cut


@given(st.lists(st.floats(-1e300, 1e300), min_size=2, max_size=2, unique=True))
def test_a_threshold_parts_any_two_numbers_and_reads_back(both):
    low, high = sorted(both)
    term = Range("area", above=cut_between(low, high))
    assert (term.accepts(repr(low)), term.accepts(repr(high))) == (False, True)
    assert parse_rule(term.in_words(TABLE), TABLE).clauses == only(Count((term,)))
