"""Objects that come in one table, frame or JSON file."""

import json

import pandas as pd
import pytest
from commands import refuses, succeeds
from scenery import labelled_by

from concon_rules import ConconError, ConconWarning, RuleLearner, Run, fit, parse_rule
from concon_rules.datasets.inputs import Checked, open_dataset

WORDS = {"category": ["dog", "hot dog", "person", "kite"], "pose": ["sitting", "standing"]}
RULE = "a dog left of a person"


@pytest.fixture(scope="module")
def frame():
    scenes, labels = labelled_by(parse_rule(RULE, WORDS).holds, 300, words=WORDS, placed=True)
    rows = [
        {"scene": f"s{number}", "label": "yes" if label else "no", "category": thing["category"], "pose": thing["pose"]}
        | dict(zip("xy", thing["pixel_coords"], strict=True))
        for number, (objects, label) in enumerate(zip(scenes, labels, strict=True))
        for thing in objects
    ]
    return pd.DataFrame(rows)


def answers(frame):
    return frame.groupby("scene", sort=False)["label"].first()


def as_csv(frame, folder):
    frame.to_csv(folder / "objects.csv", index=False)
    return [folder / "objects.csv"]


def as_spreadsheet_csv(frame, folder):
    """With a byte order mark, semicolons, decimal commas, capitals and an index column."""
    frame = frame.astype({"x": float}).rename(columns={"scene": "Scene", "label": "LABEL"})
    frame.to_csv(folder / "objects.csv", sep=";", decimal=",", encoding="utf-8-sig", lineterminator="\r\n")
    return [folder / "objects.csv"]


def as_clevr(frame, folder):
    scenes = [
        {
            "image_filename": f"{name}.png",
            "label": rows["label"].iloc[0],
            "objects": [
                {"category": row.category, "pose": row.pose, "pixel_coords": [row.x, row.y, 9.5], "rotation": row.x / 7}
                for row in rows.itertuples()
            ],
        }
        for name, rows in frame.groupby("scene", sort=False)
    ]
    (folder / "scenes.json").write_text(json.dumps({"info": {}, "scenes": scenes}))
    return [folder / "scenes.json"]


def as_coco(frame, folder):
    names = list(answers(frame).index)
    content = {
        "images": [
            {"id": at, "file_name": f"{name}.jpg", "width": 224, "height": 224} for at, name in enumerate(names)
        ],
        "categories": [{"id": at, "name": name} for at, name in enumerate(WORDS["category"])],
        "annotations": [
            {
                "image_id": names.index(row.scene),
                "category_id": WORDS["category"].index(row.category),
                "bbox": [row.x - row.Index % 40, row.y - 5, 2 * (row.Index % 40), 10],
            }
            for row in frame.itertuples()
        ],
    }
    (folder / "coco.json").write_text(json.dumps(content))
    pd.DataFrame({"file_name": [f"{name}.jpg" for name in names], "label": list(answers(frame))}).to_csv(
        folder / "labels.csv", index=False
    )
    return [folder / "coco.json", "--labels", folder / "labels.csv"]


def as_records(frame, folder):
    frame.to_json(folder / "objects.json", orient="records")
    return [folder / "objects.json"]


def as_columns(frame, folder):
    frame.to_json(folder / "columns.json")
    return [folder / "columns.json"]


def as_json_lines(frame, folder):
    frame.to_json(folder / "objects.jsonl", orient="records", lines=True)
    return [folder / "objects.jsonl"]


def as_parquet(frame, folder):
    """With an index that is saved as a column, and narrow numbers."""
    frame.set_axis(frame.index.to_numpy() ** 2).astype({"x": "float32"}).to_parquet(folder / "objects.parquet")
    return [folder / "objects.parquet"]


def as_nested_parquet(frame, folder):
    """A row a scene."""
    scenes = [
        {"scene": name, "label": rows["label"].iloc[0], "objects": rows.iloc[:, 2:].to_dict("records")}
        for name, rows in frame.groupby("scene", sort=False)
    ]
    pd.DataFrame(scenes).to_parquet(folder / "scenes.parquet")
    return [folder / "scenes.parquet"]


def as_workbook(frame, folder):
    """Below a title, after a sheet of notes, and with each scene's name and label in merged cells."""
    with pd.ExcelWriter(folder / "objects.xlsx", engine="openpyxl") as book:
        pd.DataFrame({"About": ["Street scenes"]}).to_excel(book, sheet_name="Notes", index=False)
        frame.set_index(["scene", "label", "category"]).to_excel(book, sheet_name="Data", startrow=2, startcol=1)
        book.sheets["Data"]["B1"] = "Objects by scene"
    return [folder / "objects.xlsx"]


@pytest.mark.parametrize("write", [as_columns, as_json_lines, as_parquet, as_nested_parquet, as_workbook])
def test_every_format_of_table_gives_the_same_scenes(write, frame, tmp_path):
    plain, other = (
        Checked.of(open_dataset(way(frame, tmp_path)[0], None, None).train["t0"]) for way in (as_csv, write)
    )
    assert (other.examples.ids(), other.fingerprint) == (plain.examples.ids(), plain.fingerprint)


def test_a_workbook_with_two_tables_is_refused(frame, tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx", engine="openpyxl") as book:
        for name in ("May", "June"):
            frame[:8].to_excel(book, sheet_name=name)
    assert "several sheets: May, June" in refuses("fit", "--data", tmp_path / "a.xlsx", "--out", tmp_path / "run")


@pytest.mark.parametrize("write", [as_csv, as_spreadsheet_csv, as_records, as_clevr, as_coco])
def test_every_kind_of_file_is_learned_predicted_and_reported_alike(write, frame, tmp_path):
    data, run = write(frame, tmp_path), tmp_path / "run"
    assert f"Rule for class yes: {RULE}\n" in succeeds("fit", "--out", run, "--data", *data)
    succeeds("predict", run, data[0], "--out", tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv", index_col="ID")["TARGET"].to_dict() == answers(frame).to_dict()
    assert "100.0%" in succeeds("evaluate", run, "--data", *data)
    assert "100.0%" not in succeeds("evaluate", run, "--rule", "a person left of a dog", "--data", *data)
    succeeds("report", run, "--out", tmp_path / "report")
    assert RULE in (tmp_path / "report/report.html").read_text()


@pytest.mark.parametrize(("kind", "weight"), [("cafe\u0301", "1.5"), ("café", "1,50"), ("café", "1.5E+00")])
def test_a_word_is_the_same_however_a_spreadsheet_spells_it(kind, weight, tmp_path):
    objects = [f"1;{kind};{weight}", "1;café;1.5", "0;café;2", "0;bar;1.5"] * 20
    rows = [f"{number};{cells}" for number, cells in enumerate(objects)]
    (tmp_path / "t.csv").write_text("\n".join(["scene;label;kind;weight", *rows]), encoding="utf-8")
    run = fit(tmp_path / "t.csv", out=tmp_path / "run")
    assert run.learner.vocabulary_ == {"kind": ("bar", "café"), "weight": ("1.5", "2")}
    assert run.rule == parse_rule(f"a {kind} with weight=1.5", run.learner.vocabulary_)


@pytest.mark.parametrize("first_name", [0, 1])
def test_coco_ids_are_not_mistaken_for_files_named_by_other_numbers(first_name, frame, tmp_path):
    coco, _, labels = as_coco(frame, tmp_path)
    content, right = json.loads(coco.read_text()), list(answers(frame))
    names = [(number + 7) % len(right) + first_name for number in range(len(right))]
    for image, name in zip(content["images"], names, strict=True):
        image["file_name"] = f"{name}.jpg"
    coco.write_text(json.dumps(content))
    for column, ids in (("image_id", range(len(right))), ("file_name", names)):
        pd.DataFrame({column: ids, "label": right}).to_csv(labels, index=False)
        assert str(fit(coco, out=tmp_path / column, labels=labels).rule) == RULE
    pd.DataFrame({"ID": names, "label": right}).to_csv(labels, index=False)
    if first_name:
        assert str(fit(coco, out=tmp_path / "run", labels=labels).rule) == RULE
    else:
        assert "ids or their names" in refuses("fit", "--data", coco, "--labels", labels, "--out", tmp_path / "run")


@pytest.fixture(scope="module")
def sized(frame):
    """Images of two sizes, in which a dog is on the left or not."""
    zoom = 1 + 3 * (frame["scene"].str[1:].astype(int) % 2)
    label = ((frame["category"] == "dog") & (frame["x"] < 112)).groupby(frame["scene"]).transform("any")
    return frame.assign(label=label, x=frame["x"] * zoom, y=frame["y"] * zoom, Width=224 * zoom, Height=224 * zoom)


def test_a_table_gives_each_images_size(sized):
    learner = RuleLearner(vocabulary="infer").fit(sized)
    assert (str(learner.rule_), list(learner.vocabulary_)) == ("a dog on the left", ["category", "pose"])
    name = sized[sized["label"]]["scene"].iloc[0]
    assert learner.explain(sized[sized["scene"] == name]).holds
    assert "label" not in learner.explain(sized[sized["scene"] == name]).reason


def test_an_object_without_a_place_is_named(frame):
    with pytest.warns(ConconWarning, match="No rule about places was searched.*scenes 2,"):
        RuleLearner(vocabulary="infer").fit(frame.assign(x=frame["x"].mask(frame.index == 9)))


def test_a_frame_takes_its_labels_from_a_column_a_row_a_scene_or_a_name(frame):
    objects, by_scene = frame.drop(columns="label"), answers(frame)
    ways = [(frame, None), (objects, frame["label"]), (objects, list(by_scene)), (objects, by_scene.sort_index())]
    learners = [RuleLearner(vocabulary="infer").fit(*way) for way in ways]
    assert len({learner.to_json() for learner in learners}) == 1
    assert str(learners[0].rule_) == RULE
    assert learners[0].predict(objects).tolist() == list(by_scene)
    assert learners[0].score(frame) == 1


def test_a_table_has_tasks_in_the_order_of_their_numbers_and_splits(frame, tmp_path):
    number = frame["scene"].str[1:].astype(int)
    table = frame.assign(task=(number < 140).map({True: 10, False: 2}), split=(number % 10 > 0).map({True: "train"}))
    table = table.fillna({"split": "test"})
    run = fit(as_csv(table, tmp_path)[0], out=tmp_path / "run")
    assert (run.metrics()["task_names"], run.metrics()["accuracy"][-1]) == (["2", "10"], [1, 1])
    assert [report.positives + report.negatives for report in run.learner.history_] == [144, 126]
    assert [prediction.label for prediction in run.predict(frame)] == list(answers(frame))
    with pytest.warns(ConconWarning, match="Left out 30 scenes"):
        history = RuleLearner(0, vocabulary="infer").fit(table).history_
    assert [(r.rule, r.training) for r in history] == [(r.rule, r.training) for r in run.learner.history_]


def test_update_learns_a_further_table_once(frame, tmp_path):
    run = fit(as_csv(frame[:600], tmp_path)[0], out=tmp_path / "run").path
    later = as_csv(frame[600:], tmp_path)[0]
    succeeds("update", run, later)
    assert (len(Run.open(run).learner.history_), str(Run.open(run).rule)) == (2, RULE)
    assert "already learned" in refuses("update", run, later)


def test_a_row_without_attributes_is_a_scene_without_objects(tmp_path):
    rows = [f"full{n},1,cat\nempty{n},0,\n" for n in range(20)]
    (tmp_path / "objects.csv").write_text("scene,label,kind\n" + "".join(rows))
    run = fit(tmp_path / "objects.csv", out=tmp_path / "run")
    assert [prediction.label for prediction in run.predict(tmp_path / "objects.csv")] == [1, 0] * 20
    assert run.learner.predict([[]]).tolist() == [0]


def test_the_language_flag_narrows_the_search(frame, tmp_path):
    data = as_csv(frame, tmp_path)[0]
    succeeds("fit", "--data", data, "--out", tmp_path / "run", "--language", "positions=no,halves=no")
    assert "left" not in str(Run.open(tmp_path / "run").rule)
    assert "Did you mean 'clauses'" in refuses("fit", "--data", data, "--out", tmp_path / "b", "--language", "clause=2")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "image,class,kind\n1,0,cat\n", "Name their column with --target: image, class, kind"),
        ("a.csv", "scene,label,kind\n1,0,cat\n1,1,dog\n", "line 3: scene '1' has the labels 0 and 1"),
        ("a.csv", "scene,kind\n1,cat\n2,dog\n", "no label for its scenes"),
        ("a.csv", "scene,label,kind\n1,0,cat\n2,0,dog\n", "only the class 0"),
        ("a.csv", "scene,label,kind,x\n1,0,cat,3\n", "only one of the columns x and y"),
        ("a.csv", "scene,label,x,y\n1,0,near,3\n2,1,4,4\n", "scene '1', object 0 has the place"),
        ("a.csv", "scene,label,split,kind\n1,0,later,cat\n", "Write train, val or test"),
        ("a.csv", "scene,label\n1,0\n2,1\n", "a label file goes with --labels"),
        ("a.csv", 'scene,label,kind\n1,0,cat\n2,"1,dog\n3,1,dog\n', "line 3 has a quotation mark"),
        ("a.csv", "scene,label,x,y,width,height\n1,0,1,1,5,5\n1,0,2,2,7,5\n", "scene '1' has two widths"),
        ("a.csv", "scene,label,kind\n", "lists no scenes"),
        ("a.json", '{"images": [{"id": 1}], "categories": [], "annotations": []}', "--labels FILE.csv"),
        ("a.json", '{"images": [{"id": 1}]}', "'categories' is missing"),
        ("a.json", '[{"image_id": 1, "category_id": 2}]', "--labels FILE.csv"),
        ("a.json", '{"objects": []}', "one scene, not a data set"),
        ("a.docx", "", "a .docx file, not a data set"),
        ("a.xlsx", "scene,label", "Save it again as .xlsx"),
        ("a.parquet", "scene,label", "not a whole Parquet file"),
        ("a.jsonl", '{"scene": 1}\n[1]', "line 2 is a list"),
        ("a.json", '{"scene": 1}\n{"scene": 2}', "needs the ending .jsonl"),
        ("a.csv", "scene,label,kind\n1,0,cat\nkind,label,scene\n", "line 3 repeats the header in another order"),
        ("a.pkl", "", "is a pickle"),
        ("a.xml", "<annotations><image/></annotations>", "is CVAT's XML. That format is not read"),
        ("a.xml", "<annotation>", "not valid XML"),
        ("a.yaml", "train: [", "not valid YAML"),
        ("a.yaml", "train: a", "no list of names"),
        ("a.json", '{"images": [], "annotations": [{"segments_info": []}], "categories": []}', "is panoptic COCO"),
        ("a.json", '{"images": [], "annotations": [{"image_id": 1, "caption": "a"}]}', "is COCO's captions"),
        ("a.json", '{"shapes": [], "imagePath": "a.jpg"}', "is LabelMe's JSON"),
        ("a.json", '[{"data": {}, "annotations": []}]', "is Label Studio's JSON"),
    ],
)
def test_a_file_that_cannot_be_used_is_named_with_what_it_is(name, content, cause, tmp_path):
    (tmp_path / name).write_text(content)
    message = refuses("fit", "--data", tmp_path / name, "--out", tmp_path / "run")
    assert name in message
    assert cause in message


def test_a_frame_is_called_a_frame(frame, tmp_path):
    with pytest.raises(ConconError, match="The frame has only one of the columns x and y"):
        RuleLearner(vocabulary="infer").fit(frame.drop(columns="y"))
    with pytest.raises(ConconError, match="data is a DataFrame, not a path"):
        fit(frame, out=tmp_path / "run")
