"""The report's intervals, and which runs it averages."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenery import CONFOUNDERS, RULE

from concon_rules import ConconWarning, Run, fit, generate
from concon_rules.migrations.comparisons import COMPARISON
from concon_rules.reporting.estimates import Accuracy, as_cell, estimate, interval, single
from concon_rules.reporting.experiments import experiments, unconfounded
from concon_rules.reporting.figures import plots
from concon_rules.reporting.tables import methods
from concon_rules.reporting.tables.summary import results_table
from concon_rules.reporting.views import ComparisonView, read_sources
from concon_rules.runs.comparisons import SavedComparison
from concon_rules.runs.metrics import average_accuracy, forgetting, incremental
from concon_rules.support.text import spread


def test_the_published_example_of_accuracy_and_forgetting():
    matrix = [[0.9], [0.7, 0.8], [0.5, 0.6, 1.0]]
    assert (incremental(average_accuracy, matrix), incremental(forgetting, matrix)) == pytest.approx((0.725, 0.25))
    assert (average_accuracy(matrix), forgetting(matrix)) == pytest.approx((0.7, 0.3))
    assert average_accuracy([[0.9, None], [None, None]]) is None


def test_mean_and_spread():
    assert (spread([0.9, 1.0, None]), spread([0.5]), spread([None])) == ("95.0% ± 7.1", "50.0%", "-")


@given(st.integers(0, 500), st.integers(1, 500), st.integers(1, 5))
def test_seeds_that_agree_on_one_test_set_are_no_more_precise_than_one_run(right, wrong, seeds):
    result = estimate([("same data", Accuracy.of(right, right + wrong))] * seeds)
    assert result.bounds == pytest.approx(interval(right, right + wrong))


def test_differently_seeded_data_adds_its_examples():
    result = estimate([(seed, Accuracy.of(30, 30)) for seed in range(3)])
    assert (result.bounds, result.counts) == (pytest.approx(interval(90, 90)), ("n = 90",))


def test_variation_between_seeds_widens_the_interval():
    result = estimate([(None, Accuracy.of(right, 1000)) for right in (480, 500, 520)])
    wilson, student = 0.03093, 4.303 * 0.02 / 3**0.5
    margin = (wilson**2 + student**2) ** 0.5
    assert result.bounds == pytest.approx((0.5 - margin, 0.5 + margin), abs=1e-4)


def test_more_seeds_on_the_same_two_data_sets_do_not_hide_how_those_differ():
    runs = [(0, Accuracy.of(500, 1000)), (1, Accuracy.of(520, 1000))]
    assert estimate(runs * 5).bounds == pytest.approx(estimate(runs).bounds)


@pytest.mark.parametrize("shares_test_set", [True, False])
@pytest.mark.parametrize("between_runs", [0, 0.05])
def test_the_interval_covers_the_true_accuracy_about_95_times_in_100_or_more(shares_test_set, between_runs):
    rng, truth, covered = np.random.default_rng(0), 0.8, 0
    for _ in range(200):
        difficulties = rng.random((1 if shares_test_set else 3, 100))
        right = (difficulties < rng.normal(truth, between_runs, (3, 1))).sum(axis=1).tolist()
        runs = [(0 if shares_test_set else run, Accuracy.of(right[run], 100)) for run in range(3)]
        low, high = estimate(runs).bounds
        covered += low <= truth <= high
    assert covered >= 184  # two standard errors below 190


def test_a_mean_over_unequal_test_sets_is_as_precise_as_the_small_one_allows():
    result = single(Accuracy.over_sets(1, [10, 10_000]))
    assert (result.bounds, result.counts) == (pytest.approx(interval(39, 39)), ("n = 10,010",))
    assert single(Accuracy.over_sets(0.9, [10, 10])).counts == ("18/20",)


def test_a_mean_says_when_some_runs_lack_the_score():
    assert str(as_cell(estimate([(0, Accuracy.of(30, 30)), (0, None)]))).endswith("30/30, 1 of 2 runs)")
    assert as_cell(estimate([(0, None)])) == "-"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Runs on small generated data, by name."""
    folder = tmp_path_factory.mktemp("study")

    def run(name, order=None, **recipe):
        sizes = {"train": 12, "test": 5, "unconfounded": 10}
        options = {"confounders": CONFOUNDERS[:2], "scenarios": "strict", "scenes_only": True} | sizes | recipe
        made = generate(RULE, folder / f"{name}-data", **options)
        answers, language = made.truth / "labels.csv", "clauses=1,conditions=2,positions=no,halves=no,shared=no"
        return fit(made.data, out=folder / name, use_scenes=True, order=order, labels=answers, language=language).path

    paths = [run("a"), run("b", seed=1), run("reversed", order="t1,t0"), run("weak", strength=0.75)]
    return {view.name: view for view in read_sources(paths)[0]}


def changed(run, name, **settings):
    return replace(run, name=name, slug=name, metrics=replace(run.metrics, settings=replace(run.settings, **settings)))


def test_one_recipe_is_averaged_over_its_seeds_but_not_over_orders_or_strengths(study):
    rows = experiments(list(study.values()))
    assert {row.name: row.setting for row in rows} == {
        "a, b": "strict; strength 1; order t0, t1",
        "reversed": "strict; strength 1; order t1, t0",
        "weak": "strict; strength 0.75; order t0, t1",
    }
    assert [row.estimate(unconfounded).counts[0][-2:] for row in rows] == ["20", "10", "10"]


def test_data_without_a_recipe_is_averaged_only_if_it_is_the_same(study):
    a, b = (changed(study[name], name, recipe=None, data_seed=None, data="/one/name") for name in "ab")
    first, second = experiments([a, b, changed(a, "c", seed=1)])
    assert (first.name, second.name) == ("a, c", "b")
    assert first.setting != second.setting
    assert plots.buffer_plot(experiments([a, changed(b, "b", buffer_size=30)])) is None


def test_recipes_that_differ_only_in_their_rule_or_confounders_are_told_apart(study):
    other = changed(study["b"], "b", recipe=study["b"].settings.recipe | {"digest": "abcdef01"})
    assert experiments([study["a"], other])[1].setting == "recipe abcdef; strict"
    other = changed(study["weak"], "weak", recipe=study["weak"].settings.recipe | {"problem": "01234567"})
    assert experiments([study["a"], other])[1].setting == "problem 012345; strict; strength 0.75"


def test_the_answers_of_another_seed_get_a_warning(study):
    own, other = (Path(study[name].settings.data) for name in "ab")
    with pytest.warns(ConconWarning, match="another recipe or seed"):
        Run.open(own.parents[1] / "a").evaluate(own, labels=other.parent / "truth/labels.csv")


@pytest.mark.parametrize(("settings", "told"), [({"buffer_size": 3}, "buffer size 3"), ({"effort": 0.5}, "effort 0.5")])
def test_another_setting_gets_a_row_that_names_it(settings, told, study):
    assert experiments([study["a"], changed(study["b"], "b", **settings)])[1].setting == f"strict; {told}"


def test_a_repeat_of_a_seed_counts_once_and_is_named(study):
    (row,) = rows = experiments([study["a"], changed(study["a"], "copy")])
    assert row.name == "a"
    assert results_table(rows).note.endswith("seed and data: copy.")


def test_the_buffer_plot_has_the_intervals_as_error_bars(study):
    rows = experiments([study["a"], changed(study["b"], "b", buffer_size=30), study["weak"]])
    (bars,) = plots.buffer_plot(rows).axes[0].containers[0].lines[2]
    expected = [[[row.buffer_size, 100 * end] for end in row.estimate(unconfounded).bounds] for row in rows[:2]]
    assert np.allclose(bars.get_segments(), expected)
    assert plots.buffer_plot(experiments(list(study.values()))) is None


def comparison(has_counts, training=None):
    def job(method, seed, right):
        keys = ["accuracy_t0", "own_task_accuracy", "average_accuracy", "unconfounded_accuracy"]
        counts = {key: [right, 30] for key in keys} if has_counts else {}
        rest = {"memory": 0, "seconds": 1, "note": "", "details": {}, "predictions": None, "forgetting": None}
        return {"method": method, "seed": seed, "counts": counts} | rest | dict.fromkeys(keys, right / 30)

    rows = [job("rules", 0, 30), job("rules", 1, 30), job("naive", 0, 15)]
    about = {"scenario": None, "name": "mine", "sample": False, "overlap": 0, "training": training}
    return ComparisonView("c", "c", SavedComparison(format_version=COMPARISON.version, rows=rows, **about))


def test_a_comparison_says_how_its_cnns_were_trained_where_that_was_saved():
    view = comparison(has_counts=True, training={"backbone": "small", "epochs": 40, "mirror": False})
    assert methods.methods_table(view).note.endswith("CNNs: small, 40 epochs a task, without mirroring.")
    assert "CNNs" not in methods.methods_table(comparison(has_counts=True)).note


def test_a_comparison_has_counts_intervals_and_error_bars():
    view = comparison(has_counts=True)
    rules, naive = methods.methods_table(view).rows
    assert (rules[2].details, naive[2].details) == (
        ("88.6\N{EN DASH}100.0", "n = 30"),
        ("33.2\N{EN DASH}66.8", "15/30"),
    )
    figure = plots.accuracies_plot(["rules", "naive"], methods.main_accuracies(view))
    (bars,) = figure.axes[0].containers[0].lines[2]
    assert np.allclose([bar[:, 0] / 100 for bar in bars.get_segments()], [interval(30, 30), interval(15, 30)])


def test_a_comparison_without_counts_says_why_it_has_no_intervals():
    table = methods.methods_table(comparison(has_counts=False))
    assert [row[2] for row in table.rows] == ["100.0% ± 0.0", "50.0%"]
    assert "repeat the compare command" in table.note
