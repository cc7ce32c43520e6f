"""The chains of steps, on plain dicts."""

import copy
import json
import shutil
from dataclasses import asdict

import pytest
from commands import refuses
from hypothesis import given
from hypothesis import strategies as st
from paths import SAVED_RUNS
from saved import saved_run

from concon_rules import ConconError, RuleLearner, Run, report
from concon_rules.baselines import compare
from concon_rules.induction import serialisation
from concon_rules.logic.language import Language
from concon_rules.migrations.comparisons import COMPARISON, SWEEP
from concon_rules.migrations.learners import LEARNER
from concon_rules.migrations.runs import RUN
from concon_rules.runs.store import begun_settings

EARLIER = range(1, RUN.version)


def manifest(version):
    return json.loads((SAVED_RUNS / f"format-{version}/run/model/run.json").read_text())


def fields(content, place=()):
    """Every key's place, whichever task or score it is of."""
    if isinstance(content, list):
        return {found for item in content for found in fields(item, place)}
    if not isinstance(content, dict) or place[-1:] in [("object_counts",), ("confusions",), ("environment",)]:
        return set()
    return {found for key, value in content.items() for found in {(*place, key)} | fields(value, (*place, key))}


@pytest.mark.parametrize("version", EARLIER)
def test_the_steps_give_a_run_every_field_of_today(version):
    """So no reader leans on a default. What is missing lies within records that it never had."""
    upgraded = RUN.upgraded(manifest(version), "it", "")
    missing = fields(manifest(RUN.version)) - fields(upgraded)
    assert all(
        {"language", "recipe", "overlap", "agreement", "groups", "unconfounded"} & {*place[:-1]} for place in missing
    )
    assert upgraded["format_version"] == RUN.version


def test_the_learners_chain_ends_at_the_format_that_is_written():
    assert LEARNER.version == serialisation.FORMAT_VERSION == json.loads(RuleLearner().to_json())["format_version"]


def test_todays_format_passes_unchanged():
    assert RUN.upgraded(manifest(RUN.version), "it", "") == manifest(RUN.version)


@pytest.mark.parametrize("chain", [RUN, LEARNER, COMPARISON, SWEEP], ids=["run", "learner", "comparison", "sweep"])
def test_a_later_version_asks_for_an_upgrade(chain):
    with pytest.raises(ConconError, match=f"the file is in format {chain.version + 1}. Upgrade"):
        chain.upgraded({"format_version": chain.version + 1}, "the file", "")


@pytest.mark.parametrize("version", [None, 0, "7", True, 7.5])
def test_a_run_with_no_valid_version_is_damaged(version, tmp_path):
    run = saved_run(7, tmp_path / "run")
    (run / "model/run.json").write_text(json.dumps(manifest(7) | {"format_version": version}))
    assert "run.json is damaged (format_version" in refuses("explain", run)


@given(st.sampled_from(EARLIER), st.data(), st.sampled_from([None, 3, "x", [], {}, [None]]))
def test_a_step_on_a_damaged_run_raises_nothing_but_a_message(version, data, wrong):
    saved = manifest(version)
    record = data.draw(st.sampled_from([saved, saved["tasks"][0], saved["tasks"][0]["scores"]]))
    record[data.draw(st.sampled_from(sorted(record)))] = copy.deepcopy(wrong)
    try:
        RUN.upgraded(saved, "the file", "Restore it.")
    except ConconError as error:
        assert str(error).startswith("the file is ")


def test_an_early_run_has_clevrs_world_and_the_default_language(tmp_path):
    metrics = Run.open(saved_run(1, tmp_path / "run")).metrics()
    assert (metrics["world"]["origin"], metrics["settings"]["world"]) == ("preset", "clevr")
    assert metrics["settings"]["language"] == asdict(Language())


def test_a_fit_that_was_begun_before_worlds_resumes_with_clevrs(tmp_path):
    (tmp_path / ".settings.json").write_text(json.dumps(manifest(4)["settings"]))
    assert begun_settings(tmp_path).world == "clevr"


def test_early_cutouts_still_load_once_a_correction_has_saved_the_run_anew(tmp_path):
    run, image = Run.open(saved_run(1, tmp_path / "run")), SAVED_RUNS / "format-1/image.png"
    seen = run.perceive(image)
    run.revise(shortcut="gray")
    assert json.loads((run.path / "model/run.json").read_text())["format_version"] == RUN.version
    assert Run.open(run.path).perceive(image) == seen


def test_early_reports_gain_their_false_alarms_and_keep_their_shortcuts(tmp_path):
    saved = json.loads((SAVED_RUNS / "format-1/learner.json").read_text())
    (first,) = saved["state"]["history"]
    first["noise"] = 0.25
    assert RuleLearner.from_json(json.dumps(saved)).history_[0].false_alarms == first["negatives"] / 4
    assert "by itself: a large object" in Run.open(saved_run(2, tmp_path / "run")).describe_task(0)


@pytest.mark.parametrize(
    ("name", "has_counts"), [("1/earliest", False), ("1/latest", True), (f"{COMPARISON.version}/latest", True)]
)
def test_a_comparison_of_every_version_is_reported(name, has_counts, tmp_path):
    (tmp_path / "old").mkdir()
    shutil.copy(SAVED_RUNS / f"comparison-{name}.json", tmp_path / "old/comparison.json")
    report(tmp_path / "old", tmp_path / "report")
    tables = (tmp_path / "report/tables.md").read_text()
    assert "| naive | 1 |" in tables
    assert ("saved without counts" not in tables) == has_counts


def test_a_comparison_of_version_1_keeps_its_jobs_and_its_mirroring(few_images, tmp_path):
    options = {"out": tmp_path, "methods": ["naive"], "epochs": 1}
    rows = compare(few_images, "strict", **options).rows
    sweep = json.loads((tmp_path / "sweep.json").read_text())
    assert (sweep.pop("format_version"), sweep.pop("mirror")) == (SWEEP.version, True)
    (tmp_path / "sweep.json").write_text(json.dumps(sweep))
    with pytest.raises(ConconError, match="other settings"):
        compare(few_images, "strict", mirror=False, **options)
    finished = (tmp_path / "jobs/naive-seed0/result.json").stat().st_mtime_ns
    assert compare(few_images, "strict", **options).rows == rows
    assert (tmp_path / "jobs/naive-seed0/result.json").stat().st_mtime_ns == finished
