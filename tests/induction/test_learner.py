import copy
import itertools
import pickle
import random
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from marks import slow
from scenery import labelled_by, learn, random_scenes, scene, stream, task
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score

from concon_rules import ConconError, ConconWarning, Language, RuleLearner, parse_rule
from concon_rules.scenes.vocabulary import CLEVR, KINDS, as_object

TRUTH = "a cylinder AND a small green object"
tiny_tasks = st.lists(
    st.tuples(st.lists(st.integers(0, len(KINDS) - 1).map(as_object), max_size=10), st.booleans()),
    min_size=2,
    max_size=12,
).filter(lambda pairs: len({label for _, label in pairs}) == 2)


@pytest.fixture(scope="module")
def in_order():
    """Gives a stream and the learner that has learned it, which tests share and must not change."""

    @cache
    def learned(rule, scenario):
        tasks = stream(rule, scenario)
        return tasks, learn(tasks)

    return learned


@pytest.mark.parametrize("scenario", ["strict", "disjoint"])
@pytest.mark.parametrize(
    "rule",
    [
        TRUTH,
        *slow(
            "a small rubber cube",
            "a cube AND a sphere AND a blue object",
            "(a cyan cube AND a sphere) OR a green cylinder",
        ),
    ],
)
def test_it_finds_the_truth_in_any_task_order(rule, scenario, in_order):
    tasks, learner = in_order(rule, scenario)
    assert learner.rule_ == learn(tasks[::-1]).rule_ == parse_rule(rule)


@pytest.mark.parametrize("scenario", ["strict", "disjoint"])
def test_it_names_each_shortcut_and_what_dropped_it(scenario, in_order):
    tasks, learner = in_order(TRUTH, scenario)
    assert learner.outcome_ == "one rule"
    shortcuts = ["a large object", "a metal object", "a red object"]
    assert all(parse_rule(s) in report.shortcuts for s, report in zip(shortcuts, learner.history_, strict=True))
    dropped = {str(d.rule): d for report in learner.history_ for d in report.dropped}
    assert [dropped[shortcut].shortcut_of for shortcut in shortcuts] == [0, 1, 2]
    large, (scenes, labels) = dropped["a large object"], tasks[1]
    assert str(large).startswith("a large object: contradicted by task 1")
    assert large.rule.holds(scenes[large.example]) != labels[large.example]


@pytest.mark.parametrize("rule", [TRUTH, "a cube"])
def test_one_task_leaves_the_rule_and_its_shortcut_tied(rule):
    learner = learn([task(rule, "red")])
    assert learner.outcome_ == "tie"
    assert {parse_rule(rule), parse_rule("red")} <= {learner.rule_, *(rival.rule for rival in learner.rivals_)}


def test_an_undecidable_stream_ends_in_a_tie_with_a_settling_scene():
    # No task shows a large rubber object beside a small metal one.
    rng = random.Random(0)
    tasks = []
    for kept in ("large", "metal"):
        kinds = [number for number, kind in enumerate(KINDS) if kept in kind]
        scenes = [[as_object(kind) for kind in rng.choices(kinds, k=2)] for _ in range(400)]
        tasks.append((scenes, [parse_rule("a large metal object").holds(objects) for objects in scenes]))
    learner = learn(tasks)
    assert learner.outcome_ == "tie"
    contenders = {learner.rule_, *(rival.rule for rival in learner.rivals_)}
    assert {parse_rule("a large metal object"), parse_rule("large AND metal")} <= contenders
    for rival in learner.rivals_:
        assert rival.rule.holds(rival.settling_scene) != learner.rule_.holds(rival.settling_scene)


def scenes_where(holds, sizes, count, seed):
    words = dict(CLEVR) | {"size": sizes}
    return list(itertools.islice(filter(holds, random_scenes(20 * count, seed, words)), count))


def with_only_small_negatives(rule, positives=300):
    """Two tasks whose negatives have no large object, so that only the positives can show whether size matters."""
    return [
        (
            scenes_where(rule.holds, ["small", "large"], positives, seed)
            + scenes_where(lambda objects: not rule.holds(objects), ["small"], 300, seed),
            [1] * positives + [0] * 300,
        )
        for seed in range(2)
    ]


def test_the_positives_alone_can_split_a_clause():
    rule = parse_rule("a small green object OR a green sphere")
    assert learn(with_only_small_negatives(rule)).rule_ == rule


def test_a_demand_that_no_negative_could_test_stays_a_rival():
    rule = parse_rule("a green object AND a small object")
    learner = learn(with_only_small_negatives(rule, positives=30))
    assert (learner.rule_, learner.outcome_) == (parse_rule("a green object"), "tie")
    assert rule in [rival.rule for rival in learner.rivals_]


@pytest.mark.slow
def test_no_clause_is_fitted_to_the_positives_whose_object_was_missed():
    tasks = stream(TRUTH, "strict", per_class=1000)
    for scenes, _ in tasks:
        for objects in scenes[:40]:
            objects.remove(next(thing for thing in objects if thing["shape"] == "cylinder"))
    assert learn(tasks).rule_ == parse_rule(TRUTH)


def test_wrong_labels_do_not_remove_the_truth_and_the_noise_is_estimated():
    rng = random.Random(0)
    learner = learn(
        (s, [y ^ (rng.random() < 0.12) for y in labels]) for s, labels in stream(TRUTH, "strict", per_class=300)
    )
    assert (learner.rule_, learner.outcome_) == (parse_rule(TRUTH), "one rule")
    assert learner.history_[-1].noise == pytest.approx(0.12, abs=0.03)


def test_one_wrong_label_among_nine_leaves_the_sensible_rule():
    cubes = ["small red metal", "large blue rubber", "small green rubber", "large cyan metal"]
    scenes = [scene(f"{words} {shape}") for shape in ("cube", "sphere") for words in cubes]
    learner = RuleLearner().fit([*scenes, scene("small gray metal sphere")], [1] * 4 + [0] * 4 + [1])
    assert str(learner.rule_) == "a cube"


def test_unbalanced_classes_and_scenes_of_no_or_ten_objects():
    scenes, labels = task(TRUTH, per_class=400, objects=10)
    assert RuleLearner().fit([*scenes[360:], [], []], [*labels[360:], 0, 0]).rule_ == parse_rule(TRUTH)


RICHER = [
    "no cube",
    "at least two cubes",
    "a red cube OR a blue sphere OR a green cylinder",
    "a cube AND a sphere AND a cylinder AND a red object",
    "a sphere AND fewer than two cubes",
    "a large sphere on the left",
    "at least two metal objects at the top",
    "a red object left of a cube",
    "a sphere above a small cylinder",
    "a cube near a sphere",
    "a cube with the same color as a sphere",
    "a sphere AND no two objects with the same color",
    "(a red cube AND a sphere) OR a large blue cylinder OR at least three cubes OR a small yellow metal sphere",
]


@pytest.mark.parametrize("words", RICHER)
def test_it_learns_every_kind_of_condition(words):
    rule = parse_rule(words)
    learner = learn([labelled_by(rule.holds, 1500, seed=seed, placed=True) for seed in range(2)])
    assert (learner.rule_, learner.outcome_) == (rule, "one rule")


def test_it_learns_four_clauses_of_four_conditions():
    words = {"kind": [f"part {letter}" for letter in "abcdefghijklmnop"]}
    clauses = [words["kind"][at : at + 4] for at in range(0, 16, 4)]
    rule, rng = (
        parse_rule(" OR ".join(" AND ".join(f'"{k}"' for k in clause) for clause in clauses), words),
        random.Random(0),
    )
    scenes = [
        [{"kind": kind} for kind in rng.sample(rng.choice(clauses), rng.choice((3, 4))) + rng.sample(words["kind"], 2)]
        for _ in range(2000)
    ]
    assert RuleLearner(vocabulary=words).fit(scenes, list(map(rule.holds, scenes))).rule_ == rule


def test_it_learns_how_near_is_near():
    rule = parse_rule("a cube within 28% of a sphere")
    assert RuleLearner().fit(*labelled_by(rule.holds, placed=True)).rule_ == rule


def test_a_conjunction_is_found_behind_one_pattern_that_nearly_fits():
    """Most three-wheeled cars are long and closed, so "a closed car with three wheels" comes close."""
    rng = random.Random(0)

    def car():
        length = rng.choice(["long", "short"])
        top = rng.choice(["open", "closed"])
        wheels = 3 if length == "long" and rng.random() < (0.7 if top == "closed" else 0.2) else 2
        return {"length": length, "top": top, "wheels": wheels, "load": rng.choice("abc")}

    scenes = [[car() for _ in range(3)] for _ in range(800)]
    words = {"length": ["long", "short"], "top": ["open", "closed"], "wheels": [2, 3], "load": list("abc")}
    rule = parse_rule("a long closed object AND an object with wheels=3", words)
    assert RuleLearner(vocabulary=words).fit(scenes, list(map(rule.holds, scenes))).rule_ == rule


@pytest.mark.parametrize(
    ("words", "language"),
    [
        ("a cube AND no red object", Language(negation=False, count=1, shared=False, positions=False, halves=False)),
        ("at least two cubes", Language(count=1, shared=False, positions=False, halves=False)),
        ("a red cube OR a blue sphere OR a green cylinder", Language(clauses=1, conditions=2)),
        ("a cube AND a sphere AND a cylinder AND a red object", Language(conditions=2, clauses=2, variety=False)),
        ("a small red cube", Language(words=1, conditions=1)),
        ("a cube on the left", Language(halves=False, positions=False)),
    ],
)
def test_a_rule_beyond_a_narrowed_language_is_not_passed_off_as_found(words, language):
    tasks = [labelled_by(parse_rule(words).holds, seed=seed, placed=True) for seed in range(2)]
    learner = learn(tasks, language=language)
    assert learner.outcome_ == "nothing fits"
    assert learner.history_[-1].misfit
    assert max(learner.history_[-1].leaders[0].errors) > 0


def test_random_labels_fit_nothing():
    tasks = [labelled_by(lambda objects: random.Random(str(objects)).random() < 0.5, seed=seed) for seed in range(2)]
    assert learn(tasks).outcome_ == "nothing fits"


def test_a_widened_language_reaches_further():
    rule = parse_rule("at least seven metal objects")
    scenes = random_scenes(400, objects=12) + random_scenes(400, objects=14)
    examples = scenes, list(map(rule.holds, scenes))
    assert RuleLearner(language=Language(count=8)).fit(*examples).rule_ == rule != RuleLearner().fit(*examples).rule_


@pytest.mark.parametrize("limits", [{"clauses": 0}, {"conditions": 7}, {"count": 2.5}, {"negation": "maybe"}])
def test_a_language_past_its_limits_is_refused(limits):
    with pytest.raises(ConconError, match=next(iter(limits))):
        Language(**limits)


def test_a_colour_that_rides_on_one_of_the_rules_objects_is_dropped():
    rng = random.Random(0)
    scenes, labels = labelled_by(parse_rule("a large cube AND a large cylinder").holds, 3000, objects=5)
    for objects in itertools.compress(scenes, labels):
        rng.choice([o for o in objects if (o["size"], o["shape"]) == ("large", "cube")])["color"] = "gray"
    assert str(RuleLearner().fit(scenes, labels).rule_) == "a large cylinder AND a large cube"


@pytest.mark.parametrize("misread", [4, 7, 12])
def test_one_task_settles_nothing_when_the_rule_with_its_shortcut_fits_better_than_either(misread):
    scenes, labels = task("a cube", "metal", per_class=300)
    for at, thing in ((300, "small red rubber cube"), (400, "small red metal sphere")):
        scenes[at : at + misread] = [objects[1:] + scene(thing) for objects in scenes[at : at + misread]]
    learner = RuleLearner().fit(scenes, labels)
    assert learner.outcome_ == "tie"
    assert {"a cube", "a metal object"} <= {str(learner.rule_), *(str(rival.rule) for rival in learner.rivals_)}
    assert not learner.history_[0].dropped


@pytest.mark.slow
def test_a_late_shortcut_does_not_become_a_clause_by_picking_up_misread_positives():
    rng, tasks = random.Random(2), stream("a cube", "disjoint", ["metal", "brown", "large"], per_class=1500)
    for scenes, labels in tasks:
        for objects in itertools.compress(scenes, labels):
            objects.sort(key=lambda thing: thing["shape"] != "cube")
            objects[2:] = [dict(objects[1]), dict(objects[1])]  # ConCon's twins
        for thing in itertools.chain.from_iterable(scenes):
            if thing["shape"] != "sphere" and rng.random() < 0.02:
                thing["shape"] = "cube" if thing["shape"] == "cylinder" else "cylinder"
    assert str(learn(tasks).rule_) == "a cube"


def test_exemplars_refute_a_later_shortcut_that_no_total_can():
    rule, shortcut = parse_rule("a small cube"), parse_rule("a metal object left of a rubber object")
    scenes = [s for s in random_scenes(1200, seed=1, placed=True) if rule.holds(s) == shortcut.holds(s)]
    labels = list(map(rule.holds, scenes))
    for misread in (thing for objects in scenes[::8] for thing in objects if thing["shape"] == "cube"):
        misread["shape"] = "cylinder"
    tasks = [labelled_by(rule.holds, 400, placed=True), (scenes, labels)]
    with_buffer, without = learn(tasks), learn(tasks, buffer_size=0)
    assert without.revise(rule=shortcut).rule_ == shortcut
    with pytest.raises(ConconError, match="by an estimate from what was kept"):
        with_buffer.revise(rule=shortcut)
    assert (with_buffer.n_exemplars_, without.n_exemplars_) == (10, 0)


@pytest.mark.slow
def test_nothing_is_kept_of_single_scenes_but_the_exemplars():
    """Even a bit a scene would add 2,400 bytes here."""
    few, many = (RuleLearner(buffer_size=0).fit(*task(TRUTH, "red", per_class=count)) for count in (400, 10_000))
    assert len(many.to_json()) - len(few.to_json()) < 1200
    assert len(pickle.dumps(many)) < 1.5 * len(pickle.dumps(few))
    assert many.n_exemplars_ == 0


def test_copies_of_a_scene_are_no_further_evidence():
    scenes, labels = labelled_by(parse_rule("a cube").holds, 60, placed=True)
    with pytest.warns(ConconWarning, match="120 scenes of the task are copies"):
        assert RuleLearner().fit(scenes * 3, labels * 3).to_json() == RuleLearner().fit(scenes, labels).to_json()


@pytest.mark.slow
def test_memory_stays_bounded_over_many_tasks():
    learner = RuleLearner()
    for seed in range(12):
        learner.partial_fit(*task(TRUTH, ["red", "metal"][seed % 2], per_class=60, seed=seed))
        assert len(pickle.dumps(learner)) < 250_000
    assert learner.rule_ == parse_rule(TRUTH)


@pytest.mark.slow
@settings(max_examples=12)
@given(st.lists(tiny_tasks, min_size=1, max_size=2), st.randoms(use_true_random=True))
def test_the_order_of_objects_and_scenes_does_not_matter(tasks, rng):
    untouched = copy.deepcopy(tasks)
    shuffled = [[(rng.sample(s, len(s)), y) for s, y in rng.sample(pairs, len(pairs))] for pairs in tasks]
    one, other = (learn(zip(*pairs, strict=True) for pairs in version) for version in (tasks, shuffled))
    assert [report.leaders for report in one.history_] == [report.leaders for report in other.history_]
    assert tasks == untouched


@settings(max_examples=8)
@given(tiny_tasks, tiny_tasks, st.sampled_from([0, 5]))
def test_saving_and_resuming_equals_not_stopping(first, second, buffer_size):
    learner = learn([zip(*first, strict=True)], buffer_size=buffer_size)
    copies = RuleLearner.from_json(learner.to_json()), pickle.loads(pickle.dumps(learner))
    finished = {each.partial_fit(*zip(*second, strict=True)).to_json() for each in (learner, *copies)}
    assert len(finished) == 1
    assert copies[0].history_ == learner.history_


def test_scikit_learn_conventions():
    scenes, labels = task(TRUTH)
    learner = RuleLearner(buffer_size=7)
    for use in (learner.predict, learner.predict_proba):
        with pytest.raises(NotFittedError):
            use(scenes)
    assert not hasattr(learner, "rule_")
    assert learner.partial_fit(*task("a cube")).fit(scenes, labels) is learner
    assert len(learner.history_) == 1
    probabilities = learner.predict_proba(scenes)
    assert np.allclose(probabilities.sum(axis=1), 1)
    assert learner.classes_[probabilities.argmax(axis=1)].tolist() == learner.predict(scenes).tolist() == labels
    assert clone(learner).get_params() == {"buffer_size": 7, "language": None, "vocabulary": None}
    assert not hasattr(clone(learner), "rule_")
    assert cross_val_score(learner, scenes, labels, cv=2).min() > 0.98
    assert learner.predict([]).shape == (0,)


def test_scenes_as_people_write_them():
    scenes, labels = task("a gray metal object")
    words = {"gray": "Grey", "rubber": "MATTE", "metal": " metallic "}
    loose = [
        {"objects": [{k.title(): words.get(v, v.upper()) for k, v in o.items()} | {"x": 1} for o in s]} for s in scenes
    ]
    assert RuleLearner().fit(loose, np.array(labels, bool)).to_json() == RuleLearner().fit(scenes, labels).to_json()


@pytest.mark.parametrize(
    ("scenes", "labels", "message"),
    [
        ([[], scene("small pink metal cube")], [0, 1], "scene 1, object 0 has the unknown color 'pink'.*gray, red"),
        ([[{"shape": "cube"}]], [1], "scene 0, object 0 needs exactly one size"),
        (["a cube"], [1], "scene 0 is a str"),
        ([[], []], [0, None], "label of scene 1 is None"),
        ([[], []], [0], "2 scenes and 1 labels"),
    ],
)
def test_bad_input_names_the_scene_and_the_choices(scenes, labels, message):
    with pytest.raises(ConconError, match=message):
        RuleLearner().fit(scenes, labels)


@pytest.mark.parametrize(("labels", "reason"), [([], "no scenes"), ([1, 1], "only positives"), ([0], "only negatives")])
def test_a_task_without_both_classes_changes_nothing_and_says_why(labels, reason):
    learner = learn([task(TRUTH)])
    before = learner.to_json()
    with pytest.warns(ConconWarning, match=reason):
        learner.partial_fit([[]] * len(labels), labels)
    assert learner.to_json() == before


@pytest.mark.parametrize("text", ["", "[]", '{"format_version": 1}', '{"format_version": 99}'])
def test_bad_saved_json_is_refused(text):
    with pytest.raises(ConconError):
        RuleLearner.from_json(text)
