"""The learner's steps by themselves: evidence, misreading, shortcuts, chance, the search and bounds."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scenery import labelled_by, misread, random_scenes, scene
from scipy.stats import betabinom, binom
from sklearn.metrics import mutual_info_score

from concon_rules import Language, parse_rule
from concon_rules.induction.memory.bounds import Bounds
from concon_rules.induction.model import evidence
from concon_rules.induction.model.misreading import misreading_of
from concon_rules.induction.model.objects import Shuffled
from concon_rules.induction.model.shortcuts import shift
from concon_rules.induction.search.climb import Objective
from concon_rules.induction.task import Batch, Task
from concon_rules.logic.bitsets import SceneBits, parallel_popcount, unpack
from concon_rules.logic.formulas import description_length, formula_of
from concon_rules.scenes.percepts import Detection, Percept
from concon_rules.scenes.reader import read_scenes
from concon_rules.scenes.scene import CONCON_BOUNDS, Thing
from concon_rules.scenes.vocabulary import CLEVR

counts = st.integers(1, 300)
PARTS = ["a small cube", "no sphere", "at least two cubes", "a red metal sphere on the left", "a cube above a sphere"]
RULES = [f"({a}) {joint} ({b})" for a, b in itertools.combinations(PARTS, 2) for joint in ("AND", "OR")]


def formula(words):
    return formula_of(parse_rule(words).clauses)


def batch_of(scenes, labels):
    return Batch([Task(read_scenes(scenes, CLEVR), [str(int(label)) for label in labels])])


def measured(rules, batch):
    return batch.measured(list(map(formula, rules)), "1", 0 * batch.bits.everywhere)


@given(counts, counts, counts, counts)
def test_the_labels_evidence_is_a_bayes_factor_that_is_the_same_for_the_negation(true, missed, false, rejected):
    def sequence(one, other):
        return betabinom.logpmf(one, one + other, 0.5, 0.5) - math.log(math.comb(one + other, one))

    accepted, sizes = np.array([false, true]), np.array([false + rejected, true + missed])
    factor = sequence(true, false) + sequence(missed, rejected) - sequence(*sizes.tolist())
    goes_with_the_label = true * rejected > missed * false
    found = evidence.label_evidence(accepted, sizes)
    assert found == pytest.approx(factor if goes_with_the_label else -abs(factor), abs=1e-6)
    assert evidence.label_evidence((sizes - accepted)[::-1], sizes[::-1]) == pytest.approx(found, abs=1e-6)


@given(st.integers(0, 999))
def test_the_search_weighs_rules_as_the_model_does(seed):
    truth, (labels, strata) = np.split(np.random.default_rng(seed).random((7, 150)) < 0.4, [5])
    objective, expected = Objective(truth, labels, strata, evidence.tabled_evidence(150)), 0
    for stratum in (strata, ~strata):
        sides = np.stack([stratum & ~labels, stratum & labels], axis=1).astype(int)
        expected += evidence.label_evidence(truth @ sides, sides.sum(axis=0))
    assert objective.evidence(objective.counts(objective.bits[..., None]))[:, 0] == pytest.approx(expected)


def test_the_search_counts_right_among_the_scenes_of_very_many_classes():
    labels = np.arange(70_000) < 10
    objective = Objective(
        np.ones((1, len(labels)), bool), labels, np.zeros(len(labels), bool), evidence.accuracy_evidence
    )
    assert objective.counts(objective.bits[..., None]).ravel().tolist() == [69_990, 10]


@given(counts, counts, counts, counts)
def test_information_is_the_mutual_information_times_the_scenes(a, b, c, d):
    table = np.array([[a, b], [c, d]])
    expected = mutual_info_score(None, None, contingency=table) * table.sum()
    assert evidence.information(table[0], table.sum(axis=0)) == pytest.approx(expected, abs=1e-6)


def test_a_shortfall_is_a_binomial_log_likelihood_ratio_and_a_surplus_is_none():
    assert evidence.shortfall(2, 20, 100) == pytest.approx(binom.logpmf(2, 100, 0.02) - binom.logpmf(2, 100, 0.2))
    assert evidence.shortfall(30, 20, 100) == 0


def test_every_further_demand_lengthens_the_description():
    growing = ["a cube", "a red cube", "at least two red cubes", "at least two red cubes on the left"]
    lengths = [description_length(formula(words), CLEVR) for words in growing]
    assert lengths == sorted(set(lengths))


@pytest.mark.parametrize(
    ("errors", "sizes", "flaws"),
    [
        ([(100, 110), (105, 95)], (500, 500), []),
        ([(0, 20), (0, 22)], (500, 500), []),  # misreading loses positives
        ([(6, 94), (7, 90)], (846, 154), []),  # a tenth of the labels are wrong, and one class is rare
        ([(200, 190), (210, 200)], (500, 500), ["many"]),
        ([(60, 0), (55, 0)], (500, 500), ["one-sided"]),
        ([(50, 50), (100, 100)], (500, 500), ["drift"]),
    ],
)
def test_errors_are_noise_unless_they_are_many_one_sided_or_drifting(errors, sizes, flaws):
    errors, sizes = np.array(errors), np.array([sizes, sizes])
    found = {
        "many": evidence.are_too_many(errors, sizes),
        "one-sided": evidence.are_one_sided(errors, sizes, np.array(1)),
        "drift": evidence.drift(errors, sizes),
    }
    assert [name for name, is_so in found.items() if is_so] == flaws


@pytest.mark.parametrize(
    ("words", "phrases", "is_borderline"),
    [
        ("a cube AND a sphere", ["small red metal cube", "small red metal sphere"], True),
        ("a cube AND a sphere", ["small red metal cube", "small red metal sphere"] * 2, False),
        ("a cube AND a sphere", ["small red metal cube"], True),
        ("a cube AND a sphere", ["small red metal cylinder"], False),
        ("at least three cubes", ["small red metal cube"], False),
        ("no cube", ["small red metal cube"], True),
        ("no cube", ["small red metal cube"] * 2, False),
    ],
)
def test_a_scene_is_borderline_if_one_object_decides_it(words, phrases, is_borderline):
    bits = SceneBits(read_scenes([scene(*phrases)], CLEVR))
    assert unpack(bits.borderline(formula(words)), 1).tolist() == [is_borderline]


@pytest.fixture(scope="module")
def readings():
    """A rule, its labels, and the scenes as they are seen for each share of misread words."""
    rule = parse_rule("a green object AND a cube AND a metal cylinder")
    scenes, labels = labelled_by(rule.holds, 8000, objects=5)
    return rule, labels, {share: read_scenes(misread(scenes, share), CLEVR) for share in (0, 0.01)}


@pytest.mark.parametrize(("wrong_labels", "misread_words"), [(0, 0), (0.05, 0), (0, 0.01), (0.02, 0.01)])
def test_misreading_is_told_from_wrong_labels(wrong_labels, misread_words, readings):
    rule, labels, by_share = readings
    seen = by_share[misread_words]
    turned = sum(rule.holds(objects) != label for objects, label in zip(seen, labels, strict=True))
    batch = batch_of(seen, np.array(labels) ^ (np.random.default_rng(0).random(len(labels)) < wrong_labels))
    estimate = misreading_of(measured([str(rule)], batch), 0, batch.sizes("1")).errors.sum()
    assert estimate == pytest.approx(turned, rel=0.5)


@pytest.mark.parametrize(("belief", "errors"), [(0.001, 1), (0.1, 0.5), (0.4, 0.2), (0.6, 0.1), (1, 0)])
def test_a_doubtful_reading_counts_as_a_part_of_an_error(belief, errors):
    beliefs = {"cube": belief, "sphere": 1 - belief}
    thing = Thing({"shape": max(beliefs, key=beliefs.get)})
    percept = Percept((Detection(thing, beliefs={"shape": beliefs}),), CONCON_BOUNDS)
    table = measured(["a cube"], Batch([Task([percept.scene], ["1"], [percept])]))
    assert (1 - table.low - table.excused)[0, 0, 1] == pytest.approx(errors, abs=0.051)


def test_only_a_shortcut_tells_its_task_from_the_others():
    sizes = np.full((3, 2), 300)
    shortcut, correlate = [(15, 285), (120, 130), (125, 120)], [(60, 240), (65, 235), (55, 243)]
    told = shift(np.array([shortcut, correlate]), sizes)
    assert told[0, 0] > 100
    assert np.count_nonzero(told) == 1


def test_shuffled_scenes_keep_the_words_frequencies_and_nothing_else():
    twins = [objects[:1] * 3 for objects in random_scenes(2000)]
    shuffled = Shuffled(batch_of(twins, [1] * len(twins)).totals(0, CLEVR, Language())["1"])
    expected = [1 - (2 / 3) ** 3, (1 / 3) ** 3, 1 - (15 / 16) ** 3]
    rules = ["a cube", "at least three cubes", "a small red object"]
    assert shuffled.shares(list(map(formula, rules))) == pytest.approx(expected, abs=0.03)


@settings(max_examples=10)
@given(st.integers(0, 999), st.lists(st.sampled_from(RULES + PARTS), min_size=1, max_size=8, unique=True))
def test_the_bounds_from_a_tasks_totals_hold_the_counts_on_its_scenes(seed, known):
    past = batch_of(*labelled_by(parse_rule("a small cube").holds, 200, seed=seed, placed=True))
    bounded = Bounds([past.totals(0, CLEVR, Language())], "1").rows(list(map(formula, RULES)), measured(known, past))
    true = measured(RULES, past).low
    assert (bounded.low <= true).all()
    assert (true <= bounded.high).all()
    assert bounded.high[0, 0, 0] == 0  # what needs a small cube accepts no negative


RELATED = ["a cube", "a small cube", "a small red cube", "no cube", "no small cube", "at least two cubes", "a sphere"]
clauses = st.lists(st.sampled_from([formula(words)[0][0] for words in RELATED]), min_size=1, max_size=3)
formulas = st.lists(st.lists(clauses, min_size=1, max_size=3).map(formula_of), min_size=1, max_size=6, unique=True)


@settings(max_examples=50)
@given(st.integers(0, 9), formulas, formulas, formulas)
def test_bounds_that_rest_on_related_rules_and_on_their_bounds_hold_the_counts(seed, counted, later, last):
    past = batch_of(*labelled_by(parse_rule("a red cube").holds, 60, seed=seed))
    bounds, nowhere = Bounds([past.totals(0, CLEVR, Language())], "1"), 0 * past.bits.everywhere
    known = past.measured(counted, "1", nowhere)
    bounded = bounds.rows([*last, *counted], known.with_rows(bounds.rows(later, known)))
    true = past.measured([*last, *counted], "1", nowhere).low
    assert (bounded.low <= true).all()
    assert (true <= bounded.high).all()
    assert bounded.measured[len(last) :].all()


@pytest.mark.parametrize(
    ("known", "new"),
    [
        ("a cube OR a red object", "a small cube OR a red object"),
        ("a small cube AND a small sphere", "a cube AND a sphere"),
        ("a red object AND no cube", "a small red object AND no small cube"),
    ],
)
def test_a_word_that_every_object_had_changes_no_count(known, new):
    past = batch_of(*labelled_by(parse_rule("a blue object").holds, 200, words={**CLEVR, "size": ["small"]}))
    bounded = Bounds([past.totals(0, CLEVR, Language())], "1").rows([formula(new)], measured([known], past))
    assert bounded.low.tolist() == bounded.high.tolist() == measured([new], past).low.tolist()


@given(st.lists(st.integers(0, 2**64 - 1)), st.sampled_from([np.uint8, np.uint32, np.uint64]))
def test_bits_are_counted_right_without_numpy_2(numbers, kind):
    integers = np.array(numbers, np.uint64).astype(kind)
    assert parallel_popcount(integers).tolist() == [number.bit_count() for number in integers.tolist()]
