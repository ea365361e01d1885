"""A central critic, VDN and QMIX: their losses by hand, what they store, and whole runs."""

import json
from contextlib import closing, contextmanager

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import coach
from coach import MiddlewareTypes
from coach.agents import Agent
from coach.backend import tf
from coach.console.console import Console
from coach.env_spec import CENTRAL_STATE, FIRST, MASK, STATE, EnvironmentSpec, Input
from coach.memories import Observations, RolloutBatch, Transitions
from coach.memories.batches import NEXT
from coach.memories.team_replay import ACTS, PRESENT
from coach.networks.mixer import Mixer
from coach.parameters.validation import validate
from coach.training.builder import Builder, build_agent
from coach.training.games import build_game_agent
from coach.training.resume import ResumeState
from coach.workers.seeds import SeedStream
from tests.multi_agent.games import GeneratedParallel, GeneratedTurns, Ledger, Nim, Signal
from tests.toys import small_preset

pytestmark = pytest.mark.slow
SEEN = "observation/observation"
LSTM = {
    "agent__middleware_type": MiddlewareTypes.LSTM,
    "agent__lstm_units": 3,
    "agent__sequence_length": 4,
}
CENTRAL = {
    "agent__central_critic": True,
    "agent__step_until_collecting_full_episodes": False,
    "agent__num_consecutive_playing_steps": 16,
    "agent__optimization_epochs": 1,
}


def linear_agent(parameters, **fields):
    """For two seats that see one number and have two actions, in a state of one number."""
    preset = small_preset(Signal, parameters, agent__embedder_layers=[], **fields)
    inputs = {"observation": Input((1,), "float32")}
    env_spec = EnvironmentSpec(inputs, (2,), (), True, central_state_size=1, team_size=2)
    return build_agent(validate(preset), env_spec, envs=2, seed=0)


def assign(network, *values):
    for weight, value in zip(network.weights, values, strict=True):
        weight.assign(np.broadcast_to(np.float32(value), weight.shape))


def tensors(cls, entries):
    return cls({key: tf.constant(x, bool if MASK in key else tf.float32) for key, x in entries})


def team_batch():
    """In row 1 the second agent dies, and in row 2 it is not there and the first one dies."""
    before = {
        SEEN: [[[1], [2]], [[1], [2]], [[3], [9]]],
        MASK: [[True] * 4] * 3,
        ACTS: [[1, 1], [1, 1], [1, 0]],
        CENTRAL_STATE: [[1], [2], [0]],
        "action": [[0, 1], [1, 1], [1, 0]],
        "reward": [1, 2, 3],
        "discount": [0.5, 0.5, 0],
    }
    after = {
        SEEN: [[[1], [3]], [[2], [9]], [[9], [9]]],
        MASK: [[True, True, True, False], [True, True, False, False], [False] * 4],
        PRESENT: [[1, 1], [1, 0], [0, 0]],
        CENTRAL_STATE: [[2], [1], [9]],
    }
    return tensors(Transitions, [*before.items(), *((NEXT + k, x) for k, x in after.items())])


def with_known_values(agent):
    """For an observation x, Q is (x, 2x), and the target network's is (10x, 4x)."""
    assign(agent.network, [[1, 2]], 0)
    assign(agent.target.network, [[10, 4]], 0)
    return agent


@pytest.mark.parametrize(("double", "targets"), [(True, [18, 6, 3]), (False, [21, 12, 3])])
def test_vdns_loss(double, targets):
    agent = with_known_values(linear_agent(coach.VDN, agent__double_targets=double))
    losses, metrics = tf.function(agent.team_loss)(team_batch())
    # The online network prefers action 1, which the second agent of row 0 may not take. So the
    # targets are 1 + (4 + 30) / 2, then 2 + 8 / 2, then 3. The target network prefers action 0.
    values = [1 + 4, 2 + 4, 6]
    np.testing.assert_allclose(metrics["mean_q"], values)
    np.testing.assert_allclose(losses["q"], np.subtract(values, targets) ** 2)


def test_qmixs_loss():
    fields = {"agent__mixing_units": 1, "agent__hypernetwork_units": 1}
    agent = with_known_values(linear_agent(coach.QMIX, **fields))
    for mixer, second in (agent.mixer, -2), (agent.target_mixer.network, 1):
        hidden, output = mixer.first_weights  # W₁ = (s, -1), b₁ = -s, W₂ = `second`, V = 3 s
        for layer in hidden, mixer.second_weights[0], mixer.state_value[0]:
            assign(layer, 1, 0)
        assign(output, [[1, 0]], [0, -1])
        assign(mixer.first_bias, -1, 0)
        assign(mixer.second_weights[1], 0, second)
        assign(mixer.state_value[1], 3, 0)
    losses, metrics = agent.team_loss(team_batch())
    values = [(1 + 4 - 1) * 2 + 3, (2 * 2 + 4 - 2) * 2 + 6, 0]
    targets = [1 + (2 * 4 + 30 - 2 + 6) / 2, 2 + (8 - 1 + 3) / 2, 3]
    np.testing.assert_allclose(metrics["mean_q"], values)
    np.testing.assert_allclose(losses["q"], np.subtract(values, targets) ** 2)
    below_zero = agent.mixer(tf.constant([[0.0, 0.0]]), tf.constant([[1.0]]))
    np.testing.assert_allclose(below_zero, [(np.exp(-1) - 1) * 2 + 3], rtol=1e-6)


def test_the_mixer_rises_with_each_agents_value():
    random = np.random.default_rng(0)
    values, states = (tf.constant(random.normal(size=(200, n)), tf.float32) for n in (3, 5))
    with tf.GradientTape() as tape:
        tape.watch(values)
        mixed = Mixer(3, 5, 8, 8, normalizes=False, seed=0)(values, states)
    slopes = tape.gradient(mixed, values)
    assert np.min(slopes) >= 0 and np.median(slopes) > 0.01


def test_a_central_critics_targets_and_loss():
    fields = {"agent__standardize_advantages": False, "agent__gae_lambda": 0.5}
    agent = linear_agent(coach.ClippedPPO, **CENTRAL, **fields, agent__beta_entropy=0)
    assign(agent.network, 0, 0)
    assign(agent.critic, [[1], [10]], 0)  # V = x + 10 s
    steps = {
        SEEN: np.float32([[1], [2]]),
        CENTRAL_STATE: np.float32([[0], [1]]),
        MASK: np.ones((2, 2), bool),
        "action": np.float32([[0], [1]]),
        "policy": np.zeros((2, 2), np.float32),
        "reward": np.float32([1, 2]),
        "discount": np.float32([0.5, 0.5]),
        "last": np.array([False, True]),
    }
    batch = RolloutBatch(steps | agent.recompute_outputs(steps))
    assert batch.old_values.tolist() == [1, 12]
    batch = RolloutBatch({key: tf.constant(x) for key, x in batch.items()})
    final = tensors(Observations, {SEEN: [[4]], CENTRAL_STATE: [[2]]}.items())
    batch |= agent.targets(batch, final)
    # The TD errors are 1 + 12 / 2 - 1 = 6, and 2 + 24 / 2 - 12 = 2.
    np.testing.assert_allclose(batch.advantages, [6 + 2 / 4, 2])
    losses, _ = agent.main_loss(batch)
    np.testing.assert_allclose(losses["policy"], [-6.5, -2])
    np.testing.assert_allclose(losses["value"], [6.5**2, 2**2])
    assert agent.main_optimizer.loss_weights == {"value": 0.5, "policy": 1}
    agent.rescale_values(2)
    assert agent.recompute_outputs(steps)["value"].tolist() == [2, 24]


@contextmanager
def played(preset, steps):
    """The learners, after so many steps of two games in which nothing learns."""
    builder = Builder(validate(preset), Console(quiet=True))
    with closing(builder.pool(2, SeedStream())) as pool, pytest.MonkeyPatch.context() as patch:
        patch.setattr(Agent, "compile_training", lambda self: None)
        agent = build_game_agent(builder, pool, ResumeState(builder.preset, None, builder.console))
        for _ in range(steps):
            pool.send(pool.idle(), agent.act(pool.idle(), pool.observations(pool.idle())))
            agent.observe(pool.receive())
        yield agent.learners


def test_a_critic_sees_the_games_state_or_else_all_observations():
    with played(small_preset(Signal, coach.ClippedPPO, **CENTRAL), 2) as learners:
        speaker, listener = (each.memory.fragments.closed[0] for each in learners.values())
    cue = speaker.steps[SEEN][0].argmax()
    assert listener.steps[CENTRAL_STATE].tolist() == [[cue, 0], [cue, 1]]
    assert listener.final[CENTRAL_STATE].tolist() == [[cue, 2]]

    arguments = {"blues": 0, "death": 0, "birth": 1, "length": 3}
    preset = small_preset(GeneratedParallel, coach.ClippedPPO, env__arguments=arguments, **CENTRAL)
    with played(preset, 3) as learners:
        first, second = (each.steps for each in learners["red"].memory.fragments.closed[:2])
    seen = [*first[SEEN][-1], *second[SEEN][-1], 1, 1]
    assert first[CENTRAL_STATE][-1].tolist() == [*seen, 1, 0]
    assert second[CENTRAL_STATE][-1].tolist() == [*seen, 0, 1]


@settings(max_examples=12, deadline=None, derandomize=True)
@given(
    reds=st.integers(2, 3),
    blues=st.sampled_from([1, 0, None]),
    death=st.sampled_from([0.3, 0, 0.7]),
    birth=st.sampled_from([0.5, 0, 1]),
)
def test_a_teams_replay_has_every_action_and_reward_of_its_agents(reds, blues, death, birth):
    ledger = Ledger()
    arguments = {"reds": reds, "blues": blues, "death": death, "birth": birth, "ledger": ledger}
    preset = small_preset(GeneratedParallel, coach.VDN, env__arguments=arguments)
    preset.agent.num_transitions_in_experience_replay = 1000
    preset.policies = {"blue": {"script": "random"}} if blues else {}
    with played(preset, 30) as learners:
        (memory,) = (each.memory for each in learners.values())
    ids = np.arange(memory.storage.ring.end)
    batch = memory.read(memory.storage, ids[memory.storage.ring.read("offered", ids)]).steps
    acted, present = batch[ACTS] > 0, batch[NEXT + PRESENT] > 0
    lives, ages = batch[SEEN][acted].T
    assert sorted(zip(lives, ages, strict=True)) == [
        (life, age) for life in np.unique(lives) for age in range(ledger.actions[life])
    ]
    assert batch.rewards.sum() == sum(ledger.paid[life] for life in np.unique(lives))
    has_died = [
        ledger.terminated.get(life, False) and age == ledger.actions[life]
        for life, age in batch[NEXT + SEEN][acted]
    ]
    assert (~present[acted]).tolist() == has_died
    assert not batch[NEXT + SEEN][present & ~acted][:, 1].any()  # those have only now joined
    assert ((batch.discounts > 0) == present.any(axis=1)).all()


@pytest.mark.parametrize(
    ("terminates", "first_targets"),
    [(False, [3 + 4 * (2 + 53) / 4, 2 + 4 * (2 + 53) / 2]), (True, [3.5 + 12 / 8, 3.5 + 16 / 8])],
)
def test_n_step_returns_bootstrap_from_an_agent_that_is_truncated_alone(terminates, first_targets):
    """The team earns 2 a step, γ is 1/2, and the target values an observation x at 4x.

    The first agent sees the time until it is truncated at 5. The second sees 53, and leaves at 2.
    """
    agent = with_known_values(linear_agent(coach.VDN, agent__n_step=3, agent__discount=0.5))
    memory = agent.memory

    def seats_at(time, count):
        seen = {SEEN: np.float32([[time], [53]]), MASK: np.ones((2, 2), bool)}
        seen |= {CENTRAL_STATE: np.zeros((2, 1), np.float32), "action": np.zeros((2, 1))}
        return np.arange(count), {key: values[:count] for key, values in seen.items()}

    for time in range(5):
        count = 2 if time < 2 else 1
        memory.begin(*seats_at(time, count))
        acts = np.array([time < 4, time < 1])[:count]
        terminated = np.array([False, terminates and time == 1])[:count]
        memory.complete_teams(*seats_at(time + 1, count), acts, terminated, np.array([2.0]))
    batch = memory.read(memory.storage, np.arange(5)).steps
    targets = [*first_targets, 3.5 + 20 / 8, 3 + 20 / 4, 2 + 20 / 2]
    np.testing.assert_allclose(agent.team_targets(tensors(Transitions, batch.items())), targets)


def test_a_teams_sequences_give_the_recurrent_states_that_its_agents_had():
    """Nothing has learned, so they must equal the stored ones, also after deaths and joins."""
    arguments = {"reds": 3, "blues": 0, "birth": 0.8, "length": 12}
    preset = small_preset(GeneratedParallel, coach.VDN, env__arguments=arguments, **LSTM)
    preset.agent.burn_in_steps = 2
    with played(preset, 40) as learners:
        agent = learners["red"]
    sample = agent.memory.sample(4, np.random.default_rng(0))
    batch, stored = sample.steps, agent.memory.storage.inputs(sample.ids)[STATE]
    acted = batch[ACTS] > 0
    assert (acted & ~np.roll(acted, 1, axis=0))[~batch[FIRST]].any()
    fresh, stored = (each.reshape(*acted.shape, -1)[acted] for each in (batch[STATE], stored))
    np.testing.assert_allclose(fresh, stored, atol=1e-5)


TEAM = {
    "num_heatup_steps": 20,
    "agent__num_consecutive_playing_steps": 8,
    "agent__num_transitions_in_experience_replay": 1000,
    "agent__num_steps_between_copying_online_weights_to_target": 16,
    "agent__n_step": 2,
    "agent__prioritized_replay": True,
    "agent__noisy_layers": True,
}


@pytest.mark.parametrize(
    ("level", "agent", "fields"),
    [
        (GeneratedTurns, coach.ClippedPPO, CENTRAL | {"agent__normalize_values": True}),
        (GeneratedParallel, coach.QMIX, TEAM),
    ],
    ids=["MAPPO", "QMIX"],
)
def test_a_recurrent_team_resumes_exactly_and_plays_without_the_state(level, agent, fields, cli):
    preset = small_preset(level, agent, batch_size=8, eager=True, **LSTM, **fields)
    preset.env.arguments = {"reds": 3, "blues": 1, "death": 0.1, "length": 20}
    preset.env.envs_per_worker = preset.env.observation_stack_size = 2
    preset.env.normalize_observation = True
    preset.policies = {"blue": {"script": "random"}}
    whole = coach.train(preset, steps=76, experiment_path="whole")
    coach.train(preset, steps=46, experiment_path="parts")
    result = cli("--resume", "parts", "--steps", 76, "--json")
    assert result.returncode == 0, result.stderr
    resumed = json.loads(result.stdout)
    assert whole.summary["updates"] > 5
    assert resumed["policies"] == whole.summary["policies"]

    policy = coach.load_policy(whole, agent="red_1")
    assert policy.act(np.float32([1, 0]), action_mask=[0, 1, 0]) == 2
    with pytest.raises(coach.InputError, match="no critic"):
        policy.value(np.float32([1, 0]))


@pytest.mark.parametrize(
    ("level", "agent", "fields", "message"),
    [
        ("CartPole-v1", coach.QMIX, {}, "needs a game of several agents.*use DQN"),
        ("CartPole-v1", coach.ClippedPPO, CENTRAL, "central_critic needs a game"),
        (Signal, coach.PPG, CENTRAL, "takes the place of one"),
        (Nim, coach.VDN, {}, "turn-based"),
        (Signal, coach.QMIX, {}, "spaces must be equal.*'speaker', 'listener'"),
        (Signal, coach.VDN, {"policies": {"speaker": {"script": "random"}}}, "has one agent"),
        (Signal, coach.VDN, {"agent__rnd_weight": 1}, "a team has one reward"),
    ],
)
def test_what_is_no_team_is_refused(level, agent, fields, message, in_tmp):
    with pytest.raises(coach.InputError, match=message):
        coach.train(small_preset(level, agent, **fields), steps=10)
