"""What goes with the labels."""

import csv
import random

import numpy as np
import pandas as pd
import pytest
from commands import refuses, succeeds
from hypothesis import given
from hypothesis import strategies as st
from tiny_detector import write_photographs

from concon_rules import ConconError, audit, fit
from concon_rules.auditing.ranking import association

FLAGS = ("cause", "first", "second", "idle", "spare")


def table(tasks=("first", "second"), size=300, seed=0):
    """`cause` gives nine labels of ten in every task. In each task, the flag that it is named after gives as many."""
    rng, rows = random.Random(seed), []
    for task in tasks:
        for _ in range(size):
            row = {name: rng.random() < 0.5 for name in FLAGS}
            label = row["cause"] == (rng.random() < 0.9)
            row |= {task: label == (rng.random() < 0.9)} if task in FLAGS else {}
            cells = {name: "yes" if value else "no" for name, value in row.items()}
            rows.append(cells | {"age": rng.randrange(20, 80), "task": task, "label": int(label)})
    return pd.DataFrame(rows)


def by_name(result):
    return {str(finding.condition): finding for finding in result.findings}


def test_shortcuts_change_and_the_cause_is_steady():
    result = audit(frame := table())
    verdicts = [(str(one.condition), one.label, one.verdict, one.shortcut_of) for one in result.findings]
    assert verdicts[:3] == [
        ("first", 1, "changes", ("first",)),
        ("second", 1, "changes", ("second",)),
        ("cause", 1, "steady", ()),
    ]
    assert {one.verdict for one in result.findings[3:]} == {"may be chance"}
    own = frame[frame.task == "second"]
    tally, shown = by_name(result)["second"].tasks["second"], own.second == "yes"
    assert (tally.of_class, tally.class_size, tally.examples) == (
        (shown & (own.label == 1)).sum(),
        own.label.sum(),
        shown.sum(),
    )
    assert tally.strength == pytest.approx((shown[own.label == 1].mean() + 1 - shown[own.label == 0].mean()) / 2)
    assert (tally.rank, 0.8 < tally.interval[0] < tally.strength < tally.interval[1] < 0.97) == (1, True)


def test_a_shortcut_is_named_in_every_task_that_has_it_and_in_no_other():
    frame = pd.concat(
        [table(["first"]).assign(task="a"), table(["first"], seed=1).assign(task="b"), table(["c"], seed=2)]
    )
    assert [(str(one.condition), one.shortcut_of) for one in audit(frame).findings if one.shortcut_of] == [
        ("first", ("a", "b"))
    ]


def test_what_is_only_commoner_in_a_task_with_more_positives_goes_with_nothing():
    rng = np.random.default_rng(0)
    rates = np.repeat([0.15, 0.85], 1000)
    frame = pd.DataFrame({"task": rates, "label": rng.random(2000) < rates, "common": rng.random(2000) < rates})
    assert {one.verdict for one in audit(frame).findings} == {"may be chance"}
    assert audit(frame.drop(columns="task")).findings[0].verdict == "goes with it"


@pytest.mark.parametrize(
    ("sizes", "rate"), [([[300, 300]] * 3, 0.5), ([[20, 10], [2000, 900]], 0.02), ([[8, 8]] * 6, 0.3)]
)
def test_chance_is_seldom_taken_for_a_finding(sizes, rate):
    """Each of 200 audits tries 100 conditions that are unrelated to the labels."""
    sizes = np.array(sizes)
    found = association(
        np.random.default_rng(0).binomial(sizes, rate, (20_000, *sizes.shape)), sizes, np.full(20_000, np.log(100))
    )
    assert found.changes.reshape(200, 100).any(axis=1).mean() < 0.05
    assert found.is_real.reshape(200, 100).any(axis=1).mean() < 0.075


things = st.fixed_dictionaries(
    {"kind": st.sampled_from(["cat", "dog", "car"]), "size": st.sampled_from(["big", "small"])}
)


@given(
    st.lists(
        st.tuples(st.lists(things, min_size=1, max_size=3), st.sampled_from("abc"), st.integers(0, 2)),
        min_size=1,
        max_size=12,
    )
)
def test_every_count_is_exact(examples):
    examples = [*examples, ([{"kind": "cat", "size": "big"}] * 2, "a", 0), ([{"kind": "dog", "size": "big"}], "b", 0)]
    rows = [
        {"scene": at, "label": label, "task": task} | one
        for at, (own, label, task) in enumerate(examples)
        for one in own
    ]
    result = audit(pd.DataFrame(rows), groups="a cat OR no big object")
    assert result.findings and str(result)
    for one in result.findings:
        for task, tally in one.tasks.items():
            holds = [(label == one.label, one.condition.holds(own)) for own, label, at in examples if str(at) == task]
            assert (tally.of_class, tally.of_others) == (holds.count((True, True)), holds.count((False, True)))
            assert tally.class_size + tally.others_size == len(holds)
    for group in result.smallest_groups:
        members = [own for own, label, _ in examples if label == group.label]
        assert group.examples == sum(group.condition.holds(own) == group.present for own in members)


def test_one_task_is_ranked_with_its_smallest_groups(tmp_path):
    frame = table(["first"]).drop(columns="task").rename(columns={"label": "sick"})
    frame.to_csv(tmp_path / "data.csv", index=False)
    output = succeeds("audit", tmp_path / "data.csv", "--target", "sick", "--ignore", "cause", "--group", "age > 70")
    assert "\n  first " in output and "cause" not in output and "One task cannot show" in output
    smallest = pd.crosstab(frame.sick, frame["first"]).min().min()
    groups = audit(frame, target="sick", ignore="cause", groups=["age > 70"]).smallest_groups
    assert [one.examples for one in groups if str(one.condition) == "first"] == [smallest]
    assert sum(one.examples for one in groups if one.is_named) == len(frame)
    assert 'sick = 1 with "age > 70"' in output


def test_each_of_several_classes_has_its_own_conditions_and_an_attribute_names_its_values():
    rng = random.Random(0)
    kinds = {"ant": "soil", "bee": "air", "cod": "sea"}
    rows = [{"label": k, "home": home, "site": rng.choice("xy")} for k, home in kinds.items() for _ in range(30)]
    result = audit(pd.DataFrame(rows), groups="site")
    assert [(one.label, str(one.condition)) for one in result.findings[:3]] == [
        (k, f"home = {v}") for k, v in kinds.items()
    ]
    assert [one.present for one in result.smallest_groups if one.is_named] == [True] * 6
    groups = audit(pd.DataFrame([*rows, {"label": "ant", "home": "soil"}]), groups="site").smallest_groups
    assert sum(one.examples for one in groups if one.is_named) == len(rows) + 1


@pytest.mark.figures
def test_the_files_hold_users_text_as_text_and_replace_only_their_own(tmp_path, scene_run):
    table().replace({"task": {"first": "=1+1", "second": "<b>$x^"}}).to_csv(data := tmp_path / "data.csv", index=False)
    succeeds("report", scene_run, "--out", out := tmp_path / "out")
    for _ in range(2):
        assert "audit.html, audit.csv, audit.pdf" in succeeds("audit", data, "--out", out)
    rows = list(csv.DictReader((out / "audit.csv").open()))
    assert list(rows[0])[:4] == ["condition", "task", "strength", "examples"]
    firsts = {(row["task"], row["condition"], row["verdict"]) for row in rows if row["rank"] == "1"}
    assert firsts == {("'=1+1", "first", "shortcut"), ("<b>$x^", "second", "shortcut")}
    assert [float(row["strength"]) for row in rows] == [row["strength"] for row in audit(data).rows()]
    page = (out / "audit.html").read_text()
    assert "&lt;b&gt;$x^" in page and "<b>$x" not in page and "data:image/png" in page and str(tmp_path) not in page
    assert (out / "report.html").exists()
    (out / "audit.csv").write_text("my notes")
    assert "audit.csv, which `audit` did not write" in refuses("audit", data, "--out", out)


def test_many_tasks_show_as_their_extremes():
    result = audit(table(["first", *"abcdef"], size=80))
    assert "strongest task" in str(result) and len(result.findings[0].tasks) == 7


def shortcuts(result):
    return {task: str(one.condition) for one in result.findings for task in one.shortcut_of}


PLANTED = {"t0": "a large object", "t1": "a metal object", "t2": "a red object"}


@pytest.mark.parametrize("scenario", ["strict", "disjoint"])
def test_the_confounders_of_concon_are_named(scenario, scenes):
    assert shortcuts(result := audit(scenes, scenario)) == PLANTED
    assert "at least four small objects" not in by_name(result)  # of four, that is "no large object"


def test_images_are_read_by_a_run_or_by_a_perceiver_that_learns_them(fitted, images, tmp_path):
    result = audit(images, "strict", tmp_path, run=fitted.path)
    assert shortcuts(result) == PLANTED
    assert audit(images, "strict").rows() == result.rows()
    assert (tmp_path / "audit.html").read_text().count("data:image/jpeg") >= 9


def test_photographs_are_read_by_a_detector(detector, detections, tmp_path):
    def label(task):
        return lambda shown: None if task and ("boat" in shown) != ("water" in shown) else int("boat" in shown)

    for task in (0, 1):
        write_photographs(tmp_path / f"photos/train/t{task}", label(task), 160, seed=task)
    output = succeeds("audit", tmp_path / "photos", "--detector", detector, "--out", tmp_path / "audit")
    assert "changes: the shortcut of t1" in next(line for line in output.splitlines() if line.startswith("  a water"))
    assert "data:image/jpeg" in (tmp_path / "audit/audit.html").read_text()
    run = fit(tmp_path / "photos", out=tmp_path / "run", detector=detector)
    assert shortcuts(audit(tmp_path / "photos", run=run.path)) == {"t1": "a water"}


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        (lambda frame: frame.assign(label=1), {}, "only the class 1"),
        (lambda frame: frame.drop(columns="label"), {}, "Name their column with --target"),
        (lambda frame: frame[["label"]], {}, "no column that describes"),
        (lambda frame: frame[:0], {}, "a frame with rows"),
        (lambda frame: frame.assign(task=range(len(frame))), {}, "limit is 100"),
        (lambda frame: frame, {"groups": "age"}, "with a threshold"),
        (lambda frame: frame, {"groups": "frist"}, "Cannot read the rule"),
        (lambda frame: frame, {"groups": "task"}, "gives the tasks"),
        (lambda frame: frame, {"groups": "idle", "ignore": "idle"}, "left out by --ignore"),
        (lambda frame: frame, {"groups": [3]}, "A group is an int"),
        (lambda frame: frame, {"detector": "some/model"}, "Leave out --detector"),
        (lambda frame: frame, {"run": "nowhere"}, "does not exist"),
        (lambda frame: None, {}, "not a path"),
    ],
)
def test_mistakes_get_a_message(change, options, cause):
    with pytest.raises(ConconError, match=cause):
        audit(change(table(size=60)), **options)
