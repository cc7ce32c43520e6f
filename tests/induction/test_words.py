"""The rule learner on the user's own attributes and values."""

import random

import numpy as np
import pytest
from scenery import labelled_by, learn, random_scenes

from concon_rules import ConconError, ConconWarning, RuleLearner, parse_rule

STREET = {
    "kind": ["car", "fire engine", "bus", "traffic light"],
    "color": ["red", "dark blue", "white"],
    "roof color": ["red", "black"],
    "wheels": [2, 4, 6],
    "parked": [True, False],
}


def street_task(words, vocabulary=STREET, **options):
    return labelled_by(parse_rule(words, STREET).holds, 500, words=vocabulary, **options)


@pytest.mark.parametrize("vocabulary", ["infer", STREET], ids=["inferred", "declared"])
@pytest.mark.parametrize(
    "words",
    [
        "a dark blue fire engine",
        'an object with color=red, "roof color"=black',
        "a bus with wheels=6 AND no white car",
        "at least two cars with parked=true",
    ],
)
def test_it_learns_in_the_users_words(words, vocabulary):
    learner = RuleLearner(vocabulary=vocabulary).fit(*street_task(words))
    assert learner.rule_ == parse_rule(words, STREET) == parse_rule(str(learner.rule_), learner.vocabulary_)
    assert learner.score(*street_task(words, seed=1)) == 1
    assert RuleLearner.from_json(learner.to_json()).history_ == learner.history_


def test_a_number_is_one_word_however_it_is_written():
    scenes, labels = street_task("a bus with wheels=6")
    rng, spellings = random.Random(0), [float, str, np.int64, lambda number: f"{number}.0"]
    mixed = [[thing | {"wheels": rng.choice(spellings)(thing["wheels"])} for thing in objects] for objects in scenes]
    plain, other = (RuleLearner(vocabulary="infer").fit(version, labels) for version in (scenes, mixed))
    assert plain.to_json() == other.to_json()


@pytest.mark.parametrize("missing", [None, float("nan"), "", "left out"])
def test_a_missing_value_matches_no_word(missing):
    rule, rng, scenes = parse_rule("a white car", STREET), random.Random(0), random_scenes(500, words=STREET)
    for thing in (thing for objects in scenes for thing in objects if rng.random() < 0.3):
        thing["color"] = missing
        if missing == "left out":
            del thing["color"]
    labels = [any((thing["kind"], thing.get("color")) == ("car", "white") for thing in objects) for objects in scenes]
    learner = RuleLearner(vocabulary="infer").fit(scenes, labels)
    assert learner.rule_ == rule
    assert learner.vocabulary_["color"] == ("dark blue", "red", "white")


@pytest.mark.parametrize("words", ["a white car OR a fire engine", "a white car AND no fire engine"])
def test_a_value_that_first_appears_in_a_later_task_can_join_the_rule(words):
    without = STREET | {"kind": ["car", "bus", "traffic light"]}
    first = RuleLearner(vocabulary="infer").fit(*street_task(words, without))
    assert str(first.rule_) == "a white car"
    learner = RuleLearner.from_json(first.to_json()).partial_fit(*street_task(words, seed=1))
    assert (learner.rule_, learner.outcome_) == (parse_rule(words, STREET), "one rule")


def test_earlier_reports_stay_readable_when_a_later_task_makes_a_word_ambiguous():
    plain = {name: STREET[name] for name in ("kind", "color")}
    tasks = [street_task("a car with color=red", plain), street_task("a car with color=red", seed=1)]
    assert str(learn(tasks[:1], vocabulary="infer").rule_) == "a red car"
    reopened = RuleLearner.from_json(learn(tasks, vocabulary="infer").to_json())
    assert [str(report.rule) for report in reopened.history_] == ["a car with color=red"] * 2


@pytest.fixture(scope="module")
def white_car():
    return RuleLearner(vocabulary="infer").fit(*street_task("a white car"))


def test_a_value_never_seen_in_training_can_be_predicted_on(white_car):
    scenes = [[{"kind": "tram", "color": "white"}], [{"kind": "car", "color": "white"}]]
    assert white_car.predict(scenes).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("vocabulary", "scenes", "message"),
    [
        (None, [[{"kind": "car"}]] * 2, 'vocabulary="infer"'),
        (STREET, [[{"kind": "tram"}]] * 2, "unknown kind 'tram'"),
        ({"kind": "car"}, [[]] * 2, "list of its values"),
        ("guess", [[]] * 2, 'Give "infer"'),
        ("infer", [[{"tags": ["a", "b"]}]] * 2, "a list as its tags"),
        ("infer", [[{"id": number}] for number in range(2100)], "2,000 values.*'id'"),
        ("infer", [[{f"a{number}": 1 for number in range(501)}]] * 2, "limit is 500"),
        ("infer", [[{"kind": "car"}] * 129] * 2, "129 objects, and the limit is 128"),
    ],
)
def test_words_that_cannot_be_used_are_refused_with_the_cause(vocabulary, scenes, message):
    with pytest.raises(ConconError, match=message):
        RuleLearner(vocabulary=vocabulary).fit(scenes, [number % 2 for number in range(len(scenes))])


def test_names_that_look_alike_stay_apart_with_a_warning():
    scenes = [[{"kind": kind}] for kind in ["cat", "cat.", "dog", "dog"]]
    with pytest.warns(ConconWarning) as caught:
        learner = RuleLearner(vocabulary="infer").fit(scenes, ["yes", "yes", "no", "no."])
    messages = " ".join(str(warning.message) for warning in caught)
    assert "classes: 'no' and 'no.'" in messages
    assert "values of kind: 'cat' and 'cat.'" in messages
    assert len(learner.classes_) == len(learner.vocabulary_["kind"]) == 3


def test_letter_case_makes_no_other_word_but_in_a_short_code():
    rows = [("cat", "AA"), ("Cat", "Aa"), ("cat", "aa"), ("dog", "AA")]
    with pytest.warns(ConconWarning) as caught:
        learner = RuleLearner(vocabulary="infer").fit([[{"kind": k, "gene": g}] for k, g in rows], [1, 1, 1, 0])
    assert "read 'Cat' as 'cat'" in str(caught[0].message)
    assert learner.vocabulary_ == {"gene": ("AA", "Aa", "aa"), "kind": ("cat", "dog")}


@pytest.mark.parametrize("narrow", [np.float32, lambda number: float(np.float32(number))], ids=["as such", "widened"])
def test_a_float32_is_the_word_that_it_was(narrow):
    scenes, labels = [[{"dose": dose}, {"dose": 0.7}] for dose in [0.1, 0.2, 1.3] * 10], [0, 1, 0] * 10
    narrowed = [[{"dose": narrow(thing["dose"])} for thing in scene] for scene in scenes]
    one, other = (RuleLearner(vocabulary="infer").fit(given, labels) for given in (scenes, narrowed))
    assert one.to_json() == other.to_json()
