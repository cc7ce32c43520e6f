"""Boxes, as annotation tools and detectors write them."""

import json
import random
import shutil
import warnings
from pathlib import Path

import pandas as pd
import pytest
from commands import refuses, succeeds
from PIL import Image

from concon_rules import ConconError, ConconWarning, RuleLearner, Run, fit
from concon_rules.datasets.inputs import open_dataset, open_examples
from concon_rules.scenes.reader import read_scenes
from concon_rules.scenes.vocabulary import INFERRED
from concon_rules.support.files import write_csv

NAMES = ["person", "dog", "cat", "no", "bus"]
GROUPS = ["person", "animal", "animal", "sign", "vehicle"]
SIZE = (64, 48)


def boxes_of(count, seed=0):
    """By an image's name, each object's class and its box's left and top. Some images have none."""
    rng = random.Random(seed)
    return {
        f"im{seed}-{at}": [(rng.randrange(5), rng.randrange(56), rng.randrange(44)) for _ in range(at % 4)]
        for at in range(count)
    }


SPLITS = {"train": boxes_of(120), "valid": boxes_of(24, 1), "test": boxes_of(12, 2)}


def coco_of(images, groups=GROUPS, **fields):
    return {
        "images": [{"id": at, "file_name": f"{n}.jpg", "width": 64, "height": 48} for at, n in enumerate(images, 1)],
        "categories": [{"id": 10 + at, "name": n, "supercategory": groups[at]} for at, n in enumerate(NAMES)],
        "annotations": [
            {"image_id": at, "category_id": 10 + kind, "bbox": [left, top, 8, 4], **fields}
            for at, boxes in enumerate(images.values(), 1)
            for kind, left, top in boxes
        ],
    }


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def voc_of(boxes):
    """As labelImg writes it, with the name that the image had then, and as VOC itself marks a person's head."""
    corners = "<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>".format
    objects = [
        f"<object><name>{NAMES[kind]}</name><pose>Unspecified</pose><truncated>0</truncated><difficult>0</difficult>"
        f"<part><name>head</name>{corners(1, 1, 2, 2)}</part>{corners(left, top, left + 8, top + 4)}</object>"
        for kind, left, top in boxes
    ]
    size = "<size><width>64</width><height>48</height></size>"
    return f"<annotation><filename>old.jpg</filename>{size}{''.join(objects)}</annotation>"


def roboflow_coco(root):
    for split, images in SPLITS.items():
        content = coco_of(images, ["streets"] * 5)
        content["categories"].insert(0, {"id": 0, "name": "streets", "supercategory": "none"})
        put(root / split / "_annotations.coco.json", content)
    return root


def coco_download(root):
    for split, images in SPLITS.items():
        put(root / f"annotations/instances_{split}2017.json", coco_of(images, [""] * 5))
    return root


def voc_with_image_sets(root):
    for split, images in SPLITS.items():
        put(root / f"ImageSets/Main/{split}.txt", "\r\n".join(images))
        put(root / f"ImageSets/Main/dog_{split}.txt", "\n".join(f"{name} -1" for name in images))
        for name, boxes in images.items():
            put(root / f"Annotations/{name}.xml", voc_of(boxes))
    put(root / "ImageSets/Main/trainval.txt", "\n".join([*SPLITS["train"], *SPLITS["valid"]]))
    return root


def voc_in_split_folders(root):
    for split, images in SPLITS.items():
        for name, boxes in images.items():
            put(root / split / f"{name}.xml", voc_of(boxes))
    return root


def yolo(root, folder="{kind}/{split}", listed="path: /content/streets\n", polygons=False):
    for split, images in SPLITS.items():
        pictures = root / folder.format(kind="images", split=split)
        pictures.mkdir(parents=True)
        for name, boxes in images.items():
            Image.new("L", SIZE).save(pictures / f"{name}.jpg")
            shapes = [(k, x, y, x + 8, y, x, y + 4) if polygons else (k, x + 4, y + 2, 8, 4) for k, x, y in boxes]
            lines = [" ".join([str(k), *(str(n / SIZE[at % 2]) for at, n in enumerate(own))]) for k, *own in shapes]
            if lines:
                put(root / folder.format(kind="labels", split=split) / f"{name}.txt", "\n".join(lines))
        listed += f"{split.removesuffix('id')}: {'../' * polygons}{pictures.relative_to(root)}\n"
    put(root / "data.yaml", f"{listed}names: [{', '.join(NAMES)}]\ndownload: exit 1\n")
    return root


def roboflow_yolo_zip(root):
    return Path(shutil.make_archive(root, "zip", yolo(root, "{split}/{kind}", "", polygons=True)))


def yolo_with_lists(root):
    for split in SPLITS:
        put(root / f"{split}.txt", "".join(f"data/images/{split}/{name}.jpg\n" for name in SPLITS[split]))
    names = "".join(f"  {at}: {name}\n" for at, name in enumerate(NAMES))
    return put(yolo(root) / "data.yaml", f"train: train.txt\nval: [valid.txt]\ntest: test.txt\nnames:\n{names}")


def write_labels(path, images, holds, key="file_name"):
    rows = [(f"{name}.jpg", int(holds([NAMES[kind] for kind, _, _ in boxes]))) for name, boxes in images.items()]
    write_csv(path, [(key, "label"), *rows])
    return path


def has_dog(kinds):
    return "dog" in kinds


@pytest.mark.parametrize(
    "write",
    [roboflow_coco, coco_download, voc_with_image_sets, voc_in_split_folders, yolo, roboflow_yolo_zip, yolo_with_lists],
)
def test_every_layout_gives_the_same_objects_labels_and_splits(write, tmp_path):
    labels = write_labels(tmp_path / "labels.csv", SPLITS["train"] | SPLITS["valid"], has_dog)
    with warnings.catch_warnings(action="ignore" if "voc" in write.__name__ else "error"):
        dataset = open_dataset(write(tmp_path / "data"), None, labels)
    parts = dataset.train["t0"], dataset.held_out["t0"], dataset.unconfounded
    for part, images in zip(parts, SPLITS.values(), strict=True):
        assert part.ids() == list(images)
        for scene, boxes in zip(read_scenes(part.scenes(), INFERRED), images.values(), strict=True):
            assert [t.words for t in scene.things] == [{"category": NAMES[k], "area": "0.0104"} for k, _, _ in boxes]
            assert [t.place for t in scene.things] == [pytest.approx((x + 4, y + 2)) for _, x, y in boxes]
            assert scene.bounds[2:] == SIZE
    assert parts[1].labels == [int(any(kind == 1 for kind, _, _ in boxes)) for boxes in SPLITS["valid"].values()]
    assert (dataset.held_out_split, parts[2].labels) == ("val", None)


def test_every_command_takes_a_folder_of_annotations(tmp_path):
    data, run = roboflow_coco(tmp_path / "data"), tmp_path / "run"
    labels = write_labels(tmp_path / "labels.csv", SPLITS["train"] | SPLITS["valid"], has_dog)
    assert "Rule: a dog\n" in succeeds("fit", "--data", data, "--labels", labels, "--out", run)
    answers = write_labels(tmp_path / "answers.csv", SPLITS["test"], has_dog)
    assert pd.read_csv(run / "labels.csv")["TARGET"].tolist() == pd.read_csv(answers)["label"].tolist()
    assert "100.0% (12/12" in succeeds("evaluate", run, "--data", data, "--labels", answers)
    assert "12 rows" in succeeds(
        "predict", run, voc_in_split_folders(tmp_path / "voc") / "test", "--out", run / "p.csv"
    )
    assert "Task 1" in succeeds("update", run, data / "test", "--labels", answers)


def test_a_split_without_annotations_is_named_and_not_taken_for_empty_scenes(tmp_path):
    shutil.rmtree(yolo(tmp_path) / "labels/test")
    with pytest.warns(ConconWarning, match="Left out the test split"):
        assert len(open_examples(tmp_path).ids()) == 144


@pytest.mark.parametrize(
    ("line", "cause"), [("0 32 24 8 4", "no box or polygon"), ("0 .5 .5", "no box"), ("7 .5 .5 .1 .1", "the class 7")]
)
def test_a_bad_line_of_yolo_is_named(line, cause, tmp_path):
    put(yolo(tmp_path / "data") / "labels/train/im0-1.txt", f"\n{line}")
    told = refuses("fit", "--data", tmp_path / "data", "--out", tmp_path / "run")
    assert "im0-1.txt, line 2" in told
    assert cause in told


def fitted_on(content, holds, folder, **options):
    labels = write_labels(folder / "labels.csv", SPLITS["train"], holds)
    return fit(put(folder / "coco.json", content), out=folder / "run", labels=labels, **options)


def test_a_supercategory_is_a_word_where_it_groups_categories(tmp_path):
    run = fitted_on(coco_of(SPLITS["train"]), lambda kinds: bool({"dog", "cat"} & {*kinds}), tmp_path)
    assert (str(run.rule), run.learner.vocabulary_["supercategory"]) == ("an animal object", ("animal",))
    assert [one.label for one in run.predict(put(tmp_path / "a.xml", voc_of([(2, 5, 5)])))] == [1]


@pytest.mark.parametrize("kinds", [{"dog"}, {"dog", "cat"}])
def test_a_supercategory_is_no_rival_or_shortcut_of_its_categories(kinds, tmp_path):
    last = fitted_on(coco_of(SPLITS["train"]), lambda own: bool(kinds & {*own}), tmp_path).learner.history_[-1]
    assert (last.outcome, last.shortcuts) == ("one rule", ())


def test_a_crowd_is_several(tmp_path):
    content = coco_of(SPLITS["train"])
    for image in content["images"]:
        people = [a for a in content["annotations"] if (a["image_id"], a["category_id"]) == (image["id"], 10)]
        if len(people) > 1 and image["id"] % 3:
            people[0]["iscrowd"] = 1
            content["annotations"] = [a for a in content["annotations"] if not any(a is p for p in people[1:])]
    run = fitted_on(content, lambda kinds: kinds.count("person") > 1, tmp_path)
    assert (str(run.rule), run.summary.tasks[0].training_score.accuracy) == ("at least two people", 1)


@pytest.mark.parametrize("as_list", [False, True])
def test_a_tools_bookkeeping_is_no_word(as_list, tmp_path):
    content = coco_of(SPLITS["train"], [""] * 5)
    for at, annotation in enumerate(content["annotations"]):
        own = {"track_id": at % 7, "keyframe": at % 2 == 0, "rotation": 0.0, "occluded": False, "tags": [["a"], []]}
        own["pose"] = ["sitting", "standing", "__undefined__", "Unspecified"][at % 4]
        annotation["attributes"] = [{"name": name, "value": value} for name, value in own.items()] if as_list else own
    with pytest.warns(ConconWarning, match="Left out keyframe, tags, track_id of"):
        words = fitted_on(content, has_dog, tmp_path, ignore="area").learner.vocabulary_
    assert (list(words), words["pose"]) == (["category", "pose"], ("sitting", "standing"))


def test_clevr_hans_scenes_need_no_label_file(tmp_path):
    extras = {"idx": 1, "pixel_coords": [240, 160, 9], "bbox": [1, 2, 3, 4], "mask": {"counts": "0"}}
    scenes = [
        {"class_id": int(shape == "cube"), "objects": [{"shape": shape} | extras, {"shape": "cone"} | extras]}
        for shape in ["cube", "sphere", "cone"] * 10
    ]
    run = fit(put(tmp_path / "scenes.json", {"scenes": scenes}), out=tmp_path / "run")
    in_python = RuleLearner(vocabulary="infer").fit(scenes, [scene["class_id"] for scene in scenes])
    assert (str(run.rule), list(run.learner.vocabulary_), list(in_python.vocabulary_)) == (
        "a cube",
        ["shape"],
        ["shape"],
    )


def with_junk(images, score):
    """A detector's output: the true boxes, and one of every class at a low score."""
    content, junk = coco_of(images, score=score), {name: [(kind, 9, 9) for kind in range(5)] for name in images}
    return content | {"annotations": content["annotations"] + coco_of(junk, score=0.02)["annotations"]}


def test_a_score_is_the_objects_probability(tmp_path):
    run = fitted_on(with_junk(SPLITS["train"], 0.9), has_dog, tmp_path)
    assert (str(run.rule), "score" in run.learner.vocabulary_) == ("a dog", False)
    doubtful = put(tmp_path / "new.json", with_junk({"a": [(1, 5, 5)], "b": [(1, 5, 5), (1, 9, 9)], "c": []}, 0.4))
    with pytest.warns(ConconWarning, match="lower --min-score"):
        assert [one.probability for one in run.predict(doubtful)] == pytest.approx([0.4, 1 - 0.6**2, 0])
        assert [one.label for one in Run.open(run.path, min_score=0.5).predict(doubtful)] == [0, 0, 0]
    assert [one.label for one in Run.open(run.path, min_score=0.4).predict(doubtful)] == [1, 1, 0]


def test_a_run_keeps_its_floor(tmp_path):
    run = fitted_on(with_junk(SPLITS["train"], 0.3), has_dog, tmp_path, min_score=0.2)
    assert str(run.rule) == "a dog"
    assert (
        Run.open(run.path).evaluate(tmp_path / "coco.json", labels=tmp_path / "labels.csv")["scores"]["t0"]["accuracy"]
        == 1
    )


@pytest.mark.parametrize(("columns", "rule"), [(["x", "y"], "a dog"), ([], "a dog with score > 0.5")])
def test_a_tables_score_is_a_probability_beside_places(columns, rule, tmp_path):
    rng = random.Random(0)
    rows = [
        [at, int(at % 3 == 0), kind, round(rng.uniform(0, 0.1) + 0.8 * (at % 3 == turn), 3), *(at for _ in columns)]
        for at in range(60)
        for turn, kind in enumerate(["dog", "cat"])
    ]
    write_csv(tmp_path / "a.csv", [["scene", "label", "kind", "score", *columns], *rows])
    with warnings.catch_warnings(record=True, action="always") as caught:
        found = str(fit(tmp_path / "a.csv", out=tmp_path / "run").rule)
    assert (found.split(" > ")[0], len(caught)) == (rule.split(" > ")[0], len(columns) // 2)


@pytest.mark.parametrize("beside", [True, False])
def test_plain_results_are_learned_with_the_images_that_have_none(beside, tmp_path):
    content = coco_of(SPLITS["train"], score=0.9)
    put(tmp_path / ("truth.json" if beside else "elsewhere/truth.json"), content)
    rows = [(at, int(any(kind == 1 for kind, _, _ in boxes))) for at, boxes in enumerate(SPLITS["train"].values(), 1)]
    write_csv(tmp_path / "labels.csv", [("image_id", "label"), *rows])
    with pytest.warns(ConconWarning, match="names no"):
        run = fit(
            put(tmp_path / "a.json", content["annotations"]), out=tmp_path / "run", labels=tmp_path / "labels.csv"
        )
    assert str(run.rule) == ("a dog" if beside else "an object with category=11")
    assert run.summary.tasks[0].training_score.counts == (120, 120)


def test_results_are_predicted_in_the_categories_that_the_run_learned(tmp_path):
    run = fitted_on(coco_of(SPLITS["train"]), has_dog, tmp_path)
    results = coco_of({"a": [(1, 5, 5)], "b": [(2, 5, 5)]}, score=0.8)["annotations"]
    assert [(one.id, one.label) for one in run.predict(put(tmp_path / "a.json", results))] == [("1", 1), ("2", 0)]
    with pytest.raises(ConconError, match="has the category_id 0"):
        run.predict(put(tmp_path / "a.json", [results[0] | {"category_id": 0}]))


def test_a_learner_goes_on_reading_scores_as_it_learned_them():
    def scene(dog, other="cat", **place):
        return [{"kind": "dog", "score": 0.9 if dog else 0.01, **place}, {"kind": other, "score": 0.8, **place}]

    learner = RuleLearner(vocabulary="infer").fit(
        [scene(at % 2, NAMES[2 + at % 3], x=at, y=at) for at in range(40)], [0, 1] * 20
    )
    learner = RuleLearner.from_json(learner.to_json())
    assert (str(learner.rule_), learner.predict([scene(0), scene(1), [{"kind": "dog"}]]).tolist()) == (
        "a dog",
        [0, 1, 1],
    )
    with pytest.raises(ConconError, match="has the score 90"):
        learner.predict([[{"kind": "dog", "score": 90}]])


@pytest.mark.parametrize(("end", "presence"), [("", 1), (" 0.75", 0.75), (" 3", 1), (" 0.75 1", 0.75)])
def test_a_line_of_yolo_may_end_in_a_score_and_a_track(end, presence, tmp_path):
    put(tmp_path / "labels/val/a.txt", f"0 0.5 0.5 0.2 0.1{end}\n")
    put(tmp_path / "data.yaml", "val: images/val\nnames: [dog]")
    ((seen,),) = (percept.detections for percept in open_examples(tmp_path).percepts(INFERRED, None))
    assert (seen.thing.words, seen.presence) == ({"category": "dog", "area": "0.02"}, presence)


def test_a_further_folder_of_annotations_is_named(tmp_path):
    shutil.copytree(roboflow_coco(tmp_path) / "test", tmp_path / "test_night")
    with pytest.warns(ConconWarning, match="Left out .*test_night"):
        assert len(open_examples(tmp_path).ids()) == 156


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"bbox": {"x": 1, "y": 1, "width": 2, "height": 2}}, "has the bbox"),
        ({"bbox": [40, 30, 60, 45]}, "not two corners"),
        ({"score": 87}, "the score 87"),
    ],
)
def test_boxes_that_are_not_cocos_are_refused(change, cause, tmp_path):
    data = put(tmp_path / "a.json", coco_of(SPLITS["test"], **change))
    assert cause in refuses("fit", "--data", data, "--out", tmp_path / "run")


def test_boxes_in_shares_of_the_image_are_the_same_boxes(tmp_path):
    content = coco_of({"a": [(1, 16, 12)]})
    in_pixels = open_examples(put(tmp_path / "a.json", content)).scenes()
    content["annotations"][0]["bbox"] = [1 / 4, 1 / 4, 1 / 8, 1 / 12]
    assert open_examples(put(tmp_path / "a.json", content)).scenes() == in_pixels


@pytest.mark.parametrize("name", ["other", "im0"])
def test_only_the_same_photograph_is_a_leak(name, tmp_path):
    copies = {own.replace("im0", name): boxes for own, boxes in list(SPLITS["train"].items())[:40]}
    for split, images in (("train", SPLITS["train"]), ("test", copies)):
        put(tmp_path / f"data/{split}.json", coco_of(images))
    rows = [
        (n, s, int(len(b) > 1)) for s, own in (("train", SPLITS["train"]), ("test", copies)) for n, b in own.items()
    ]
    write_csv(tmp_path / "labels.csv", [("file_name", "split", "label"), *rows])
    told = succeeds("fit", "--data", tmp_path / "data", "--labels", tmp_path / "labels.csv", "--out", tmp_path / "run")
    assert ("shares 30 of its scenes" in told, "too high" in told) == (name == "im0",) * 2
