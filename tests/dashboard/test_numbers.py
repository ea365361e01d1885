"""From the bytes of a log to the curves of a chart."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coach.dashboard.curves import SLICES, make_curves, smooth
from coach.dashboard.run_metrics import RunMetrics
from coach.runs.counters import ENV_STEPS, UPDATES
from coach.runs.log_readers import CsvLogReader, JsonLogReader
from tests.dashboard.helpers import HEADER, append, episode_lines

RETURNS = [1.5, -20.25, 300, 4e-3, 5]
LINES = {
    CsvLogReader: HEADER + episode_lines(RETURNS),
    JsonLogReader: "".join(json.dumps({"return": each}) + "\n" for each in RETURNS),
}


def column(log, name="return"):
    return log.read()[0].get(name, np.empty(0)).tolist()


def table(**columns):
    return {name: np.array(values, float) for name, values in columns.items()}


def points(xs, ys):
    return np.array(xs, float), np.array(ys, float)


@pytest.mark.parametrize("kind", LINES)
@given(cuts=st.lists(st.integers(0, 150)).map(sorted))
@settings(max_examples=30)
def test_a_log_shows_its_whole_lines_wherever_writing_pauses(kind, cuts, tmp_path_factory):
    path = tmp_path_factory.mktemp("log") / "log"
    log = kind(lambda: path)
    for cut in [*cuts, None]:
        path.write_text(text := LINES[kind][:cut])
        whole = max(0, text.count("\n") - (kind is CsvLogReader))
        assert column(log) == pytest.approx(RETURNS[:whole])
        assert log.tail().get("return", np.empty(0)).tolist() == column(log)


def test_a_log_that_a_resumed_run_has_cut_and_regrown_is_read_again(tmp_path):
    path = tmp_path / "log"
    log = CsvLogReader(lambda: path)
    path.write_text(HEADER + episode_lines([1, 2, 3]))
    assert column(log) == [1, 2, 3]
    path.write_text(HEADER + episode_lines([1, 7, 8, 9]))
    assert column(log) == [1, 7, 8, 9]


def test_a_log_as_a_spreadsheet_saves_it_and_a_crash_leaves_it(tmp_path):
    path = tmp_path / "log"
    path.write_bytes(
        b'\xef\xbb\xbf"Env_Steps",Return\r\n10,"1.5"\r\n\r\n\0\0\xff\n20,x\r\n1,2,3\n9007199254740,4\r\n'
    )
    log = CsvLogReader(lambda: path)
    np.testing.assert_array_equal(column(log), [1.5, np.nan, 4])
    assert column(log, "env_steps") == [10, 20, 9007199254740]


def test_signals_may_come_and_go_and_be_anything(tmp_path):
    path = tmp_path / "log"
    log = JsonLogReader(lambda: path)
    path.write_text('{"a": 1}\n[1]\n{"a": [2]}\n' + "[" * 5000 + "\n")
    log.read()
    append(path, '{"b": 3, "a": 1e999}\n{"a": "text", "b": null}\n')
    np.testing.assert_array_equal(column(log, "a"), [1, np.nan, np.inf, np.nan])
    np.testing.assert_array_equal(column(log, "b"), [np.nan, np.nan, 3, np.nan])


def test_without_time_a_long_log_is_sampled_evenly_and_later_read_whole(tmp_path):
    path = tmp_path / "log"
    path.write_text(HEADER + episode_lines(range(50_000)))
    log = CsvLogReader(lambda: path)
    sample, whole = log.read(lambda: False)
    returns = sample["return"]
    assert not whole and len(returns) < 5000
    assert (returns[0], returns[-1]) == (0, 49_999)
    assert 0 < np.diff(returns).min() <= np.diff(returns).max() < 400
    np.testing.assert_array_equal(sample["episode"], returns + 1)
    assert column(log) == list(range(50_000))


def test_each_log_borrows_the_axes_that_it_lacks():
    signals = RunMetrics(
        table(episode=[1, 2], env_steps=[100, 200], seconds=[1, 5], **{"return": [7, np.nan]}),
        table(env_steps=[150], updates=[3], episodes=[5], **{"return": [9]}),
        table(env_steps=[50, 400], updates=[1, 8], loss=[0.5, 0.25], never=[np.nan, np.nan]),
        {},
        ENV_STEPS,
    )
    assert signals.names() == ["return", "evaluation return", "loss"]
    for name, axis, xs in [
        ("return", "steps", [100]),
        ("return", "updates", [2]),
        ("evaluation return", "time", [3]),
        ("evaluation return", "episodes", [1.5]),
        ("loss", "time", [0.5, 10]),  # past the last episode, at the mean speed
        ("unknown", "steps", []),
    ]:
        assert signals.points(name, axis)[0].tolist() == xs


def test_a_run_that_only_learns_from_a_dataset_counts_updates_as_its_steps():
    learning = table(env_steps=[0, 0], updates=[50, 100], loss=[2, 1])
    signals = RunMetrics(
        {}, {}, learning, table(env_steps=[0], updates=[100], seconds=[8]), UPDATES
    )
    assert signals.points("loss", "steps")[0].tolist() == [50, 100]
    assert signals.points("loss", "time")[0].tolist() == [4, 8]


def test_a_band_is_the_mean_and_range_of_the_seeds_that_got_so_far():
    seeds = [points([0, 10, 20], [0, 10, 20]), points([0, 5, 10], [2, 3, 4])]
    grid, (band, nothing) = make_curves([seeds, [points([], [])]], smoothing=0.3)
    assert grid.tolist() == [0, 5, 10, 20] and nothing is None
    assert band.mean.tolist() == [1, 4, 7, 20]
    assert (band.low.tolist(), band.high.tolist()) == ([0, 3, 4, 20], [2, 5, 10, 20])
    assert band.runs.tolist() == [2, 2, 2, 1]


def test_seeds_that_end_a_few_steps_apart_end_together():
    _, (band,) = make_curves([[points([0, 99], [0, 0]), points([1, 100], [10, 10])]], 0)
    assert band.mean.tolist() == [5] * 4


def test_a_lone_point_survives_beside_long_runs():
    long = [points(np.arange(5000) + start, np.zeros(5000)) for start in (0, 0.3, 0.7)]
    grid, (*_, lone) = make_curves([[run] for run in [*long, points([1234], [6])]], 0.1)
    (dot,) = lone.dots
    assert len(grid) == SLICES + 1 and abs(grid[dot] - 1234) < 5000 / SLICES
    assert (lone.mean[dot], np.isfinite(lone.mean).sum()) == (6, 1)


def test_many_points_become_the_means_of_slices_and_zooming_brings_them_back():
    run = points(np.arange(40_000), np.arange(40_000) % 2)
    grid, (whole,) = make_curves([[run]], 0)
    assert len(grid) == SLICES
    np.testing.assert_allclose(whole.mean, 0.5, atol=0.01)
    grid, (near,) = make_curves([[run]], 0, span=(10.5, 13))
    assert (grid.tolist(), near.mean.tolist()) == ([10.5, 11, 12, 13], [0.5, 1, 0, 1])


def test_smoothing_is_centred_and_one_explosion_stays_where_it_is():
    xs, ys = np.arange(9.0), np.array([0, 0, 0, 0, 9.0, 0, 0, 0, 0])
    assert smooth(xs, ys, 0.5).tolist() == [0, 0, 1, 2, 3, 2, 1, 0, 0]
    assert smooth(xs, np.array([1e30, *[1.0] * 8]), 0.5)[3:].tolist() == [1] * 6


RUNS = st.tuples(st.integers(0, 10**9), st.integers(1, 1500), st.integers(0, 50))


@given(st.lists(RUNS, min_size=1, max_size=4), st.floats(0, 1), st.none() | st.floats(0, 1))
@settings(max_examples=60)
def test_a_curve_stays_within_its_data(shapes, smoothing, zoom):
    random = np.random.default_rng(0)
    runs = [
        points(start + random.integers(0, gap + 1, count).cumsum(), random.uniform(3, 4, count))
        for start, count, gap in shapes
    ]
    xs = runs[0][0]
    span = None if zoom is None else (xs[0] + zoom * np.ptp(xs), xs[-1] + 1)
    grid, (curve,) = make_curves([runs], smoothing, span)
    known = curve.runs > 0
    assert known.any() and len(grid) <= 2 * SLICES and (np.diff(grid) > 0).all()
    ordered = [np.full(known.sum(), 3), curve.low[known], curve.mean[known], curve.high[known]]
    assert (np.diff([*ordered, np.full(known.sum(), 4)], axis=0) > -1e-9).all()
