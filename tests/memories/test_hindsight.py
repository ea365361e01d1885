"""Relabelled goals, rewards and ends are those that the environment would have given."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings
from hypothesis import strategies as st

import coach
from coach.memories import goal_storage
from tests.memories.goal_toys import CRASH, GOAL_SPACES, LEFT, RIGHT, STAY, Line, player

MISS, END, GO_ON = (-1, 0.5), (0, 0), (0, 0.5)


def outcomes(level, *actions, **fields):
    with player(level, **fields) as playing:
        playing.play(*actions)
        return playing.outcomes()


@pytest.mark.parametrize(
    ("strategy", "relabelled"),
    [
        ("final", {(1, 3): MISS, (2, 3): MISS, (3, 3): END}),
        (
            "future",
            {(1, 1): END, (1, 2): MISS, (1, 3): MISS, (2, 2): END, (2, 3): MISS, (3, 3): END},
        ),
        ("episode", {(x, y): END if x == y else MISS for x in (1, 2, 3) for y in (1, 2, 3)}),
    ],
)
def test_three_steps_by_hand(strategy, relabelled):
    found = outcomes(lambda: Line(9, length=3), *[RIGHT] * 3, agent__hindsight_strategy=strategy)
    assert found == relabelled | {(1, 9): MISS, (2, 9): MISS, (3, 9): MISS}


@pytest.mark.parametrize(("goals", "share"), [(1, 1 / 2), (4, 4 / 5)])
def test_the_share_of_relabelled_rows(goals, share):
    with player(lambda: Line(9, length=2), agent__hindsight_goals=goals) as playing:
        playing.play(RIGHT, RIGHT)
        desired = playing.sample(updates=200).steps.observations.part("desired_goal")
    assert np.mean(desired != 9) == pytest.approx(share, abs=0.02)


def test_an_n_step_return_stops_at_the_new_goal():
    with player(lambda: Line(9, length=3), agent__n_step=3, env__reward_scaling=2) as playing:
        playing.play(*[RIGHT] * 3)
        batch = playing.sample(updates=40).steps
    is_first = batch.observations.part("achieved_goal")[:, 0] == 0
    columns = batch.observations.part("desired_goal")[:, 0], batch.rewards, batch.discounts
    # A miss costs 1/2 after scaling, and counts half as much with each step.
    expected = {(1, 0, 0), (2, -0.5, 0), (3, -0.75, 0), (9, -0.875, 0.125)}
    assert set(zip(*(column[is_first] for column in columns), strict=True)) == expected


@pytest.mark.parametrize("tells_ends", [True, False])
def test_a_crash_stays_and_a_real_success_goes_on_under_another_goal(tells_ends):
    found = outcomes(
        lambda: Line(-2, tells_ends=tells_ends),
        *(LEFT, LEFT, RIGHT, CRASH),
        agent__hindsight_strategy="episode",
    )
    assert (found[-2, -2], found[-2, -1], found[-1, -1]) == (END, MISS, END)
    assert (found[2, -2], found[2, 1], found[2, 2]) == ((-6, 0), (-6, 0), (-5, 0))


def test_without_compute_terminated_success_ends_nothing_until_it_has_been_seen_to():
    with player(lambda: Line(-1, length=2, tells_ends=False)) as playing:
        playing.play(RIGHT, RIGHT)
        assert playing.outcomes()[1, 1] == GO_ON
        playing.play(LEFT)
        assert playing.outcomes()[1, 1] == END


def test_the_distance_at_which_a_dense_reward_ends_an_episode_is_learned_as_in_parking():
    with player(lambda: Line(-4, length=3, tolerance=1, tells_ends=False)) as playing:
        playing.play(RIGHT, RIGHT, RIGHT, LEFT, LEFT, LEFT)  # goes on at 2 away, and ends at 1
        found = playing.outcomes()
    assert (found[1, 1], found[1, 2], found[1, 3]) == ((0, 0), (-1, 0), (-2, 0.5))


def test_a_crash_that_comes_closest_to_the_goal_is_no_success():
    found = outcomes(lambda: Line(9, tolerance=1, tells_ends=False), RIGHT, CRASH)
    assert (found[1, 1], found[2, 2]) == (GO_ON, (-5, 0))


@settings(max_examples=40)
@given(
    habits=st.fixed_dictionaries(
        dict.fromkeys(["ends_at_goal", "tells_ends", "has_cost", "takes_batches"], st.booleans())
        | {"space": st.sampled_from(sorted(GOAL_SPACES)), "length": st.integers(1, 7)}
    ),
    strategy=st.sampled_from(["future", "final", "episode"]),
    n_step=st.integers(1, 4),
    stack=st.integers(1, 2),
    capacity=st.sampled_from([23, 1000]),
    seed=st.integers(0, 999),
)
def test_relabelling_gives_what_the_environment_would_have(
    habits, strategy, n_step, stack, capacity, seed
):
    log, random = [], np.random.default_rng(seed)
    with player(
        lambda: Line(**habits, log=log),
        envs=3,
        agent__hindsight_strategy=strategy,
        agent__n_step=n_step,
        agent__info_keys=["cost"],
        agent__num_transitions_in_experience_replay=capacity,
        env__observation_stack_size=stack,
        env__reward_scaling=4,
    ) as playing:
        for env in random.integers(3, size=50):
            playing.play(random.choice(4, p=[0.25, 0.2, 0.45, 0.1]), env=env)
        sample = playing.sample(updates=2)
        indices = sample.storage.ring.read("observation/observation", sample.ids + 1)
    batch = sample.steps

    # Only a success that went on from a miss can show that success ends episodes.
    rules = Line(**habits)
    has_succeeded = any(step.place == step.goal for step in log)
    has_gone_on = any(not rules.judge(step, step.goal)[1] for step in log)
    rules.ends_at_goal &= rules.tells_ends or (has_succeeded and has_gone_on)

    stacks = batch.observations.part("desired_goal")
    np.testing.assert_array_equal(stacks, batch.next_observations.part("desired_goal"))
    for row, index in enumerate(indices[:, 0].astype(int)):
        first, *others = np.split(stacks[row], stack, axis=-1)
        assert all((first == other).all() for other in others)
        is_one_hot = habits["space"] in ("discrete", "multi")
        goal = first.argmax() - 99 if is_one_hot else first.flat[0]

        episode = [step for step in log if step.episode is log[index].episode]
        ahead = [step for step in log[index:] if step.episode is log[index].episode]
        sources = {"future": ahead, "final": episode[-1:], "episode": episode}[strategy]
        assert goal in [log[index].goal, *(step.place for step in sources)]

        total, discount = 0.0, 1.0
        for step in ahead[:n_step]:
            reward, terminated = rules.judge(step, goal)
            total, discount = total + discount * reward / 4, discount * 0.5 * (not terminated)
        assert (batch.rewards[row], batch.discounts[row]) == pytest.approx(
            (total, discount), abs=1e-5
        )


def test_relabelled_rewards_are_standardised_as_real_ones_are():
    found = outcomes(lambda: Line(9, length=2), RIGHT, RIGHT, agent__standardize_rewards=True)
    # The running returns were -1 and -1.5, whose std is 0.25.
    assert found[1, 2][0] == pytest.approx(-4, rel=0.01)
    assert found[1, 2] == pytest.approx(found[1, 9])


def test_the_statistics_of_the_desired_goal_cover_achieved_ones():
    with player(lambda: Line(9), env__normalize_observation=True, num_heatup_steps=99) as playing:
        playing.play(*[RIGHT, STAY] * 16)
    (seen,) = playing.normalized
    assert set(seen["observation/desired_goal"].ravel()) == {1, 2, 3, 9}


def test_an_episode_is_stored_when_it_is_cut_or_grows_too_long(monkeypatch):
    monkeypatch.setattr(goal_storage, "LONGEST_EPISODE", 3)
    with player(lambda: Line(9, length=99), agent__hindsight_strategy="final") as playing:
        playing.play(RIGHT, RIGHT)
        assert playing.sample() is None
        playing.play(RIGHT, RIGHT)
        playing.replay.truncate(np.zeros(1, int), None)
        assert {key for key in playing.outcomes() if key[1] != 9} == {
            (1, 3),
            (2, 3),
            (3, 3),
            (4, 4),
        }


class Doubled(gymnasium.RewardWrapper):
    def reward(self, reward):
        return 2 * reward


class DoubledForGoals(Doubled):
    def compute_reward(self, *arguments):
        return 2 * self.env.get_wrapper_attr("compute_reward")(*arguments)


def test_the_outermost_compute_reward_counts():
    wrappers = [DoubledForGoals, gymnasium.wrappers.OrderEnforcing]
    found = outcomes(lambda: Line(9, length=2), RIGHT, RIGHT, env__wrappers=wrappers)
    assert (found[1, 1], found[1, 2]) == (END, (-2, 0.5))


def with_reward(function, **options):
    return lambda: type("Changed", (Line,), {"compute_reward": function})(9, **options)


def test_rewards_that_differ_from_compute_reward_and_optional_info_are_reported_once():
    level = with_reward(lambda self, achieved, desired, info: info.get("toll", 3), length=2)
    with player(level) as playing:
        playing.play(*[RIGHT] * 4)
    first, second = playing.said
    assert "looks for info['toll']" in first and "other rewards than its compute_reward" in second


def test_a_result_along_the_wrong_axis_is_not_taken_for_a_batch():
    space = spaces.Box(0, 9, (4,))
    level = with_reward(
        lambda self, achieved, desired, info: achieved.sum(axis=0), tells_ends=False
    )
    achieved = np.zeros((4, 4), np.float32)
    achieved[1, 2] = 7  # along either axis, the first and the last sum are 0
    with player(level, **with_goal_spaces(space, space)) as playing:
        rewards, _ = playing.functions(achieved, achieved, {})
    assert rewards.tolist() == [0, 7, 0, 0]


def with_goal_spaces(achieved, desired):
    def wrap(env):
        space = spaces.Dict(achieved_goal=achieved, desired_goal=desired)
        return gymnasium.wrappers.TransformObservation(env, lambda _: space.sample(), space)

    return {"env__wrappers": [wrap]}


class WithoutReward(gymnasium.Wrapper):
    def has_wrapper_attr(self, name):
        return name != "compute_reward" and super().has_wrapper_attr(name)


NESTED = spaces.Dict(door=spaces.Discrete(2))
PICTURE = spaces.Box(0, 255, (3, 8, 8), np.uint8)


@pytest.mark.parametrize(
    ("level", "fields", "message"),
    [
        ("CartPole-v1", {}, "needs a goal environment, whose observation is a Dict"),
        (Line, {"env__wrappers": [WithoutReward]}, "needs the environment's method compute_reward"),
        (Line, {"env__wrappers": [Doubled]}, "Doubled changes the rewards"),
        (lambda: Line(has_cost=True), {}, r"Set agent.info_keys = \['cost'\]"),
        (with_reward(lambda *given: given[3]["is_success"]), {}, "says nothing of a relabelled"),
        (with_reward(lambda *_: None), {}, "gave None for one goal"),
        (with_reward(lambda *_: [1, 2]), {}, r"gave \[1, 2\] for one goal"),
        (with_reward(lambda *_: np.nan), {}, "compute_reward gave nan"),
        (with_reward(lambda *_: 1 / 0), {}, "(?s)failed in compute_reward.*ZeroDivisionError"),
        (Line, with_goal_spaces(NESTED, NESTED), "each goal to be one array"),
        (Line, with_goal_spaces(spaces.Discrete(2), spaces.Discrete(3)), "their spaces differ"),
        (Line, with_goal_spaces(PICTURE, PICTURE), "Give them with channels last"),
        (Line, {"env__frame_skip": 2}, "sum over frames"),
        (Line, {"env__reward_clipping_min": -1}, "a clipped reward"),
    ],
)
def test_what_cannot_be_relabelled_is_refused_before_the_first_step(level, fields, message):
    with pytest.raises(coach.CoachError, match=message), player(level, **fields):
        pass


@pytest.mark.slow
def test_a_worker_answers_in_the_middle_of_a_step_after_a_call_and_after_dying():
    env, goals = np.zeros(1, int), (np.float32([[1]]), np.float32([[3]]), {})
    with player(lambda: Line(9, tolerance=0), processes=1) as playing:
        pool = playing.pool
        pool.call_envs("set_wrapper_attr", "tolerance", 2)
        pool.send(env, np.float32([[RIGHT]]))
        assert [each.tolist() for each in playing.functions(*goals)] == [[-2], [True]]
        assert pool.receive().rewards.tolist() == [-8]

        pool._group.workers[0]._child.kill()
        assert [each.tolist() for each in playing.functions(*goals)] == [[-2], [True]]
        assert len(pool.failures) == 1


@pytest.mark.parametrize("level", ["coach/BitFlip-v0", "coach/Reach-v0"])
@pytest.mark.filterwarnings("ignore:.*render")
def test_a_shipped_goal_environment_is_solved_by_going_straight_and_keeps_the_contract(level):
    env = gymnasium.make(level).unwrapped
    check_env(env, skip_render_check=True)
    seen, _ = env.reset(seed=0)
    terminated = truncated = False
    while not (terminated or truncated):
        gap = seen["desired_goal"] - seen["achieved_goal"]
        action = np.abs(gap).argmax() if "Bit" in level else (10 * gap).clip(-1, 1)
        seen, reward, terminated, truncated, info = env.step(action)
        assert reward == env.compute_reward(seen["achieved_goal"], seen["desired_goal"], info)
    assert (reward, info, terminated) == (0, {"is_success": True}, "Bit" in level)
