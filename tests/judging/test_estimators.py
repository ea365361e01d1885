"""The estimators against exact values. No network is involved."""

import itertools

import numpy as np
import pytest

from coach.env_spec import Demonstration, EnvironmentSpec, Input, input_key
from coach.errors import InputError
from coach.judging import Judge, importance
from coach.judging.choices import Choices
from coach.judging.coordinates import distinct_rows, pace_scales, shrink, state_coordinates
from coach.judging.judgement import jackknife
from coach.judging.neighbours import Neighbours
from coach.judging.potential import fit_potential
from coach.judging.trend import Trend

KEY = input_key("observation")
END = 3
"""The terminal state, after the states 0 to 2. Every episode starts in 0."""
OUTCOMES = np.array([[[0, 1], [1, 2]], [[0, 2], [2, END]], [[0, 1], [2, END]]])
"""For each state and action, two next states that are equally likely."""
REWARDS = np.array([[0.0, 1.0], [2.0, -1.0], [0.5, 4.0]])
BEHAVIOUR = np.array([[0.5, 0.5], [0.25, 0.75], [0.75, 0.25]])
POLICY = np.array([[0.2, 0.8], [0.6, 0.4], [0.5, 0.5]])
TABLE = EnvironmentSpec({"observation": Input((4,), "float32")}, (2,), ())


def exact_value(policy, horizon, discount):
    values = np.zeros(4)
    for _ in range(horizon):
        values[:END] = (policy * (REWARDS + discount * values[OUTCOMES].mean(axis=2))).sum(axis=1)
    return values[0]


def play(draws, behaviour=BEHAVIOUR):
    """An episode, from a pair of numbers in [0, 1) for each step's action and outcome."""
    states, actions = [0], []
    for for_action, for_outcome in draws:
        if states[-1] != END:
            actions.append(int(for_action >= behaviour[states[-1], 0]))
            states.append(OUTCOMES[states[-1], actions[-1], int(2 * for_outcome)])
    rows = np.array(actions, np.float32)[:, None]
    return Demonstration(
        {KEY: np.eye(4, dtype=np.float32)[states]},
        np.zeros_like(rows),  # what the demonstrator wanted is not what counts
        rows,
        REWARDS[states[:-1], actions],
        np.array(states[1:]) == END,
        behaviour[states[:-1], actions],
    )


@pytest.fixture(scope="module")
def every_episode():
    """All episodes of up to 3 steps, each exactly as often as its probability says."""
    step = list(itertools.product([0, 0.25, 0.5, 0.75], [0, 0.5]))
    return [play(draws) for draws in itertools.product(step, repeat=3)]


def report(episodes, policy, **options):
    judge = Judge(episodes, TABLE, **options)
    states = logged_observations(judge).argmax(axis=1)
    actions = np.tile(np.float32([[0], [1]]), (len(states), 1, 1))
    probabilities = np.vstack([policy, [0.5, 0.5]])[states]
    return judge.report_on(Choices(actions, probabilities, True, np.zeros((len(states), 0))))


def fitted_value(judge, choices):
    """Fitted Q evaluation alone, without the ten further fits for its interval."""
    fitted = judge._fit(judge._states, choices, judge._everything)
    return fitted.values(judge._logs.first_rows, judge.horizon).mean()


def logged_observations(judge):
    return judge._logs.observations(np.arange(judge._logs.observation_count))[KEY]


@pytest.mark.parametrize(("horizon", "discount"), [(3, 1.0), (3, 0.5), (2, 0.9)])
def test_the_estimates_are_exact_on_a_table(every_episode, horizon, discount):
    result = report(every_episode, POLICY, horizon=horizon, discount=discount)
    exact = exact_value(POLICY, horizon, discount)
    assert result.fitted_q.value == pytest.approx(exact, rel=1e-9)
    assert result.importance_sampling.value == pytest.approx(exact, rel=1e-9)
    assert result.logged.value == pytest.approx(exact_value(BEHAVIOUR, horizon, discount))
    # Its models are fitted to nine tenths of the episodes, which are no longer in proportion.
    assert result.doubly_robust.value == pytest.approx(exact, rel=0.005)
    assert (result.unsupported_share, result.warnings, result.notes) == (0, (), ())


def test_a_time_limit_is_no_termination(every_episode):
    result = report(every_episode, POLICY, horizon=40)
    assert result.fitted_q.value == pytest.approx(exact_value(POLICY, 40, 1.0), rel=1e-9)
    assert result.logged is result.importance_sampling is result.doubly_robust is None
    assert "cut before the horizon" in str(result)


def test_the_doubly_robust_estimate_is_exact_with_a_wrong_model(every_episode):
    wrong_q = np.random.default_rng(0).normal(size=(3, 2)) * 10
    wrong_values = np.append((POLICY * wrong_q).sum(axis=1), 0)
    rewards, q, values, next_values = np.zeros((4, len(every_episode), 3))
    ratios = np.ones_like(rewards)
    for row, episode in enumerate(every_episode):
        states, actions = episode.frames[KEY].argmax(axis=1), episode.driven[:, 0].astype(int)
        steps = row, slice(len(actions))
        rewards[steps], q[steps] = episode.rewards, wrong_q[states[:-1], actions]
        values[steps], next_values[steps] = wrong_values[states[:-1]], wrong_values[states[1:]]
        ratios[steps] = POLICY[states[:-1], actions] / episode.probabilities
    next_values[:, -1] = 0
    weights = importance.importance_weights(ratios, np.ones_like(ratios))
    estimate = importance.doubly_robust(weights, rewards, q, values, next_values, 0.9)
    assert estimate == pytest.approx(exact_value(POLICY, 3, 0.9))
    assert abs(values[0, 0] - estimate) > 1


def test_the_intervals_cover_the_true_return():
    errors, margins = [], []
    for seed in range(20):
        draws = np.random.default_rng(seed).random((100, 4, 2))
        result = report([play(each) for each in draws], POLICY)
        estimates = result.fitted_q, result.importance_sampling, result.doubly_robust
        errors.append([each.value - exact_value(POLICY, 4, 1.0) for each in estimates])
        margins.append([each.high - each.value for each in estimates])
    assert (np.abs(errors) < margins).sum(axis=0).min() >= 17
    # They are not needlessly wide either: a margin should be about 2.3 standard errors.
    assert (np.mean(margins, axis=0) < 4 * np.std(errors, axis=0)).all()


def test_the_jackknife_of_a_mean_is_students_interval():
    # The means of 1, 2, 6 without each. Their standard error is sqrt(7 / 3), and t is 4.303.
    estimate = jackknife(3.0, [4.0, 3.5, 1.5])
    assert estimate.high - 3 == pytest.approx(4.303 * (7 / 3) ** 0.5, rel=1e-3)


def test_a_cut_episode_passes_its_weight_to_those_that_run_on():
    lengths, terminated = np.array([1, 1, 3, 2]), np.array([True, False, False, True])
    weights = importance.censoring_weights(lengths, terminated, 4)
    expected = [[1, 1, 1, 0], [1, 0, 0, 0], [1, 1.5, 1.5, 0], [1, 1.5, 1.5, 0]]
    np.testing.assert_allclose(weights, expected)


def test_the_weights_of_long_episodes_do_not_overflow():
    ratios = np.full((2, 2000), 10.0)
    ratios[1, 0] = 30
    weights = importance.importance_weights(ratios, np.ones_like(ratios))
    np.testing.assert_allclose(weights[:, -1], [0.25, 0.75])
    assert importance.effective_sample_size(weights[:, -1]) == pytest.approx(1.6)


def test_it_warns_of_actions_that_were_never_logged():
    draws = np.random.default_rng(0).random((40, 4, 2))
    first, second = np.tile([1.0, 0.0], (3, 1)), np.tile([0.0, 1.0], (3, 1))
    episodes = [play(each, first) for each in draws]
    assert report(episodes, first).warnings == ()
    result = report(episodes, second)
    assert (result.unsupported_share, result.effective_sample_size) == pytest.approx((1, 0))
    assert result.importance_sampling is None
    assert result.fitted_q.value == 0 < result.logged.value  # unknown steps earn no credit
    assert "leaves the data: 100%" in result.warnings[0] and "none of the" in result.warnings[1]


def test_it_warns_of_few_effective_episodes():
    draws = np.random.default_rng(0).random((60, 5, 2))
    result = report([play(each) for each in draws], np.tile([1.0, 0.0], (3, 1)))
    assert 0 < result.effective_sample_size < 10
    assert "worth only" in result.warnings[-1]


def test_it_warns_of_a_return_that_no_logged_episode_earned():
    episodes = [play([(0.9, 0), (0.9, 0)]), play([(0, 0.5), (0, 0)])] * 20  # 1 - 1, and 0 + 2
    best_of_both = report(episodes, np.array([[0.0, 1.0], [1.0, 0.0], [1.0, 0.0]]))
    assert best_of_both.fitted_q.value == pytest.approx(3)
    assert "more than any logged episode" in best_of_both.warnings[-1]
    second = report(episodes, np.tile([1.0, 0.0], (3, 1)))
    assert (second.fitted_q.value, second.warnings) == (pytest.approx(2), ())


def test_one_episode_has_no_interval_and_a_limit_is_reported():
    result = report([play([(0, 0)] * 9)], POLICY, max_steps=5)
    assert (result.steps, result.fitted_q.low, result.doubly_robust) == (5, None, None)
    assert "Only a part" in str(result) and "only 1 episode" in str(result)


def test_fitted_q_values_continuous_actions_that_were_not_logged():
    """x moves by 0.2 a, and costs x². The logged actions are random, and the policies a = -g x."""
    random = np.random.default_rng(0)

    def run(choose, start):
        states, actions = [start], []
        for _ in range(10):
            actions.append(np.clip(choose(states[-1]), -1, 1))
            states.append(np.clip(states[-1] + 0.2 * actions[-1], -1, 1))
        states, actions = np.float32(states)[:, None], np.float32(actions)[:, None]
        rewards = -np.square(states[:-1, 0], dtype=float)
        return Demonstration({KEY: states}, actions, actions, rewards, np.zeros(10, bool))

    starts = np.linspace(-1, 1, 100)
    episodes = [run(lambda x: random.uniform(-1, 1), start) for start in starts]
    judge = Judge(episodes, EnvironmentSpec({"observation": Input((1,), "float32")}, (), (True,)))
    states = logged_observations(judge)
    for gain in (-1, 0, 0.5, 4):
        actions = np.clip(-gain * states, -1, 1)[:, None]
        choices = Choices(actions, np.ones_like(states), True, states[:, :0])
        true = np.mean([run(lambda x, g=gain: -g * x, start).rewards.sum() for start in starts])
        assert fitted_value(judge, choices) == pytest.approx(true, rel=0.1)
    assert "continuous action" in judge.report_on(choices).notes[0]


def test_fitted_q_follows_a_slow_drift_to_where_the_logs_are_thin():
    """A step moves x by 0.1 a and earns 1, until x passes 1. Few logged steps are that far out."""
    random = np.random.default_rng(0)
    starts = np.column_stack([random.exponential(0.3, 1500), random.normal(size=1500)])
    episodes = []
    for start, action in zip(starts, random.uniform(-1, 1, (1500, 1, 1)), strict=True):
        states = np.float32([start, [start[0] + 0.1 * action.item(), start[1]]])
        episodes.append(Demonstration({KEY: states}, action, action, np.ones(1), states[1:, 0] > 1))
    env_spec = EnvironmentSpec({"observation": Input((2,), "float32")}, (), (True,))
    judge = Judge(episodes, env_spec, horizon=300)
    states = logged_observations(judge)
    ones = np.ones((len(states), 1))
    drift = Choices(0.5 * ones[:, None], ones, True, states[:, :0])
    true = np.ceil((1 - starts[:, 0]) / 0.05).clip(1).mean()
    assert fitted_value(judge, drift) == pytest.approx(true, rel=0.2)


@pytest.mark.parametrize("width", [1, 2, 3])
def test_interpolation_puts_the_neighbours_mean_on_the_query(width):
    random = np.random.default_rng(width)
    points, inside = random.normal(size=(500, width)), random.normal(size=(100, width)) / 2
    neighbours = Neighbours(points, np.ones(500))
    weights = neighbours.interpolation(
        np.vstack([inside, points[:1], 1e6 * points[:1]]), np.ones(width)
    )
    assert weights.min() >= 0 and weights[100, 0] == 1
    np.testing.assert_allclose(weights.sum(axis=1), 1, rtol=1e-12)
    by_distance, _ = neighbours.weights(inside, 3)
    misses = [np.median(abs(each[:100] @ points - inside)) for each in (weights, by_distance)]
    assert misses[0] < misses[1] / 4


def test_the_trend_bends_only_where_the_data_does():
    random = np.random.default_rng(0)
    points, fresh = random.uniform(-1, 1, (2, 300, 2))
    assert abs(Trend(points, np.sin(2 * points))(fresh) - np.sin(2 * fresh)).max() < 0.05
    noisy = Trend(points[:40], points[:40] + 0.3 * random.normal(size=(40, 2)))
    assert np.abs(np.diff(noisy(np.linspace([-1, -1], [1, 1], 3)), 2, axis=0)).max() < 0.1
    assert not Trend(points[:0], points[:0])(fresh).any()  # every logged step may be a last one


def test_wide_one_hot_states_stay_apart():
    states = np.random.default_rng(0).zipf(1.3, 2000) % 100
    coordinates = state_coordinates([np.eye(100)[states]])
    assert coordinates.shape == (2000, 16)
    assert len(distinct_rows(coordinates.round(6))[0]) == len(set(states))


def test_shrinking_averages_cells():
    pictures = np.arange(24 * 36, dtype=np.uint8).reshape(1, 24, 36, 1)
    expected = pictures.reshape(1, 12, 2, 12, 3, 1).mean(axis=(2, 4))
    np.testing.assert_allclose(shrink(pictures), expected, rtol=1e-6)


@pytest.mark.parametrize(
    "options",
    [
        {"horizon": 0},
        {"horizon": 2.5},
        {"horizon": 10**9},
        {"discount": 1.1},
        {"discount": float("nan")},
        {"discount": "0.9"},
        {"max_steps": 0},
    ],
)
def test_options_out_of_range_are_refused(options):
    with pytest.raises(InputError, match=f"{next(iter(options))} must be"):
        Judge([play([(0, 0)])], TABLE, **options)


def single_steps(states, actions, next_states, rewards, horizon):
    """A judge of episodes that were cut after one step."""
    episodes = [
        Demonstration({KEY: np.float32([state, later])}, action, action, reward, np.zeros(1, bool))
        for state, action, later, reward in zip(
            states, actions[:, None], next_states, rewards[:, None], strict=True
        )
    ]
    inputs = {"observation": Input(states.shape[1:], "float32")}
    return Judge(episodes, EnvironmentSpec(inputs, (), (True,) * actions.shape[1]), horizon=horizon)


def deterministic(actions):
    return Choices(actions[:, None], np.ones((len(actions), 1)), True, actions[:, :0])


def test_standing_still_earns_no_reward_for_progress():
    """A step moves x by about 0.1 a, and earns 10 times the move. The logs only go forward."""
    random = np.random.default_rng(0)
    states, actions = random.uniform(-1, 1, (1500, 1)), random.uniform(0, 1, (1500, 1))
    moves = actions * random.uniform(0, 0.2, (1500, 1))
    judge = single_steps(states, actions, states + moves, 10 * moves[:, 0], horizon=200)
    still = deterministic(np.zeros((3000, 1)))
    # The nearest logged steps earned about 0.03 each, which would add up to 6.
    assert fitted_value(judge, still) == pytest.approx(0, abs=1)


def test_a_potential_is_found_only_where_it_explains_the_rewards():
    random = np.random.default_rng(0)
    states, actions = random.uniform(-1, 1, (2000, 2)), random.uniform(-1, 1, (2000, 2))
    states = np.vstack([states, states + 0.1 * (actions + random.normal(size=(2000, 2)))])
    rows, next_rows = np.arange(4000).reshape(2, -1)
    true = -10 * np.linalg.norm(states, axis=1)
    shaped = true[next_rows] - true[rows] - 0.1 * np.abs(actions[:, 0])
    found = fit_potential(states, rows, actions, shaped, next_rows)
    assert np.std(found - true) < 0.1 * np.std(true)
    np.testing.assert_array_equal(fit_potential(states, rows, actions, shaped, next_rows), found)
    assert not fit_potential(states, rows, actions, true[rows], next_rows).any()


def test_any_potential_leaves_a_table_exact(every_episode, monkeypatch):
    monkeypatch.setattr(
        "coach.judging.fitted_q.fit_potential", lambda states, *_: 7.0 * np.arange(len(states))
    )
    result = report(every_episode, POLICY, discount=0.5)
    assert result.fitted_q.value == pytest.approx(exact_value(POLICY, 3, 0.5), rel=1e-9)


@pytest.mark.parametrize(("reward", "low", "high"), [(1.0, 0, 250), (-1.0, -500, -500)])
def test_a_policy_that_pushes_out_of_the_logs_earns_no_more_and_still_pays(reward, low, high):
    """A step moves x by 0.1 a. The logs end at x = 1, and none of their steps terminates."""
    random = np.random.default_rng(0)
    states, actions = random.uniform(-1, 1, (2, 300, 1))
    judge = single_steps(states, actions, states + 0.1 * actions, np.full(300, reward), horizon=500)
    inward = deterministic(-0.5 * logged_observations(judge))
    assert fitted_value(judge, inward) == pytest.approx(500 * reward, rel=0.05)
    outward = deterministic(np.full((600, 1), 0.8))
    assert low - 1e-6 < fitted_value(judge, outward) < high + 1e-6
    fitted = judge._fit(judge._states, outward, judge._everything)
    assert fitted.unsupported_share(judge._logs.first_rows, 500) > 0.5


def test_slow_coordinates_are_stretched():
    states = np.array([[1.0] * 4, [-1.0] * 4])
    scales = pace_scales(states, np.array([[1, 1 / 4, 1e-9, 0]]))
    # The third pace counts as 1 / 100, and the fourth as the median of the others.
    np.testing.assert_allclose(scales / scales[0], [1, 2, 10, 2])
    assert (states * scales).var(axis=0).sum() == pytest.approx(4)
