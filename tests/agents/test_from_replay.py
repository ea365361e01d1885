"""How the agents with a replay schedule their work, and what they can learn."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import coach
from coach import InputError, MiddlewareTypes
from coach.demonstrations import record
from coach.env_spec import Demonstration, EnvironmentSpec, Input
from coach.learning.compiled_step import UpdateResult
from coach.memories import Transitions, replay_capacity
from tests.agents.by_hand import CONTINUOUS, ENV_SPEC, KEY, linear_agent, messages, q_agent, step
from tests.toys import Aim, Forever, Lottery, Recall, small_preset

QUICK = {
    "num_heatup_steps": 64,
    "env__envs_per_worker": 16,
    "agent__num_consecutive_playing_steps": 32,
    "agent__num_consecutive_training_steps": 8,
}


def note_updates(agent):
    """Keeps each batch in place of learning from it."""
    batches = []

    def update(loss, batch, minibatches):
        batches.extend({key: batch[key][rows] for key in batch} for rows in minibatches)
        return UpdateResult({"loss": 0})

    agent.learner.update = update
    return batches


@pytest.mark.parametrize("envs", [1, 3, 12])
def test_the_updates_for_each_step_do_not_depend_on_the_environments(envs):
    ratio = {"agent__num_consecutive_playing_steps": 4, "agent__num_consecutive_training_steps": 3}
    agent = linear_agent(coach.DQN, envs, num_heatup_steps=12, batch_size=5, **ratio)
    batches, ones = note_updates(agent), [1] * envs
    for _ in range(60 // envs):
        step(agent, range(envs), ones, ones, ones)
        agent.learn()
    assert [len(batch["reward"]) for batch in batches] == [5] * ((60 - 12) // 4 * 3)


def test_the_target_moves_for_every_period_that_has_passed():
    fields = {"agent__num_steps_between_copying_online_weights_to_target": 10}
    agent = q_agent(
        coach.DQN, [8, 8], [0, 0], agent__rate_for_copying_weights_to_target=0.5, **fields
    )
    batch, update = Transitions(action=np.zeros((1, 1))), lambda batch: agent.target.update()
    for agent.learner.steps, expected in ((9, 0), (13, 4), (19, 4), (31, 7)):
        agent.learner.update(update, batch, [np.arange(1)] * 3)
        assert agent.target.network.get_weights()[0].tolist() == [[expected] * 2]


@pytest.mark.parametrize(("by_network", "taken"), [(False, {0, 1}), (True, {1})])
def test_the_heat_up_acts_at_random_or_by_the_network(by_network, taken):
    agent = q_agent(coach.DQN, [0, 1], [0, 0], envs=50, heatup_using_network_decisions=by_network)
    assert set(agent.act(np.arange(50), {KEY: np.ones((50, 1), np.float32)})[:, 0]) == taken


def test_priorities_follow_the_errors_and_weights_make_up_for_them():
    fields = {"agent__priority_exponent": 1, "agent__importance_exponent": 1, "batch_size": 4}
    fields |= {"num_heatup_steps": 1, "learning_rate": 1e-12, "agent__prioritized_replay": True}
    agent = q_agent(coach.DQN, [0, 0], [0, 0], envs=2, **fields)
    step(agent, [0, 1], [1, 1], [1, -4], [1, 1], terminated=True, ended=True)
    for _ in range(9):
        agent.learn_from(agent.memory.sample(1, agent.random))
    assert_allclose(agent.memory.storage.ring.priorities(np.arange(2)), [1, 4], atol=1e-4)
    batches = note_updates(agent)
    agent.learn_from(agent.memory.sample(50, agent.random))
    mixed = next(batch for batch in batches if len(set(batch["reward"])) == 2)
    assert_allclose(mixed["weight"], np.where(mixed["reward"] == 1, 1, 0.25), rtol=1e-4)


@pytest.mark.parametrize(
    ("fields", "terminated", "returns"),
    [
        ({}, True, [1 + 1 + 1, 2 + 2, 4]),
        ({}, False, [3 + 1, 4 + 2, 4 + 4]),  # the last observation is worth 8
        ({"agent__n_step": 1}, True, [1, 2, 4]),
        (
            {"agent__n_step": 1, "agent__bootstrap_total_return_from_old_policy": True},
            True,
            [3, 5, 4],
        ),
    ],
)
def test_stored_returns(fields, terminated, returns):
    agent = q_agent(coach.MMC, [2, 1], [0, 0], **fields)
    ring = agent.memory.storage.ring
    for time, reward in enumerate([1, 2, 4], start=1):
        assert not ring.num_valid
        last = time == 3
        step(agent, [0], [time], [reward], [time + 1], terminated and last, ended=last)
        agent.learn()
    assert ring.read("return", np.arange(ring.num_valid)).tolist() == returns


@pytest.mark.slow
def test_the_actor_learns_in_every_second_update_and_only_its_own_weights():
    agent = linear_agent(coach.TD3, env_spec=CONTINUOUS, num_heatup_steps=0, batch_size=1)
    agent.compile_training()
    before = agent.network.heads[-1].get_weights()[0]
    moves, logged = [], []
    for _ in range(4):
        step(agent, [0], [1], [1], [1])
        logged.append("actor/loss" in agent.learn())
        moves.append((agent.network.heads[-1].get_weights()[0] != before).any())
        before = agent.network.heads[-1].get_weights()[0]
    assert moves == logged == [False, True, False, True]
    assert len(agent.actor_optimizer.weights) == 2


def demonstration(value, steps=10):
    actions, frames = np.ones((steps, 1)), {KEY: np.full((steps + 1, 1), value, np.float32)}
    return Demonstration(frames, actions, 0 * actions, np.ones(steps), np.zeros(steps, bool))


def test_a_dataset_streams_through_a_small_replay_and_some_of_it_is_held_out():
    fields = {"agent__num_transitions_in_experience_replay": 30, "batch_size": 20}
    agent = linear_agent(coach.BC, agent__load_memory_from_file_path="unused", **fields)
    batches = note_updates(agent)
    agent.load_dataset([demonstration(value) for value in range(20)], [10] * 20)
    assert "held_out_loss" in agent.learn()
    for _ in range(100):
        agent.learn()
    assert len({value for batch in batches for value in batch[KEY][:, 0]}) == 18
    assert all(batch["action"].all() for batch in batches)


def test_a_prefilled_replay_holds_the_actions_that_were_driven():
    agent = linear_agent(coach.DQN, env__reward_scaling=4)
    agent.load_dataset([demonstration(1)], [10])
    batch = agent.memory.read(agent.memory.storage, np.arange(10)).steps
    assert (set(batch["action"][:, 0]), set(batch["reward"])) == ({0}, {0.25})


def test_a_replay_is_capped_to_the_memory_and_says_so(monkeypatch):
    monkeypatch.setattr(replay_capacity, "total_memory", lambda: 2 * 56 * 4096)
    agent = linear_agent(coach.DDPG, env_spec=CONTINUOUS)
    agent.learn()
    assert "replay of 10,000 episodes. It is capped at 4,096 transitions" in messages(agent)[0]
    agent.learn()
    assert messages(agent) == []


def test_an_agent_that_waits_for_an_end_says_so_when_its_replay_fills():
    agent = linear_agent(coach.MMC, agent__num_transitions_in_experience_replay=5)
    for _ in range(9):
        step(agent, [0], [1], [1], [1])
        agent.learn()
    (notice,) = agent.notices
    assert "before any episode ended" in notice


def test_an_episode_longer_than_the_replay_streams_whole_and_with_true_stacks():
    env_spec = EnvironmentSpec({"observation": Input((3,), "float32", 3)}, (2,), ())
    fields = {"agent__num_transitions_in_experience_replay": 20, "agent__held_out_share": 0}
    agent = linear_agent(
        coach.BC, env_spec=env_spec, agent__load_memory_from_file_path="x", **fields
    )
    batches, episode = note_updates(agent), demonstration(0, steps=70)
    episode.frames[KEY][:, 0] = np.arange(71)
    agent.load_dataset([episode], [70])
    for _ in range(80):
        agent.learn()
    stacks = {tuple(stack) for batch in batches for stack in batch[KEY].tolist()}
    assert stacks == {(max(time - 2, 0), max(time - 1, 0), time) for time in range(70)}


def test_returns_from_a_dataset_run_to_its_episodes_end():
    agent = linear_agent(coach.NEC, agent__n_step=1)
    agent.load_dataset([demonstration(1, steps=3)], [3])
    agent.learn()
    assert agent.memory.storage.ring.read("return", np.arange(3)).tolist() == [1.75, 1.5, 1]


@pytest.mark.slow
def test_a_run_without_an_update_says_only_that(cli):
    result = cli("-p", "CartPole_NEC", "--steps", 56, "-cp", "agent.prioritized_replay=True")
    assert "before its first update" in result.stdout
    assert result.stderr == ""


@pytest.mark.parametrize(
    ("agent", "env_spec", "fields", "reason"),
    [
        (coach.DQN, CONTINUOUS, {}, "they must be discrete"),
        (coach.DQN, EnvironmentSpec(ENV_SPEC.inputs, (2,) * 13, ()), {}, "more than 4,096"),
        (coach.TD3, ENV_SPEC, {}, "must be continuous"),
        (coach.NAF, EnvironmentSpec(ENV_SPEC.inputs, (), (False,)), {}, "both bounds"),
        (coach.DFP, ENV_SPEC, {}, "names 'measurements'"),
        (coach.DQN, ENV_SPEC, {"exploration__policy": "OUProcess"}, "Use EGreedyExploration"),
        (coach.BootstrappedDQN, ENV_SPEC, {"agent__num_output_head_copies": 3}, "has 3 Q heads"),
        (coach.BC, ENV_SPEC, {}, "needs a dataset"),
        (coach.BC, ENV_SPEC, {"train": False}, "does not play either"),
        (coach.BC, ENV_SPEC, {"num_episodes": 5}, "no episodes to count"),
        (coach.NStepQ, ENV_SPEC, {"agent__load_memory_from_file_path": "x"}, "has no replay"),
        (coach.DQN, ENV_SPEC, {"agent__num_transitions_in_experience_replay": 2}, "need 4"),
    ],
)
def test_what_has_no_sense_is_refused(agent, env_spec, fields, reason):
    with pytest.raises(InputError, match=reason) as error:
        linear_agent(agent, env_spec=env_spec, **fields).compile_training()
    assert "\x1b" not in str(error.value)


@pytest.mark.slow
def test_a_value_bootstraps_through_time_limits(tmp_path):
    fields = {"agent__num_steps_between_copying_online_weights_to_target": 32}
    preset = small_preset(Forever, coach.DQN, agent__discount=0.9, **QUICK | fields)
    preset.learning_rate = 0.05
    coach.train(preset, steps=3000, experiment_path=tmp_path)
    last = json.loads((tmp_path / "signals.jsonl").read_text().splitlines()[-1])
    assert last["mean_q"] == pytest.approx(10, abs=0.3)  # were the limit terminal, under 4


@pytest.mark.slow
def test_replayed_sequences_teach_a_memory(tmp_path):
    preset = small_preset(Recall, coach.DQN, agent__middleware_type=MiddlewareTypes.LSTM, **QUICK)
    preset.agent.lstm_units, preset.agent.sequence_length, preset.agent.burn_in_steps = 16, 2, 2
    preset.agent.num_steps_between_copying_online_weights_to_target = 64
    preset.stop_at_return, preset.evaluation_episodes = 1, 16
    assert (
        coach.train(preset, steps=4000, experiment_path=tmp_path).summary["evaluation_return"] == 1
    )


@pytest.mark.slow
def test_a_run_repeats_on_workers_and_loads_and_resumes(cli):
    fields = {"exploration__policy": "ApproximatedThompsonSamplingUsingDropout"}
    summaries = []
    for workers in (1, 2):
        preset = small_preset(Lottery, coach.Rainbow, **QUICK | fields)
        preset.env.envs_per_worker //= workers
        run = coach.train(preset, steps=160, workers=workers, experiment_path=f"run{workers}")
        summaries.append((run.summary["weights_sha256"], run.summary["evaluation_return"]))
    assert summaries[0] == summaries[1]
    env = Lottery()
    assert env.action_space.contains(coach.load_policy("run1", "best").act(env.reset(seed=0)[0]))
    resumed = cli("--resume", "run1", "--steps", 320, "--json")
    assert json.loads(resumed.stdout)["updates"] == run.summary["updates"] + 40 == 64


@pytest.mark.slow
def test_offline_steps_count_updates(cli):
    preset = small_preset(Aim, coach.BC, agent__load_memory_from_file_path="aim")
    low, high = Aim.action_space.low, Aim.action_space.high
    record(
        preset, "aim", lambda cue: np.float32(low + (0.25 + cue / 2) * (high - low)), episodes=20
    )
    summary = coach.train(preset, steps=150, experiment_path="run").summary
    assert (summary["env_steps"], summary["updates"]) == (0, 150)
    assert summary["held_out_loss"] < 1e-3
    assert summary["evaluation_return"] > -1
    assert "Resuming at update 150" in cli("--resume", "run", "--steps", 160).stdout


def test_an_action_of_many_parts_is_one_option():
    agent = linear_agent(coach.DQN, env_spec=EnvironmentSpec(ENV_SPEC.inputs, (3, 2, 2), ()))
    every = agent.action_transform(np.arange(12)[:, None])
    assert every[7].tolist() == [1, 1, 1]
    assert agent.action_indices(Transitions(action=every)).numpy().tolist() == list(range(12))
