"""Which split, task and label each example has, however they are written."""

import json
import random
import shutil
from unittest.mock import patch

import pandas as pd
import pytest
from commands import succeeds
from hypothesis import given
from hypothesis import strategies as st

from concon_rules import ConconError, ConconWarning, RuleLearner, as_scenes, fit
from concon_rules.datasets.inputs import open_dataset
from concon_rules.scenes import vocabulary
from concon_rules.scenes.tables import Table, table_scenes
from concon_rules.support.files import write_csv
from concon_rules.support.text import escaped, unescaped

HEADER = ["scene", "label", "kind"]


def rows_of(count=30, labels=(0, 1), first=0):
    kinds = [("cat", "cow"), ("dog", "cow"), ("cat", "cat"), ("cat", "dog")]
    return [[f"s{at}", labels[at % 2], kind] for at in range(first, first + count) for kind in kinds[at % 4]]


def saved(path, rows, header=HEADER):
    write_csv(path, [header, *rows])
    return path


@given(st.integers(0, 1000), st.booleans())
def test_one_row_may_hold_a_scenes_split_and_task(seed, shuffled):
    rng, rows, truth = random.Random(seed), [], {}
    for at in range(60):
        truth[f"s{at}"] = split, task = rng.choice(["train", "val", "test"]), rng.choice("ab")
        places = rng.randrange(3), rng.randrange(3)
        rows += [[f"s{at}", split.title() * (n == places[0]), task * (n == places[1]), "cat"] for n in range(3)]
    if shuffled:
        rng.shuffle(rows)
    scenes = table_scenes(Table(["scene", "split", "task", "kind"], rows))
    assert {s.name: (s.split, s.task, len(s.content["objects"])) for s in scenes} == {
        n: (*o, 3) for n, o in truth.items()
    }


def test_names_may_begin_again_in_each_task_and_split():
    parts = [("", "a"), ("", "b"), ("test", "a"), ("test", "")]
    rows = [[name, *part, "cat"] for part in parts for name in "112233"]
    assert [len(s.content["objects"]) for s in table_scenes(Table(["scene", "split", "task", "kind"], rows))] == [
        2
    ] * 12


def test_a_missing_label_and_a_repeated_header_are_no_classes(tmp_path):
    rows = [*rows_of(10), ["\ufeffScene", "label", "kind"], *rows_of(10, first=10), *rows_of(2, ("NA", "n/a"), 20)]
    with pytest.warns(ConconWarning, match="Left out 2 scenes .* without a label: s20, s21"):
        assert open_dataset(saved(tmp_path / "a.csv", rows), None, None).train["t0"].labels == [0, 1] * 10
    assert as_scenes(pd.DataFrame([*rows_of(2), HEADER, *rows_of(2, first=2)], columns=HEADER)).labels == [0, 1] * 2


def weighed(labels=(0, 1)):
    return [[*row, f"{at}.5"] for at, row in enumerate(rows_of(10, labels))]


@pytest.mark.parametrize("labels", [(0, 1), ("no", "yes")])
@pytest.mark.parametrize("units", [["-", "-", "", "-"], ["", "[-]", "", "kg"], ["text", "class", "word", "1/s"]])
def test_a_row_of_units_is_no_example(units, labels, tmp_path):
    header = [*HEADER, "weight"]
    clean = open_dataset(saved(tmp_path / "a.csv", weighed(labels), header), None, None).train["t0"]
    with pytest.warns(ConconWarning, match="Left out line 2 of .* describe the columns"):
        read = open_dataset(saved(tmp_path / "b.csv", [units, *weighed(labels)], header), None, None).train["t0"]
    assert (read.labels, read.ids()) == (clean.labels, clean.ids())


@pytest.mark.parametrize(
    "first", [["x", "no", "owl", "unknown"], ["x", "maybe", "owl", "NA"], ["x", "maybe", "owl", 3]]
)
def test_an_unusual_first_example_is_no_row_of_units(first, tmp_path):
    table = saved(tmp_path / "a.csv", [first, *weighed(("no", "yes"))], [*HEADER, "weight"])
    assert open_dataset(table, None, None).train["t0"].ids()[0] == "x"


def test_full_width_digits_are_numbers_and_a_power_is_not():
    wide = "".join(chr(ord(digit) + 0xFEE0) for digit in "8.50")
    frame = pd.DataFrame({"scene": ["a", "b", "c"], "label": [0, 1, 1], "size": [wide, "8.5", "10²"]})
    assert set(RuleLearner(vocabulary="infer").fit(frame).vocabulary_["size"]) == {"8.5", "10²"}


def test_a_saved_learner_keeps_its_full_width_words():
    wide, labels = [[{"kind": "cat", "size": size}] for size in "\uff11\uff12"] * 20, [0, 1] * 20
    with patch.dict(vocabulary._HALF_WIDTH, clear=True):  # as earlier releases read them
        text = RuleLearner(vocabulary="infer").fit(wide, labels).to_json()
    learner = RuleLearner.from_json(text)
    assert learner.vocabulary_["size"] == ("\uff11", "\uff12")
    assert learner.score(wide, labels) == 1


@pytest.mark.parametrize(
    ("first", "later"),
    [
        ((0, 1), ("FALSE", "TRUE")),
        (("False", "True"), (0, 1)),
        (("no", "yes"), ("NO", "Yes")),
        ((0, 1), ("\uff10", "\uff11")),  # full-width digits
    ],
)
def test_a_class_is_the_same_in_every_spelling(first, later, tmp_path):
    run = fit(saved(tmp_path / "a.csv", rows_of(labels=first)), out=tmp_path / "run")
    other = saved(tmp_path / "b.csv", rows_of(20, later))
    assert run.evaluate(other)["scores"]["t0"]["accuracy"] == 1
    respelt = saved(tmp_path / "c.csv", rows_of(labels=later))
    assert fit(respelt, out=run.path, resume=True).summary.classes == run.summary.classes
    assert len(run.update(other).summary.classes) == 2
    frames = [pd.DataFrame(rows_of(labels=labels), columns=HEADER) for labels in (first, later)]
    learner = RuleLearner(vocabulary="infer").fit(frames[0]).partial_fit(frames[1])
    assert (learner.classes_.tolist(), learner.score(frames[1])) == (list(first), 1)


@pytest.mark.parametrize("classes", [("-", "+"), ("=low", "@high"), ("-0.5", "'+a")])
def test_classes_survive_being_written_and_read_back(classes, tmp_path):
    run = fit(saved(tmp_path / "a.csv", rows_of(labels=classes)), out=tmp_path / "run")
    bare = saved(tmp_path / "bare.csv", [[name, kind] for name, _, kind in rows_of()], ["scene", "kind"])
    assert [one.label for one in run.predict(bare, out=tmp_path / "p.csv")] == [*classes] * 15
    assert open_dataset(bare, None, tmp_path / "p.csv").train["t0"].labels == [*classes] * 15


@given(st.text("'+-=@ \t1a", max_size=4))
def test_escaping_a_cell_can_be_undone(cell):
    assert unescaped(escaped(cell)) == cell


@pytest.fixture
def numbered(tmp_path):
    """Images whose files are named by one another's ids."""
    images = [{"id": at, "file_name": f"{at % 4 + 1}.jpg"} for at in range(1, 5)]
    (tmp_path / "coco.json").write_text(json.dumps({"images": images, "categories": [], "annotations": []}))
    return tmp_path / "coco.json"


@pytest.mark.parametrize(
    ("header", "keys", "labels"),
    [
        (["image_id"], ["1", "2", "3", "4"], [0, 0, 1, 1]),
        (["image_id"], ["1.jpg", "2.jpg", "3.jpg", "4.jpg"], [0, 1, 1, 0]),
        (["id", "photo"], ["1,4.jpg", "2,3.jpg", "3,2.jpg", "4,1.jpg"], [1, 0, 0, 1]),
        (["File Name"], ["001", "002", "003", "004"], [0, 1, 1, 0]),
        (["file_name"], ["1", "2", "3", "4"], [0, 1, 1, 0]),
        (["id", "filename"], ["1,C:\\a\\4.JPG", "2,a/3.jpg", "3,2.jpg", "4,1.jpg"], [1, 0, 0, 1]),
    ],
)
def test_a_label_files_key_is_what_its_header_names(header, keys, labels, numbered, tmp_path):
    path = saved(tmp_path / "l.csv", [[*key.split(","), at // 2] for at, key in enumerate(keys)], [*header, "label"])
    assert open_dataset(numbered, None, path).train["t0"].labels == labels


def test_ids_that_fit_only_the_files_names_are_refused(numbered, tmp_path):
    numbered.write_text(numbered.read_text().replace('"id": ', '"id": 10'))
    with pytest.raises(ConconError, match="column image_id has 1, 2, 3, 4, which is not the id of any"):
        open_dataset(
            numbered, None, saved(tmp_path / "l.csv", [[n, n % 2] for n in range(1, 5)], ["image_id", "label"])
        )


def test_a_flat_tables_id_is_not_its_index(tmp_path):
    pd.DataFrame({"id": [3, 2, 1, 0], "age": [1, 2, 3, 4]}).to_csv(tmp_path / "a.csv")
    pd.DataFrame({"id": [0, 1, 2, 3], "label": [0, 1, 1, 1]}).to_excel(tmp_path / "l.xlsx")
    assert open_dataset(tmp_path / "a.csv", None, tmp_path / "l.xlsx").train["t0"].labels == [1, 1, 1, 0]


def test_rows_numbers_are_not_taken_for_a_column_of_the_same_numbers(tmp_path):
    data = saved(tmp_path / "a.csv", [[2, "a"], [1, "b"]], ["sample", "kind"])
    with pytest.raises(ConconError, match="rows' numbers, or the column sample"):
        open_dataset(data, None, saved(tmp_path / "l.csv", [[1, 0], [2, 1]], ["ID", "TARGET"]))


def test_a_name_that_recurs_needs_its_task(tmp_path):
    data = saved(tmp_path / "a.csv", [[name, task, "cat"] for task in "ab" for name in "xy"], ["scene", "task", "kind"])
    with pytest.raises(ConconError, match="'x' may be any of 2 scenes"):
        open_dataset(data, None, saved(tmp_path / "l.csv", [["x", 0], ["y", 1]], ["scene", "label"]))
    rows = [["x", "b", 1], ["y", "b", 0], ["x", "a", 0], ["y", "a", 1]]
    tasks = open_dataset(data, None, saved(tmp_path / "l.csv", rows, ["scene", "task", "label"])).train
    assert [task.labels for task in tasks.values()] == [[0, 1], [1, 0]]


def test_a_tables_val_is_scored_and_its_unlabelled_test_predicted(tmp_path):
    parts = {"Training": rows_of(), "dev": rows_of(8, first=30), "test": rows_of(4, ("", ""), 40)}
    data = saved(tmp_path / "a.csv", [[*row, split] for split in parts for row in parts[split]], [*HEADER, "split"])
    last = fit(data, out=tmp_path / "run").summary.tasks[-1]
    assert (last.split, last.scores["t0"].counts) == ("val", (8, 8))
    assert (tmp_path / "run/labels.csv").read_text() == "ID,TARGET\ns40,0\ns41,1\ns42,0\ns43,1\n"


def touch(root, *folders):
    for at, folder in enumerate(folders):
        (root / folder).mkdir(parents=True)
        (root / folder / f"{at}.png").touch()
    return root


@pytest.mark.parametrize(
    ("train", "val", "test"),
    [
        ("train", "val", "test"),
        ("Training", "valid", "testing/unknown"),
        ("train2017", "validation", "test_images"),
        ("seg_train/seg_train", "dev", "test/test"),
    ],
)
def test_split_folders_under_their_usual_names(train, val, test, tmp_path):
    touch(tmp_path / "my_test", f"{train}/cat", f"{train}/train", f"{val}/cat", f"{val}/train", test, "extra")
    with pytest.warns(ConconWarning, match="Left out .*extra:"):
        dataset = open_dataset(tmp_path, None, None)
    assert [part.labels for part in (dataset.train["t0"], dataset.held_out["t0"])] == [["cat", "train"]] * 2
    assert (dataset.held_out_split, dataset.unconfounded.ids(), dataset.unconfounded.labels) == ("val", ["4"], None)


@pytest.mark.parametrize("classes", [["invalid", "valid"], ["car", "train"]])
def test_a_class_may_be_named_like_a_split(classes, tmp_path):
    assert open_dataset(touch(tmp_path, *classes), None, None).train["t0"].labels == classes


def test_kaggles_folders_with_a_label_file_for_train(tmp_path):
    for name in ("train/1.png", "train/2.png", "test/1.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    dataset = open_dataset(tmp_path, None, saved(tmp_path / "train.csv", [[2, "b"], [1, "a"]], ["id", "label"]))
    assert (dataset.train["t0"].labels, dataset.unconfounded.paths) == (["a", "b"], [tmp_path / "test/1.png"])


def test_a_val_split_that_is_not_used_is_named(scenes, tmp_path):
    data = shutil.copytree(scenes / "strict", tmp_path / "data")
    shutil.copytree(data / "test", data / "val", dirs_exist_ok=True)
    assert "The val split was not used" in succeeds("fit", "--data", data, "--use-scenes", "--out", tmp_path / "run")
