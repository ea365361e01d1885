import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from coach.env_spec import FIRST, STATE, EnvironmentSpec, Input
from coach.memories import ring as ring_module
from coach.memories.priorities import SumTree
from coach.memories.replay_storage import ReplayStorage, row_bytes
from coach.memories.ring import Ring
from coach.memories.sequences import SequenceReader

KEY = "observation/observation"


def stacked(stack):
    return EnvironmentSpec({"observation": Input((stack,), "float32", stack)}, (2,), ())


class Players:
    """Environments that number their frames, and a plain record of all that they did."""

    def __init__(self, replay, envs, stack, states=False):
        self.replay, self.stack, self.states, self.frames = replay, stack, states, 0
        self.seen = [self.fresh() for _ in range(envs)]
        self.record = {}

    def fresh(self, older=None):
        self.frames += 1
        return [self.frames] * self.stack if older is None else [*older[1:], self.frames]

    def inputs(self, stacks):
        inputs = {KEY: np.float32(stacks)}
        return inputs | {STATE: 100 * inputs[KEY][:, -1:]} if self.states else inputs

    def step(self, envs, ended=False, terminated=False):
        before = [self.seen[env] for env in envs]
        after, newest = [self.fresh(each) for each in before], np.float32(before)[:, -1]
        self.replay.begin(np.array(envs), self.inputs(before), {"action": newest[:, None]})
        discounts = np.full(len(envs), 0 if terminated else 0.5, np.float32)
        fields = {"reward": newest, "discount": discounts}
        self.replay.complete(np.array(envs), fields, self.inputs(after), np.full(len(envs), ended))
        for env, old, new in zip(envs, before, after, strict=True):
            self.record[old[-1]] = old, new
            self.seen[env] = self.fresh() if ended else new


def make(capacity=100, envs=1, stack=1, states=False, prioritized=False, grows=False, **options):
    ring = Ring(capacity, grows=grows, prioritized=prioritized)
    return Players(ReplayStorage(stacked(stack), envs, ring, **options), envs, stack, states)


def drawn(players, count=2000):
    replay = players.replay
    ids = replay.sample(count, np.random.default_rng(0))
    return replay.ring.read("action", ids)[:, 0].astype(int)


@given(
    moves=st.lists(
        st.tuples(st.sets(st.integers(0, 2), min_size=1), st.booleans()), min_size=1, max_size=60
    ),
    capacity=st.integers(8, 70),
    stack=st.integers(1, 4),
    prioritized=st.booleans(),
    grows=st.booleans(),
    episodes=st.none() | st.integers(1, 5),
)
def test_whatever_is_drawn_really_happened(moves, capacity, stack, prioritized, grows, episodes):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ring_module, "_LEAST_SIZE", 4)
        players = make(capacity, 3, stack, False, prioritized, grows, episodes=episodes)
    replay, random = players.replay, np.random.default_rng(0)
    for envs, ended in moves:
        players.step(sorted(envs), ended)
        if (ids := replay.sample(8, random)).size:
            steps = SequenceReader(horizon=1).read(replay, ids).steps
            for row, action in enumerate(steps["action"][:, 0]):
                found = steps[KEY][row].tolist(), steps.next_observations[KEY][row].tolist()
                assert found == players.record[action]
                assert steps["reward"][row] == action
    if not replay.ring.oldest:
        assert set(drawn(players)) == set(players.record)


def test_capacity_in_transitions_drops_the_oldest():
    players = make(capacity=5)
    for _ in range(10):
        players.step([0])
    assert set(drawn(players)) == {7, 8, 9, 10}  # and the row of the newest observation


def test_capacity_in_episodes_drops_whole_episodes_and_stays_in_the_same_memory():
    players = make(capacity=1 << 20, grows=True, episodes=2)
    for _ in range(1000):
        players.step([0])
        players.step([0], ended=True)
    players.step([0])
    assert set(drawn(players)) == {2995, 2996, 2998, 2999, 3001}
    assert not players.replay.ring._arrays[KEY][1024:].any()


def test_n_step_returns_stop_at_the_end_and_bootstrap_through_a_time_limit():
    players = make()
    for last in ({"ended": True, "terminated": True}, {"ended": True}):
        players.step([0])
        players.step([0])
        players.step([0], **last)
    # The rewards are 1, 2, 3 and 5, 6, 7. The frames 4 and 8 are the last observations.
    steps = SequenceReader(horizon=2).read(players.replay, np.array([0, 1, 2, 4, 5, 6])).steps
    assert steps["reward"].tolist() == [1 + 2 / 2, 2 + 3 / 2, 3, 5 + 6 / 2, 6 + 7 / 2, 7]
    assert steps["discount"].tolist() == [0.25, 0, 0, 0.25, 0.25, 0.5]
    assert steps.next_observations[KEY][:, 0].tolist() == [3, 4, 4, 7, 8, 8]


def test_sequences_are_burned_in_from_a_stored_state():
    def unroll(inputs):  # the state adds up the frames, from the stored one at a sequence's start
        states = inputs[STATE].copy()
        for row in np.flatnonzero(~inputs[FIRST]):
            states[row] = states[row - 1] + inputs[KEY][row - 1]
        return {STATE: states}

    players = make(states=True, stride=3)
    for step in range(5):
        players.step([0], ended=step == 4)
    assert set(drawn(players)) == {1, 4}
    batch = SequenceReader(1, length=3, burn_in=2, unroll=unroll).read(
        players.replay, np.array([3, 0])
    )
    assert batch.steps[KEY][:, 0].tolist() == [4, 5, 1, 2, 3]
    assert batch.steps[FIRST].tolist() == [True, False, True, False, False]
    assert batch.bounds.tolist() == [0, 2, 5]
    assert batch.steps[STATE][:, 0].tolist() == [200 + 2 + 3, 209, 100, 101, 103]
    assert batch.steps.next_observations[STATE][:, 0].tolist() == [209, 214, 101, 103, 106]


def test_draws_follow_the_priorities_and_a_new_step_gets_the_highest():
    players = make(prioritized=True)
    for _ in range(3):
        players.step([0])
    players.replay.ring.prioritize(np.arange(3), np.array([1, 4, 1]))
    players.step([0])
    assert_allclose(np.bincount(drawn(players, 20_000))[1:] / 2000, [1, 4, 1, 4], atol=0.15)


@given(st.dictionaries(st.integers(0, 39_999), st.floats(1e-6, 1e6), min_size=1))
def test_a_sum_tree_never_draws_a_weight_of_zero(weights):
    tree = SumTree(40_000)
    tree[np.arange(0, 40_000, 997)] = 1e9
    tree[np.arange(0, 40_000, 997)] = 0.0
    tree[np.array(list(weights))] = np.array(list(weights.values()))
    assert set(tree.sample(50, np.random.default_rng(0))) <= set(weights)


def test_a_million_atari_transitions_take_under_7_5_gb():
    env_spec = EnvironmentSpec({"observation": Input((84, 84, 4), "uint8", 4)}, (6,), ())
    replay = ReplayStorage(env_spec, 1, Ring(4, grows=False, prioritized=False))
    env, blank, one = np.zeros(1, int), env_spec.blank_observations(1), np.ones(1, np.float32)
    replay.begin(env, blank, {"action": one[:, None]})
    replay.complete(env, {"reward": one, "discount": one}, blank, np.ones(1, bool))
    assert 84 * 84 < replay.ring.row_bytes <= row_bytes(env_spec, 0) < 7500
