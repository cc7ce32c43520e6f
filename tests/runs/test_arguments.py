"""Whatever is passed to the Python API, it works or raises a ConconError."""

import copy
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from scenery import task
from sklearn.exceptions import NotFittedError

from concon_rules import ConconError, ConconWarning, Language, Rule, RuleLearner, Run, fit, parse_rule

SCENES, LABELS = task("a sphere", per_class=15)
FRAME = pd.DataFrame([thing | {"scene": n, "label": LABELS[n]} for n, scene in enumerate(SCENES) for thing in scene])
ODD = [
    *(None, True, -1, 2.5, float("nan"), "x", "\0", "\ud800", b"x", object(), {1, 2}),
    *([], [None], [3], ["x"], [[3]], [[{}]], [[{"shape": [1]}]], [10**400, 1] * 15, {}, {"a": 3}, {"scenes": 3}),
    *(np.array(3), np.zeros(30), np.zeros((30, 2)), pd.NA, pd.DataFrame(), pd.DataFrame({"cube": [1]})),
    *(pd.Series(["red"]), FRAME.iloc[0], FRAME.groupby("scene"), FRAME.set_index("scene"), {"shape": FRAME}),
]
LEARNER_CALLS = {
    "buffer_size": lambda learner, odd: RuleLearner(odd).fit(SCENES, LABELS),
    "vocabulary": lambda learner, odd: RuleLearner(vocabulary=odd).fit(SCENES, LABELS),
    "language": lambda learner, odd: RuleLearner(language=odd).fit(SCENES, LABELS),
    "scenes": lambda learner, odd: learner.fit(odd, LABELS),
    "labels": lambda learner, odd: learner.fit(SCENES, odd).to_json(),
    "a frame's labels": lambda learner, odd: learner.fit(FRAME, odd),
    "predict": lambda learner, odd: learner.predict_proba(odd),
    "sample_weight": lambda learner, odd: learner.score(SCENES, LABELS, odd),
    "explain": lambda learner, odd: learner.explain(odd),
    "shortcut": lambda learner, odd: learner.revise(shortcut=odd),
    "rule": lambda learner, odd: learner.revise(rule=odd),
    "labelled scenes": lambda learner, odd: learner.revise(scenes=odd, labels=[1]),
    "from_json": lambda learner, odd: RuleLearner.from_json(odd),
    "parse_rule": lambda learner, odd: parse_rule(odd),
    "holds": lambda learner, odd: learner.rule_.holds(odd),
    "Rule": lambda learner, odd: Rule(odd),
    "Language": lambda learner, odd: Language(odd),
}


@pytest.fixture(scope="module")
def learner():
    return RuleLearner().fit(SCENES, LABELS)


@pytest.mark.filterwarnings("ignore::concon_rules.ConconWarning")
@pytest.mark.parametrize("call", LEARNER_CALLS.values(), ids=LEARNER_CALLS)
def test_an_odd_argument_to_the_learner_gives_no_other_error(call, learner):
    refusals = 0
    for odd in ODD:
        try:
            call(copy.copy(learner), odd)
        except ConconError:
            refusals += 1
    assert refusals > len(ODD) / 2


@pytest.mark.filterwarnings("ignore::concon_rules.ConconWarning")
def test_an_odd_argument_to_a_run_gives_no_other_error_and_changes_nothing(scene_run, scenes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run, learned = Run.open(scene_run), scenes / "disjoint/train/scenes/t0"
    before = run.metrics()
    for odd in ODD:
        for call in (Run.open, run.update, run.perceive, run.evaluate):
            with pytest.raises(ConconError):
                call(odd)
        with pytest.raises(ConconError):
            run.update(learned, odd)
        with suppress(ConconError):
            run.predict(odd)
        for name in ("scenario", "labels", "language", "seed", "buffer_size", "effort", "on_task"):
            with pytest.raises(ConconError):
                fit(learned, out=scene_run, **{name: odd})
    assert Run.open(scene_run).metrics() == before


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: RuleLearner().fit(SCENES, None), "The labels are None"),
        (lambda: RuleLearner(vocabulary={"shape": FRAME}).fit(SCENES, LABELS), "'shape' is a DataFrame"),
        (lambda: fit(None, "strict", "run", effort="high"), "The effort is 'high'"),
        (lambda: fit(None, 3, "run"), "The scenario is an int"),
        (lambda: fit(None, "strict", "run", on_task="print"), "on_task is a str"),
        (lambda: Run("runs/strict"), "Run.open"),
        (lambda: Run.open(None), "is None, not a path"),
    ],
)
def test_the_message_names_the_argument(call, cause):
    with pytest.raises(ConconError, match=cause):
        call()


def test_pandas_objects_are_read_by_their_values(learner):
    rows = [[row for _, row in pd.DataFrame(scene).iterrows()] for scene in SCENES]
    words = pd.Series({"shape": FRAME["shape"].unique()})
    by_scene = FRAME.groupby("scene")[["label"]].first().iloc[::-1]
    assert RuleLearner().fit(pd.Series(rows), pd.DataFrame({"label": LABELS})).rule_ == learner.rule_
    assert str(RuleLearner(vocabulary=words).fit(FRAME.drop(columns="label"), by_scene).rule_) == "a sphere"
    corrected = copy.copy(learner).revise(shortcut=np.array(["red", "gray"]), rule=pd.Series({1: "a sphere"}))
    assert [str(made.rule) for made in corrected.corrections_] == ["a red object", "a gray object", "a sphere"]
    with pytest.raises(ConconError, match="a frame of 30 scenes"):
        learner.explain(FRAME.set_index("scene"))


@pytest.mark.parametrize("index_name", ["Scene", None])
def test_a_series_of_labels_is_matched_by_its_scenes_names(index_name, learner):
    labels = pd.Series(LABELS).rename_axis(index_name).iloc[::-1]
    assert RuleLearner().fit(FRAME.drop(columns="label"), labels).rule_ == learner.rule_


@pytest.mark.parametrize("count", [0, 15])
def test_fit_forgets_even_when_it_learns_nothing(count, learner):
    with pytest.warns(ConconWarning, match="Nothing was learned"):
        refitted = copy.copy(learner).fit(SCENES[:count], LABELS[:count])
    assert refitted.to_json() == RuleLearner().to_json()
    with pytest.raises(NotFittedError):
        refitted.predict(SCENES)
