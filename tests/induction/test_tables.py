"""`RuleLearner` as a scikit-learn classifier, on tables with a row an example."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from concon_rules import ConconError, ConconWarning, Language, RuleLearner, as_scenes, parse_rule

RULE = "flipper > 206 AND island = Biscoe"


def birds(count=400, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "flipper": rng.integers(195, 220, count),
            "island": rng.choice(["Biscoe", "Dream", "Torgersen"], count),
            "x": rng.normal(40, 5, count).round(1),
            "smiling": rng.choice([-1, 1], count),
            "glasses": rng.choice([False, True], count),
        }
    )
    return table, ((table["flipper"] > 206) & (table["island"] == "Biscoe")).astype(int)


@pytest.fixture(scope="module")
def learner():
    return RuleLearner().fit(*birds())


def test_a_rule_reads_as_a_person_would_write_it(learner):
    table, labels = birds(seed=1)
    assert (str(learner.rule_), learner.outcome_, learner.score(table, labels)) == (RULE, "one rule", 1)
    assert learner.rule_ == parse_rule("island == Biscoe and 206 < flipper", learner.vocabulary_)
    row = {"flipper": 190, "island": "Biscoe"}
    assert str(learner.explain(row)) == "negative: it needs flipper > 206 (it is 190)"
    assert str(learner.explain(table[labels == 1].iloc[0])).startswith("positive: flipper > 206 (it is 2")
    assert learner.score(X=table, y=labels) == learner.score(scenes=table, labels=labels)
    assert learner.predict([row, row | {"flipper": 207}]).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("smiling == 1 and not glasses", "smiling AND NOT glasses"),
        ("smiling == 1 or glasses", "glasses OR smiling"),
        ("38.5 < x <= 44.2", "38.5 < x <= 44.2"),
        ("flipper > 210 or x <= 36", "NOT (flipper <= 210 AND x > 36)"),
    ],
)
def test_flags_ranges_and_negations(query, words):
    table, _ = birds(2000)
    learner = RuleLearner(vocabulary="infer").fit(table, table.eval(query))
    assert str(learner.rule_) == words
    assert learner.rule_ == parse_rule(query.replace("smiling == 1", "smiling"), learner.vocabulary_)


@pytest.mark.parametrize(
    "saved",
    [
        lambda table: pl.DataFrame(table.to_dict("list")),
        lambda table: table.astype(str),
        lambda table: table.astype({"flipper": "float32", "x": "float32", "island": "category"}),
        lambda table: table.convert_dtypes(),
        lambda table: table.to_dict("records"),
        lambda table: table.assign(flipper=table["flipper"].astype(object).mask(table["flipper"] < 197, "?")),
    ],
    ids=["polars", "text", "float32", "nullable", "records", "question marks"],
)
def test_every_form_of_a_table_gives_the_same_rule(saved):
    table, labels = birds()
    learner = RuleLearner(vocabulary="infer").fit(saved(table), labels.tolist())
    assert (str(learner.rule_), learner.predict(saved(table)).tolist()) == (RULE, labels.tolist())


def test_an_array_has_numbered_columns_and_stands_for_a_frame_by_position(learner):
    table, labels = birds()
    of_array = RuleLearner().fit(table.to_numpy(), labels)
    assert (str(of_array.rule_), of_array.n_features_in_) == ("x0 > 206 AND x1 = Biscoe", 5)
    assert not hasattr(of_array, "feature_names_in_")
    again = RuleLearner.from_json(learner.to_json())
    assert again.feature_names_in_.tolist() == list(table)
    assert of_array.score(table, labels) == again.score(table.to_numpy(), labels) == 1
    assert again.score(table[table.columns[::-1]], labels) == 1
    with pytest.raises(ConconError, match="has 4 features"):
        again.predict(table.to_numpy()[:, 1:])
    with pytest.raises(ConconError, match=r"no column flipper, which a rule needs\. Did you mean 'fliper'"):
        again.predict(table.rename(columns={"flipper": "fliper"}))


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA, "?", ""])
def test_a_missing_value_passes_no_test(missing):
    words = {"age": float, "job": ["cook", "nurse"]}
    texts = ["age > 47", "age <= 47", "job = cook", "job in {cook, nurse}", "age is known", "NOT age > 47"]
    row = {"age": missing, "job": missing}
    assert [parse_rule(text, words).holds(row) for text in texts] == [False] * 5 + [True]


def test_labels_that_follow_what_is_missing_get_a_rule_that_says_so():
    table, _ = birds()
    table["x"] = table["x"].mask(table["glasses"])
    assert str(RuleLearner().fit(table.drop(columns="glasses"), table["glasses"]).rule_) == "x is missing"


def test_a_flag_is_known_in_any_spelling():
    table, _ = birds()
    learner = RuleLearner().fit(table.rename(columns={"glasses": "has glasses"}), table["glasses"])
    assert learner.predict([{"has glasses": value} for value in (1, "Yes", 0, "no")]).tolist() == [1, 1, 0, 0]
    for words in (learner.vocabulary_, dict(learner.vocabulary_)):
        assert parse_rule("has glasses = yes AND flipper > 3", words).implies(learner.rule_)
    assert parse_rule("not (NOT has glasses)", learner.vocabulary_) == learner.rule_


@pytest.mark.parametrize("text", ["flipper between 1 and 2", "flipper < 10 or > 60", "not Dream", "x > 1,000"])
def test_a_mistaken_rule_gets_advice_about_tables(learner, text):
    with pytest.raises(ConconError, match="Write conditions like 18 < age <= 65") as raised:
        parse_rule(text, learner.vocabulary_)
    assert "cube" not in str(raised.value)


@pytest.mark.parametrize(
    ("change", "weights", "notice"),
    [
        ({"island": "Label"}, None, "label that is not y"),
        ({"glasses": "Task"}, None, "divides X into 2 tasks"),
        ({}, [1, 1000], "scenes of class 0 count as"),
    ],
)
def test_what_does_not_count_as_a_user_may_expect_is_named(change, weights, notice):
    table, labels = birds(100)
    with pytest.warns(ConconWarning, match=notice):
        RuleLearner().fit(table.rename(columns=change), labels, sample_weight=weights and np.take(weights, labels))


def test_few_numbers_are_words_too_and_many_are_a_quantity(learner):
    table = pd.DataFrame({"wheels": np.arange(300) % 7, "zip": [f"0{at % 15}" for at in range(300)]})
    rules = [RuleLearner().fit(table, labels).rule_ for labels in (table["wheels"] == 3, table["wheels"] > 3)]
    assert list(map(str, rules)) == ["wheels = 3", "wheels > 3"]
    assert (learner.vocabulary_["flipper"], len(rules[0].vocabulary["zip"])) == ((), 15)
    assert len(RuleLearner(language=Language(thresholds=False)).fit(*birds(60)).vocabulary_["flipper"]) > 12


@pytest.mark.parametrize(
    ("name", "values"),
    [("PassengerId", np.arange(400) * 3), ("case", np.arange(1, 401)), ("name", [f"bird {at}" for at in range(400)])],
)
def test_an_id_is_left_out_with_a_notice_though_it_tells_the_label(name, values):
    table, labels = birds()
    order = np.argsort(labels.to_numpy(), kind="stable")
    with pytest.warns(ConconWarning, match=f"Left out {name}: an ID"):
        learner = RuleLearner().fit(table.iloc[order].assign(**{name: values}), labels.iloc[order])
    assert (str(learner.rule_), name in learner.vocabulary_) == (RULE, False)
    assert "bird" not in learner.to_json()


def test_whole_weights_are_repeats_and_others_tip_the_rule():
    table, labels = birds()
    weights = np.random.default_rng(0).integers(0, 3, len(table))
    repeated = np.repeat(np.arange(len(table)), weights)
    weighted, plain = RuleLearner().fit(table, labels, sample_weight=weights), RuleLearner()
    assert (
        weighted.history_[-1].training == plain.fit(table.iloc[repeated], labels.iloc[repeated]).history_[-1].training
    )
    mixed = labels.where(table.index < 200, table["glasses"].astype(int))
    for heavy, words in ((table.index < 200, RULE), (table.index >= 200, "glasses")):
        assert str(RuleLearner().fit(table, mixed, sample_weight=np.where(heavy, 0.5, 0.001)).rule_) == words


def test_pipelines_scorers_and_nested_parameters():
    table, labels = birds(200)
    pipeline = make_pipeline(StandardScaler(), RuleLearner())
    grid = {"rulelearner__language__conditions": [1, 2], "rulelearner__language__clauses": [1]}
    labels = (table["flipper"] > 203) & (table["x"] > 38)
    search = GridSearchCV(pipeline, grid, cv=2, scoring="roc_auc").fit(table[["flipper", "x"]], labels)
    assert clone(search.best_estimator_[-1]).get_params()["language__conditions"] == 2
    assert search.best_score_ > 0.95
    with pytest.raises(ConconError, match="Did you mean 'clauses'"):
        RuleLearner().set_params(language__clause=2)


def test_several_classes_are_all_predicted_where_no_rule_holds():
    table, labels = load_iris(return_X_y=True)
    learner = RuleLearner().fit(table[::2], labels[::2])
    chances = learner.predict_proba(table[1::2])
    assert learner.score(table[1::2], labels[1::2]) > 0.9
    assert chances.sum(axis=1) == pytest.approx(1)
    kinds = pd.DataFrame({"size": [*range(30), *range(100, 130), *range(200, 230)], "hat": [0, 1, 1] * 30})
    by_size = RuleLearner().fit(kinds, np.repeat(["s", "m", "l"], 30))
    assert by_size.predict(kinds.assign(size=[-50, 110, 900] * 30))[:3].tolist() == ["s", "m", "l"]


def test_where_nothing_fits_the_rule_is_still_the_best_classifier():
    """The label follows "a" in 85% of the rows. "a AND b" is purer, and so says more, but is less often right."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((4000, 3)) < [0.5, 0.55, 0.5], columns=["a_", "b_", "c_"])
    labels = rng.random(4000) < np.where(table["a_"], np.where(table["b_"], 1, 0.58), 0.25)
    learner = RuleLearner().fit(table, labels)
    assert (str(learner.rule_), learner.outcome_) == ("a_", "nothing fits")
    assert balanced_accuracy_score(labels, table["a_"]) > balanced_accuracy_score(labels, table["a_"] & table["b_"])


@pytest.fixture(scope="module")
def objects():
    kinds = np.random.default_rng(0).choice(["cat", "dog", "car"], (120, 3))
    rows = [(at, kind, int("cat" in own and "dog" in own)) for at, own in enumerate(kinds) for kind in own]
    return pd.DataFrame(rows, columns=["scene", "kind", "label"])


def test_a_splitter_that_cuts_scenes_apart_is_named(objects):
    for frame in (objects, pl.DataFrame(objects.to_dict("list"))):
        with pytest.warns(ConconWarning, match=r"cut them apart.*as_scenes"):
            cross_val_score(
                RuleLearner(vocabulary="infer"), frame, objects["label"], cv=KFold(2, shuffle=True, random_state=0)
            )


def test_objects_without_their_scenes_are_not_taken_for_rows(objects):
    learner = RuleLearner(vocabulary="infer").fit(objects)
    for method in (learner.predict, learner.partial_fit):
        with pytest.raises(ConconError, match="no column named scene"):
            method(objects.drop(columns="scene"))
    with pytest.raises(ConconError, match="Give a list of objects"):
        learner.predict([{"kind": "cat"}, {"kind": "dog"}])


def test_whole_scenes_split_in_silence_and_take_any_scorer(objects):
    scenes, labels, tasks = as_scenes(objects)
    learner = RuleLearner(vocabulary="infer")
    with warnings.catch_warnings(action="error"):
        scores = cross_validate(learner, scenes, labels, cv=2, scoring=["f1", "balanced_accuracy"])
        grouped = cross_val_score(learner, objects, objects["label"], groups=objects["scene"], cv=GroupKFold(2))
        renumbered = objects[180:].assign(scene=objects["scene"][180:] - 60).reset_index(drop=True)
        assert learner.fit(objects[:180]).score(renumbered) == learner.score(objects[:180]) == 1
    assert (len(scenes), tasks, {*scores["test_f1"], *grouped}) == (120, None, {1})


_WARNS = "A task without two classes warns and changes nothing, so that a stream of tasks can go on."
EXPECTED_FAILURES = {
    **dict.fromkeys(["check_classifiers_one_label", "check_classifiers_one_label_sample_weights"], _WARNS),
    "check_estimators_empty_data_messages": _WARNS,
    "check_supervised_y_2d": "A single column of labels can mean only one thing, so it gets no warning.",
}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::concon_rules.ConconWarning")
@parametrize_with_checks([RuleLearner()], expected_failed_checks=lambda _: EXPECTED_FAILURES)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)
