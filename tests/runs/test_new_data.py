"""Data that does not match what a run learned, and taking an update back."""

import random
import shutil
import warnings
from unittest import mock

import pandas as pd
import pytest
from commands import refuses, succeeds

from concon_rules import ConconError, ConconWarning, RuleLearner, Run, fit
from concon_rules.support import progress

RULE = "a red car on the left"


def streets(count, seed):
    rng = random.Random(seed)
    frame = pd.DataFrame(
        {
            "scene": f"s{seed}-{at // 3}",
            "kind": rng.choice(["car", "car", "dog", "bus"]),
            "color": rng.choice(["red", "blue"]),
            "x": round(rng.uniform(0, 640), 1),
            "y": round(rng.uniform(0, 480), 1),
        }
        for at in range(3 * count)
    )
    frame = frame[(frame["x"] - 320).abs() > 5]
    return frame.assign(
        label=frame.eval("kind == 'car' and color == 'red' and x < 320").groupby(frame["scene"]).transform("max") * 1
    )


NEW = streets(20, 1)
ANSWERS = NEW.groupby("scene", sort=False)["label"].first().tolist()


def saved(frame, path):
    frame.to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("streets")
    run = fit(saved(streets(200, 0), folder / "a.csv"), out=folder / "run")
    assert str(run.rule) == RULE
    return run


@pytest.fixture
def run(learned, tmp_path):
    return shutil.copytree(learned.path, tmp_path / "run")


def contents(root):
    return {path.relative_to(root): path.read_bytes() for path in root.rglob("*") if path.is_file()}


MISMATCHES = {
    "has no column color": NEW.rename(columns={"color": "colour"}),
    "gives no object a color": NEW.assign(color=None),
    "swapped": NEW.rename(columns={"color": "kind", "kind": "color"}),
    "mostly has the kind 'cars'": NEW.replace({"car": "cars"}),
    "has no kind 'car', which a rule needs, and has 'auto'": NEW.replace({"car": "auto"}),
    "another scale than the first": NEW.assign(x=NEW["x"] / 2, y=NEW["y"] / 2),
    "at another scale than the": NEW.assign(x=NEW["x"] * 2, y=NEW["y"] * 2),
    "places at another scale": NEW.assign(x=NEW["x"] / 640, y=NEW["y"] / 480),
    "than its width and height": NEW.assign(width=32, height=32),
    "in images of 985 by 738": NEW.assign(width=985, height=738),
}


@pytest.mark.parametrize("cause", MISMATCHES)
def test_every_command_refuses_what_the_rule_would_misjudge(cause, run, learned, tmp_path):
    data, before = saved(MISMATCHES[cause], tmp_path / "new.csv"), contents(run)
    for command in (
        ["predict", run, data, "--out", run / "p.csv"],
        ["evaluate", run, "--data", data],
        ["update", run, data],
    ):
        assert cause in (told := refuses(*command))
        assert "new.csv" in told
    assert contents(run) == before
    with pytest.raises(ConconError, match=cause):
        learned.learner.predict(MISMATCHES[cause])


def test_fit_checks_its_own_predictions_and_scores(tmp_path):
    wrong = NEW.replace({"car": "auto"})
    parts = [streets(200, 0), wrong.assign(split="val"), wrong.assign(split="test", label=None)]
    with pytest.warns(ConconWarning, match="val examples were not scored"), pytest.raises(ConconError, match="'auto'"):
        fit(saved(pd.concat(parts), tmp_path / "a.csv"), out=tmp_path / "run")
    run = Run.open(tmp_path / "run")
    assert (str(run.rule), run.summary.average_accuracy, (run.path / "labels.csv").exists()) == (RULE, None, False)


@pytest.mark.parametrize(
    "frame",
    [
        NEW.assign(kind=NEW["kind"].str.upper()).rename(columns=str.title),
        NEW.replace({"bus": "tram"}),
        NEW.assign(x=NEW["x"] / 2, y=NEW["y"] / 2, image_width=320, image_height=240, width=NEW["y"], height=9),
        NEW.assign(x=NEW["x"] / 640, y=NEW["y"] / 480, width=640, height=480),
    ],
    ids=["capitals", "a new word", "another size", "shares of the size"],
)
def test_what_means_the_same_is_predicted_the_same(frame, learned):
    with warnings.catch_warnings(action="error"):
        assert [one.label for one in learned.predict(frame)] == learned.learner.predict(frame).tolist() == ANSWERS
        assert [learned.predict(rows)[0].label for _, rows in frame.groupby(frame.columns[0], sort=False)] == ANSWERS


@pytest.mark.parametrize(
    ("column", "value", "cause"),
    [
        ("kind", "car.", "misspelling of 'car'"),
        ("kind", "red", "a value of color"),
        ("color", None, "no color"),
        ("x", 2000, "places"),
    ],
)
def test_a_few_odd_rows_are_marked(column, value, cause, run, tmp_path):
    frame = NEW.copy()
    frame.loc[4, column] = value
    assert "in 1 example (s1-1)" in succeeds("predict", run, saved(frame, tmp_path / "a.csv"), "--out", run / "p.csv")
    reasons = pd.read_csv(run / "p.details.csv", index_col="ID")["reason"]
    assert list(reasons[reasons.str.startswith("WARNING")].index) == ["s1-1"]
    assert cause in reasons["s1-1"]


def test_a_tables_numbers_are_refused_if_swapped_and_marked_if_in_other_units():
    rng = random.Random(0)
    table = pd.DataFrame({"length": rng.randint(170, 230), "mass": rng.randint(3000, 6000)} for _ in range(100))
    learner = RuleLearner().fit(table, table["length"] > 200)
    with pytest.raises(ConconError, match=r"values of mass, such as .*, under length"):
        learner.predict(table.set_axis(["mass", "length"], axis=1))
    with pytest.warns(ConconWarning, match="100 examples .* other units"):
        learner.predict(table.assign(length=table["length"] / 10))
    learner.fit(wide := table.assign(mass=table["mass"] * 3 - 8900), labels := wide["mass"] > 4000)
    with pytest.warns(ConconWarning, match="100 examples .* other units"):
        learner.predict(in_kilos := wide.assign(mass=wide["mass"] / 1000))
    with pytest.raises(ConconError, match="mass of another magnitude"):
        learner.partial_fit(in_kilos, labels)


def test_a_task_may_lack_a_word_of_the_rule_and_bring_others(run, tmp_path):
    later = NEW.replace({"car": "van"}).assign(label=NEW["kind"].eq("dog").groupby(NEW["scene"]).transform("max") * 1)
    assert "Task 1" in succeeds("update", run, saved(later, tmp_path / "new.csv"))


def test_the_next_word_of_a_series_is_no_misspelling():
    def task(*grades):
        return [[{"grade": f"grade_{grade}"}] for grade in grades * 10], [1, 0, 0] * 10

    with warnings.catch_warnings(action="error"):
        assert len(RuleLearner(vocabulary="infer").fit(*task(*"abc")).partial_fit(*task(*"dbc")).history_) == 2


def test_undo_takes_back_updates_and_corrections_in_turn(run, tmp_path):
    tasks = pd.concat([streets(20, seed).assign(task=seed, label=lambda own: own["label"] + 2) for seed in (2, 3)])
    steps = [
        ["update", run, saved(NEW, tmp_path / "a.csv")],
        ["revise", run, "--shortcut", "bus"],
        ["update", run, saved(tasks, tmp_path / "b.csv")],
    ]
    learners, files = [], contents(run)
    for step in steps:
        learners.append(Run.open(run).learner.to_json())
        succeeds(*step)
    for undone in ("the update with 2, 3", "you ruled out", "the update with t0"):
        assert f"Undone: {undone}" in succeeds("revise", run, "--undo")
        assert Run.open(run).learner.to_json() == learners.pop()
    assert contents(run).keys() == files.keys()
    assert "the run learned from" in refuses("predict", run, tmp_path / "a.csv", "--out", tmp_path / "b.csv")
    assert "no correction to undo" in refuses("revise", run, "--undo")


def test_undo_restores_the_networks_and_the_pictures(trained, few_images):
    Run.open(trained).revise(shortcut="gray").undo()  # so that it is saved as today
    (trained / "perception.png").write_bytes(b"the earlier sheet")
    before = contents(trained)
    run = Run.open(trained).update(few_images / "strict/train/images/t2")
    assert (trained / "perception.png").read_bytes() != b"the earlier sheet"
    run.undo()
    assert contents(trained) == before


def test_a_report_holds_no_absolute_path_and_no_names(tmp_path):
    frame = streets(90, 0)
    number = frame["scene"].str[3:].astype(int)
    frame = frame.assign(
        scene="/home/me/" + frame["scene"], owner="Zoe" + (number % 7).astype(str), seen_by="Ugo" + number.astype(str)
    )
    with pytest.warns(ConconWarning, match="Left out seen_by"):
        fit(saved(frame, tmp_path / "a.csv"), out=tmp_path / "run")
    succeeds("report", tmp_path / "run", "--out", tmp_path / "report")
    page = (tmp_path / "report/report.html").read_text()
    assert [text for text in (str(tmp_path), "/home/me", "Zoe", "Ugo", "a.csv", "s0-") if text in page] == [
        "a.csv",
        "s0-",
    ]


def test_long_steps_on_a_table_show_progress(tmp_path):
    shown = set()
    with mock.patch.object(progress, "_display", lambda steps, what, _: shown.add(what) or steps):
        fit(saved(NEW, tmp_path / "a.csv"), out=tmp_path / "run").predict(NEW)
    assert shown >= {"reading lines", "reading rows", "reading scenes", "searching rules", "predicting"}


@pytest.mark.parametrize("error", [MemoryError(), RuntimeError("DefaultCPUAllocator: can't allocate memory")])
def test_running_out_of_memory_gives_a_message(error, run, tmp_path):
    with mock.patch("concon_rules.runs.update.train", side_effect=error):
        assert "Ran out of memory" in refuses("update", run, saved(NEW, tmp_path / "a.csv"))
