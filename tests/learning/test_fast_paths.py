"""What makes the loop fast changes nothing that is learned."""

import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import coach
import coach.agents
from coach.agents.parts.actor import action_metrics
from coach.learning.graph_function import GraphFunction
from coach.memories.prefetch import Prefetcher
from coach.memories.stacks import side_by_side
from tests.agents.by_hand import CONTINUOUS
from tests.toys import Aim, Counter, Lottery, small_preset

pytestmark = pytest.mark.usefixtures("in_tmp")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("agent", "level"), [(coach.ActorCritic, Lottery), (coach.PPG, Lottery), (coach.SAC, Aim)]
)
def test_nothing_is_traced_again_as_batches_change_size(agent, level, monkeypatch):
    traces, counts, trace = [], [], GraphFunction.trace
    monkeypatch.setattr(GraphFunction, "trace", lambda *args: traces.append(1) or trace(*args))

    class Count(coach.Callback):
        def on_update(self, progress, signals):
            counts.append(len(traces))

    preset = small_preset(level, agent, env__envs_per_worker=3, evaluate_every_x_steps=50)
    preset.num_heatup_steps, preset.batch_size = 10, 8
    preset.agent.num_consecutive_playing_steps = 10
    if agent is coach.PPG:  # its auxiliary phase is traced when it first runs
        preset.agent.rollouts_per_auxiliary_phase = 1
    coach.train(preset, 300, callbacks=Count())
    assert len(counts) > 10 and set(counts) == {len(traces)}


@pytest.mark.slow
def test_overlapping_workers_each_give_their_share_of_a_rollout():
    shares, claim, ahead = [], Path("claim").absolute(), Path("ahead").absolute()

    class Waiting(Counter):
        """Its first step ends only once the agent has acted for the other one alone."""

        def step(self, action):
            while not ahead.exists():
                time.sleep(0.01)
            return super().step(action)

    def one_is_slow():
        with suppress(FileExistsError):
            claim.mkdir()
            return Waiting(length=-1)
        return Counter(length=-1)

    class Spy(coach.agents.A2CAgent):
        def act(self, envs, observations):
            if len(envs) == 1:
                ahead.touch()
            return super().act(envs, observations)

        def learn_from(self, rollout):
            shares.append(rollout.steps["observation/observation"][:, 0].tolist())
            return super().learn_from(rollout)

    preset = small_preset(one_is_slow, coach.A2C, seed=None, agent__type=Spy, evaluation_episodes=0)
    preset.agent.num_steps_between_gradient_updates = 4
    preset.worker_timeout_sec, preset.max_worker_restarts = 60, 0
    coach.train(preset, 24, workers=2)
    assert shares == [list(range(start, start + 4)) * 2 for start in (0, 4, 8)]


def test_the_next_batch_is_drawn_while_this_one_is_learned_from():
    drawn, is_drawing = [], threading.Event()

    def draw(updates, random):
        drawn.append(updates)
        if threading.current_thread() is not threading.main_thread():
            is_drawing.set()
        return {"number": len(drawn)}

    prefetcher, numbers = Prefetcher(draw, seed=0), []
    for updates in (1, 1, 1, 2):
        numbers.append(prefetcher.next(updates)["number"])
        assert is_drawing.wait(60)
        is_drawing.clear()
        prefetcher.wait()
    assert numbers == [1, 2, 3, 5]


@given(arrays(st.sampled_from(["u1", "f4"]), array_shapes(min_dims=3, max_dims=5, max_side=5)))
def test_frames_lie_side_by_side_oldest_first(frames):
    for each in (frames, frames[..., :1]):
        np.testing.assert_array_equal(side_by_side(each), np.concatenate(list(each), axis=-1))


def test_saturation_is_the_share_of_values_at_a_bound():
    actions = np.tile(np.float32([[0.97], [-0.99], [3], [0]]), CONTINUOUS.action_size)
    assert action_metrics(CONTINUOUS, actions) == {"action_saturation": 0.5}
