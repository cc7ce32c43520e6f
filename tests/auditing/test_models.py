"""An audit of a model's predictions."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from commands import refuses, succeeds
from sklearn.linear_model import LogisticRegression

from concon_rules import ConconError, ConconWarning, audit

pytestmark = pytest.mark.filterwarnings("ignore:Left out id")


def table(size=400, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.random((size, 5)) < 0.5, columns=["a", "b", "cue", "blurred", "idle"]).astype(int)
    return frame.assign(label=frame.a & frame.b)


@pytest.fixture
def data(tmp_path):
    frame = table().assign(id=lambda own: 1000 + own.index, split=["train"] * 200 + ["test"] * 200)
    frame.to_csv(tmp_path / "data.csv", index=False)
    return frame


def errors(tmp_path, predictions, **saving):
    predictions.to_csv(tmp_path / "model.csv", index=False, **saving)
    return replace(audit(tmp_path / "data.csv", predictions=tmp_path / "model.csv").errors, description="")


def test_a_regression_that_learned_a_biased_task_leans_on_its_shortcut():
    biased, frame = table(2000).query("cue == label"), table(seed=1)
    guesses = LogisticRegression().fit(biased.drop(columns="label"), biased.label).predict(frame.drop(columns="label"))
    found = audit(frame, predictions=guesses).errors
    assert (str(found.depend_on[0]), found.right) == ("cue", (guesses == frame.label).sum())
    worst = found.groups[0]
    assert (worst.label, str(worst.condition), worst.present) == (1, "cue", False)
    members = (frame.label == 1) & (frame.cue == 0)
    assert (worst.examples, worst.right) == (members.sum(), guesses[members].sum())


def test_a_shortcut_of_the_training_data_comes_before_what_is_only_hard(tmp_path):
    train, test, rng = table(1000).query("cue == label"), table(1500, seed=1), np.random.default_rng(2)
    is_wrong = rng.random(1500) < 0.4 * test.blurred + 0.25 * test.cue * (1 - test.label)
    frame = pd.concat([test.assign(split="test"), train.assign(split="train")], ignore_index=True).rename_axis("id")
    (test.label ^ is_wrong).rename("TARGET").rename_axis("id").to_csv(file := tmp_path / "model.csv")
    assert list(map(str, audit(frame, predictions=file).errors.depend_on)) == ["cue", "blurred"]
    assert list(map(str, audit(test.rename_axis("id"), predictions=file).errors.depend_on)) == ["blurred", "cue"]


def test_errors_by_chance_or_by_class_depend_on_nothing_and_hard_examples_are_found():
    frame, rng = table(1000), np.random.default_rng(5)
    for is_wrong in (rng.random(1000) < 0.2, rng.random(1000) < 0.5 * frame.label, np.zeros(1000, bool)):
        assert audit(frame, predictions=frame.label ^ is_wrong).errors.depend_on == []
    is_wrong = rng.random(1000) < 0.4 * frame.blurred
    frame["like_blurred"] = frame.blurred ^ (rng.random(1000) < 0.1)
    assert list(map(str, audit(frame, predictions=frame.label ^ is_wrong).errors.depend_on)) == ["blurred"]


def test_the_command_reports_the_users_groups(data, tmp_path):
    data[200:].assign(TARGET=data.cue)[["id", "TARGET"]].to_csv(tmp_path / "model.csv", index=False)
    flags = "--predictions", tmp_path / "model.csv", "--group", "idle AND blurred", "--out", tmp_path / "out"
    output = succeeds("audit", tmp_path / "data.csv", *flags)
    assert "on 200 of the 200 test examples" in output
    assert 'negative with "blurred AND idle"' in output.split("worst groups")[1].split("What goes")[0]
    groups = pd.read_csv(tmp_path / "out/groups.csv")
    assert list(groups.loc[0, ["condition", "accuracy", "errors_depend"]]) == ["cue", 0, 1]


def test_predictions_are_read_as_users_save_them(data, tmp_path):
    test = data[200:].sample(frac=1, random_state=0)
    expected = errors(tmp_path, test.assign(TARGET=test.cue)[["id", "TARGET"]])
    assert expected.right == (test.cue == test.label).sum()
    assert errors(tmp_path, test.assign(prediction=test.cue)) == expected  # beside the true label
    assert errors(tmp_path, test.assign(Pred=test.cue == 1)[["id", "Pred"]], sep=";") == expected
    chances = test.assign(probability=0.2 + 0.6 * test.cue)
    assert errors(tmp_path, chances[["id", "probability"]], sep=";", decimal=",") == expected
    assert errors(tmp_path, chances[["id", "probability"]].astype(float)) == expected
    with pytest.raises(ConconError, match=": '' is no class or probability"):
        errors(
            tmp_path,
            chances[["id", "probability"]].assign(probability=lambda own: own.probability.mask(own.id == 1200)),
        )


def test_a_file_in_which_the_truth_could_pass_for_the_predictions_is_refused(data, tmp_path):
    with pytest.raises(ConconError, match=r"column label .*true labels.*prediction"):
        errors(tmp_path, data.assign(my_model=data.cue)[["id", "label", "my_model"]])
    corrected = data.assign(label=data.label ^ (data.index == 3), probability=0.2 + 0.6 * data.cue)
    with pytest.raises(ConconError, match="may be the true labels"):
        errors(tmp_path, corrected[["id", "label", "probability"]])
    assert errors(tmp_path, data[["id", "label"]]).right == len(data)


def test_ids_that_are_of_other_rows_are_refused(data, tmp_path):
    shuffled = data.assign(prediction=data.cue).sample(frac=1, random_state=0).assign(id=data.id.to_numpy())
    with pytest.raises(ConconError, match="differs from the data's labels"):
        errors(tmp_path, shuffled[["id", "label", "prediction"]])
    data.assign(id=data.index + 1).to_csv(tmp_path / "data.csv", index=False)
    with pytest.raises(ConconError, match="begin at 0"):
        errors(tmp_path, pd.DataFrame({"ID": data.index, "TARGET": data.cue}))


def test_every_split_and_task_can_be_predicted_and_a_frames_index_may_have_the_ids(data, tmp_path):
    data = data.assign(split=["train"] * 200 + ["val"] * 80 + ["test"] * 120, task=data.index % 2)
    data.to_csv(tmp_path / "data.csv", index=False)
    own = data.assign(TARGET=data.label ^ data.task)[["id", "TARGET"]]
    assert errors(tmp_path, own[200:280]).by_task == {"0": (40, 40), "1": (0, 40)}
    frame = data.set_index("id").sample(frac=1, random_state=0)
    assert audit(frame, predictions=tmp_path / "model.csv").errors.by_task == {"0": (40, 40), "1": (0, 40)}
    assert audit(frame, predictions=np.eye(2)[frame.label]).errors.right == 400
    with pytest.raises(ConconError, match="has the class 7"):
        audit(data.assign(label=data.label.mask(data.index == 399, 7)), predictions=data.cue)


def test_rows_that_match_nothing_are_named(data, tmp_path):
    own = data.assign(TARGET=data.cue)[["id", "TARGET"]]
    with pytest.warns(ConconWarning, match="not in the data.*1400"):
        assert errors(tmp_path, own.assign(id=own.id + 1)).examples == 399
    with pytest.raises(ConconError, match="No ID"):
        errors(tmp_path, own.assign(id=own.index))
    with pytest.raises(ConconError, match=r"'cat' is no class\. Write 0 or 1"):
        errors(tmp_path, own.assign(TARGET="cat"))


def test_a_table_without_ids_is_not_matched_one_row_off(tmp_path):
    (frame := table()).to_csv(tmp_path / "data.csv", index=False)
    own = pd.DataFrame({"ID": frame.index, "TARGET": frame.cue})
    for part in (own, own[100:200]):
        with pytest.raises(ConconError, match="numbered from 1"):
            errors(tmp_path, part)
    assert errors(tmp_path, own.assign(ID=own.ID + 1)).right == (frame.cue == frame.label).sum()


def test_a_list_follows_the_frames_rows_whatever_their_tasks():
    frame = table().assign(task=np.arange(400) % 3)
    assert audit(frame, predictions=frame.label.tolist()).errors.right == 400
    with pytest.raises(ConconError, match="Give 400"):
        audit(frame, predictions=[1])
    with pytest.raises(ConconError, match="another index"):
        audit(frame, predictions=frame.label.sample(frac=1, random_state=0))


def test_what_predict_writes_for_images_is_audited(fitted, images, tmp_path):
    folder, flags = images / "strict/test/images/t1", ("--scenario", "strict", "--run", fitted.path)
    succeeds("predict", fitted.path, folder, "--rule", "a red object", "--out", tmp_path / "red.csv")
    output = succeeds("audit", folder, "--run", fitted.path, "--predictions", tmp_path / "red.csv")
    assert output.split("given the true class\n")[1].splitlines()[1].startswith("  a red object")
    with pytest.warns(ConconWarning, match="without labels"), pytest.raises(ConconError, match="--labels"):
        audit(images, "strict", run=fitted.path, predictions=fitted.path / "labels.csv")
    assert "does not exist" in refuses("audit", images, *flags, "--predictions", tmp_path / "none.csv")
