"""What makes the loop fast changes nothing that is learned."""

import threading
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import coach
import coach.agents
from coach.agents.prefetch import Prefetcher
from coach.memories.stacks import side_by_side
from coach.networks.compiled import Compiled
from tests.agents.by_hand import linear_agent
from tests.agents.test_off_policy_losses import CONTINUOUS
from tests.toys import Aim, Counter, Lottery, small_preset

pytestmark = pytest.mark.usefixtures("in_tmp")


@pytest.mark.parametrize(
    ("agent", "level"), [(coach.ActorCritic, Lottery), (coach.PPG, Lottery), (coach.SAC, Aim)]
)
def test_nothing_is_traced_again_as_batches_change_size(agent, level, monkeypatch):
    traces, counts, trace = [], [], Compiled.trace
    monkeypatch.setattr(Compiled, "trace", lambda *args: traces.append(1) or trace(*args))

    class Count(coach.Callback):
        def on_update(self, progress, signals):
            counts.append(len(traces))

    preset = small_preset(level, agent, env__envs_per_worker=3, evaluate_every_x_steps=50)
    preset.num_heatup_steps, preset.batch_size = 10, 8
    preset.agent.num_consecutive_playing_steps = 10
    coach.train(preset, 300, callbacks=Count())
    assert len(counts) > 10 and set(counts) == {len(traces)}


def test_overlapping_workers_each_give_their_share_of_a_rollout():
    shares, batches, claim = [], [], Path("claim").absolute()

    def one_is_slow():
        with suppress(FileExistsError):
            claim.mkdir()
            return Counter(length=-1, sleep=0.03)
        return Counter(length=-1)

    class Spy(coach.agents.A2CAgent):
        def act(self, envs, observations):
            batches.append(len(envs))
            return super().act(envs, observations)

        def learn_from(self, rollout):
            shares.append(rollout.steps["observation/observation"][:, 0].tolist())
            return super().learn_from(rollout)

    preset = small_preset(one_is_slow, coach.A2C, seed=None, agent__type=Spy, evaluation_episodes=0)
    preset.agent.num_steps_between_gradient_updates = 4
    coach.train(preset, 24, workers=2)
    assert shares == [list(range(start, start + 4)) * 2 for start in (0, 4, 8)]
    assert 1 in batches  # the quick one did not wait for the other


def test_the_next_batch_is_drawn_while_this_one_is_learned_from():
    drawn, is_drawing = [], threading.Event()

    def draw(updates):
        drawn.append(updates)
        if threading.current_thread() is not threading.main_thread():
            is_drawing.set()
        return {"number": len(drawn)}

    def learn(batch):
        assert is_drawing.wait(60)
        is_drawing.clear()
        return batch["number"]

    prefetcher = Prefetcher(draw, is_on=True)
    assert [prefetcher.use(updates, learn) for updates in (1, 1, 1, 2)] == [1, 2, 3, 5]


@given(arrays(st.sampled_from(["u1", "f4"]), array_shapes(min_dims=3, max_dims=5, max_side=5)))
def test_frames_lie_side_by_side_oldest_first(frames):
    for each in (frames, frames[..., :1]):
        np.testing.assert_array_equal(side_by_side(each), np.concatenate(list(each), axis=-1))


def test_saturation_is_the_share_of_values_at_a_bound():
    actions = np.tile(np.float32([[0.97], [-0.99], [3], [0]]), CONTINUOUS.action_size)
    agent = linear_agent(coach.TD3, env_spec=CONTINUOUS)
    assert agent.action_signals(actions) == {"action_saturation": 0.5}
