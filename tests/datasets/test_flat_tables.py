"""The commands on a table with a row an example, and the areas of boxes."""

import csv
import json
import random

import pandas as pd
import pytest
from commands import refuses, succeeds

from concon_rules import ConconError, ConconWarning, Run, fit
from concon_rules.datasets.inputs import open_examples

RULE = "flipper > 206 AND island = Biscoe"


def birds(count=300, seed=0):
    rng = random.Random(seed)
    table = pd.DataFrame(
        {
            "id": f"b{seed}-{at}",
            "flipper": rng.randint(195, 220),
            "island": rng.choice(["Biscoe", "Dream", "Torgersen"]),
            "y": round(rng.uniform(30, 50), 1),
            "year": 2007 + at % 2,
        }
        for at in range(count)
    )
    species = ((table["flipper"] > 206) & (table["island"] == "Biscoe")).map({True: "Gentoo", False: "Adelie"})
    return table.assign(species=species, tag=species.str[0])


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flat")
    birds().to_csv(folder / "birds.csv", index=False)
    flags = "--target", "Species", "--task-column", "year", "--ignore", "tag"
    return folder, succeeds("fit", "--data", folder / "birds.csv", *flags, "--out", folder / "run")


def test_fit_takes_a_target_a_task_column_and_columns_to_ignore(fitted):
    folder, told = fitted
    run = Run.open(folder / "run")
    assert f"Rule for class Gentoo: {RULE}\n" in told
    assert told.count("Left out id: an ID") == 1
    assert ([task.name for task in run.summary.tasks], list(run.learner.vocabulary_)) == (
        ["2007", "2008"],
        ["flipper", "island", "y"],
    )


def test_the_run_remembers_its_columns(fitted, tmp_path):
    run, new = fitted[0] / "run", birds(40, seed=1)
    new.to_csv(tmp_path / "labelled.csv", index=False)
    new[["island", "id", "flipper"]].to_csv(tmp_path / "bare.csv", index=False, sep=";")
    succeeds("predict", run, tmp_path / "bare.csv", "--out", tmp_path / "out.csv")
    assert list(csv.reader((tmp_path / "out.csv").open()))[1:] == new[["id", "species"]].to_numpy().tolist()
    assert [each.id for each in Run.open(run).predict(new.drop(columns="id"))][:2] == ["1", "2"]
    assert "100.0%" in succeeds("evaluate", run, "--data", tmp_path / "labelled.csv")
    assert "it needs flipper > 206 (it is " in succeeds("explain", run, tmp_path / "bare.csv")
    own = Run.open(run).predict(new, rule="island in {Biscoe, Dream} AND y <= 40")
    assert [each.label == "Gentoo" for each in own] == ((new["island"] != "Torgersen") & (new["y"] <= 40)).tolist()
    new.drop(columns="flipper").to_csv(tmp_path / "less.csv", index=False)
    assert "less.csv has no column flipper" in refuses(
        "predict", run, tmp_path / "less.csv", "--out", tmp_path / "o.csv"
    )


def test_update_revise_and_report(tmp_path):
    for seed in range(2):
        birds(seed=seed).to_csv(tmp_path / f"{seed}.csv", index=False)
    with pytest.warns(ConconWarning, match="Left out id"):
        run = fit(tmp_path / "0.csv", out=tmp_path / "run", target="species")
    assert str(run.rule) == "tag = G"
    assert str(run.revise(shortcut="tag").update(tmp_path / "1.csv").rule) == RULE
    with pytest.raises(ConconError, match="already learned"):
        run.update(tmp_path / "0.csv")
    succeeds("report", run.path, "--out", tmp_path / "report")
    assert "flipper &gt; 206 AND island = Biscoe" in next((tmp_path / "report").glob("*.html")).read_text()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], "Name their column with --target: id, flipper"),
        (["--target", "specis"], "has no column 'specis'. Did you mean 'species'"),
        (["--target", "species", "--ignore", "tags"], "Did you mean 'tag'"),
        (["--target", "species", "--task-column", "species"], "name one column twice"),
        (["--target", "y"], "classes, and the limit is 50"),
    ],
)
def test_a_mistaken_column_is_refused(fitted, flags, cause, tmp_path):
    assert cause in refuses("fit", "--data", fitted[0] / "birds.csv", *flags, "--out", tmp_path / "run")


def test_a_spreadsheets_export_gives_the_same_rule_and_rows_without_a_label_are_named(tmp_path):
    table = birds().drop(columns=["tag", "id"]).astype({"flipper": object})
    table.loc[[3, 5], "species"], table.loc[table["flipper"] == 195, "flipper"] = ["NA", "?"], "?"
    (tmp_path / "a.csv").write_text("Birds, 2007;;;;\r\n" + table.to_csv(sep=";", decimal=","), "utf-8-sig")
    with pytest.warns(ConconWarning, match="Left out 2 rows of .* without a label: 3, 5"):
        run = fit(tmp_path / "a.csv", out=tmp_path / "run", target="species")
    assert (str(run.rule), run.learner.vocabulary_["y"]) == (RULE, ())


@pytest.mark.parametrize(
    ("separator", "other", "told"),
    [
        (",", "a", "pay > 900"),
        ("\t", "0.5", "pay > 900"),
        (";", "0,5", ": pay <= 30"),
        ("\t", "a", "has 1,000, which may be"),
    ],
)
def test_a_comma_in_a_number_is_read_as_the_file_shows_or_refused(separator, other, told, tmp_path):
    pay = range(100, 1600, 25)
    table = pd.DataFrame({"pay": [f"{each:,}" for each in pay], "z": other, "label": [int(each > 900) for each in pay]})
    table["label"] &= (table.index >= 36) | (separator != ";")
    table.to_csv(tmp_path / "a.csv", sep=separator, index=False)
    command = refuses if "may be" in told else succeeds
    assert told in command("fit", "--data", tmp_path / "a.csv", "--out", tmp_path / "run")


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (["1.200,5", "1.200", "3,25", "#DIV/0!"], ["1200.5", "1200", "3.25", None]),
        (["1\xa0200,5", "1 200"], ["1200.5", "1200"]),
        (["1.200", "0.5", "3,25"], ["1.200", "0.5", "3.25"]),
    ],
)
def test_thousands_beside_decimal_commas(written, meant, tmp_path):
    (tmp_path / "a.csv").write_text("label;pay\n" + "".join(f"1;{cell}\n" for cell in written), "utf-8")
    assert [scene["objects"][0]["pay"] for scene in open_examples(tmp_path / "a.csv").scenes()] == meant


def test_a_note_below_the_table_is_no_class(tmp_path):
    (tmp_path / "a.csv").write_text(birds()[["species", "flipper", "island"]].to_csv(index=False) + "Source: own\n")
    with pytest.warns(ConconWarning, match="hold only 'Source: own'"):
        assert str(fit(tmp_path / "a.csv", out=tmp_path / "run", target="species").rule) == RULE


def test_a_row_of_missing_values_is_predicted_in_its_place(fitted, tmp_path):
    (tmp_path / "a.csv").write_text("flipper,island\n210,Biscoe\n,\n\n211,Biscoe\n,\n")
    found = Run.open(fitted[0] / "run").predict(tmp_path / "a.csv")
    assert [(each.id, each.label) for each in found] == [("1", "Gentoo"), ("2", "Adelie"), ("3", "Gentoo")]


def test_a_box_gives_its_share_of_the_image(tmp_path):
    rng = random.Random(0)
    images = [{"id": at, "width": 100 * (1 + at % 3), "height": 100} for at in range(200)]
    shares = [[rng.randint(1, 40) / 100 for _ in "ab"] for _ in images]
    boxes = [
        {"image_id": image["id"], "category_id": kind, "bbox": [0, rng.random() * 50, image["width"], 100 * share]}
        for image, own in zip(images, shares, strict=True)
        for kind, share in enumerate(own)
    ]
    categories = [{"id": 0, "name": "car"}, {"id": 1, "name": "dog"}]
    (tmp_path / "coco.json").write_text(json.dumps({"images": images, "annotations": boxes, "categories": categories}))
    (tmp_path / "labels.csv").write_text(
        "ID,TARGET\n" + "".join(f"{at},{int(own[0] > 0.2)}\n" for at, own in enumerate(shares))
    )
    assert (
        str(fit(tmp_path / "coco.json", out=tmp_path / "a", labels=tmp_path / "labels.csv").rule)
        == "a car with area > 0.2"
    )
    without = fit(
        tmp_path / "coco.json", out=tmp_path / "b", labels=tmp_path / "labels.csv", ignore="area", language="clauses=1"
    )
    assert list(without.learner.vocabulary_) == ["category"]
    assert without.summary.tasks[0].fingerprint == Run.open(tmp_path / "a").summary.tasks[0].fingerprint
