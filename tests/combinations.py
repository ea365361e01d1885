"""One small task in every kind of space: the action must name a cue in the observation."""

import itertools
from typing import NamedTuple

import gymnasium
import numpy as np
from gymnasium import spaces

import coach
from coach import MiddlewareTypes
from coach.demonstrations import record
from tests.toys import small_preset

ON_POLICY = ["PolicyGradient", "ActorCritic", "A2C", "PPO", "ClippedPPO", "PPG", "TRPO"]
DQN_VARIANTS = ["DQN", "DDQN", "DuelingDQN", "BootstrappedDQN", "CategoricalDQN"]
DQN_VARIANTS += ["QuantileRegressionDQN", "Rainbow", "MMC", "PAL", "IQN"]
DISCRETE = [*DQN_VARIANTS, "NStepQ", "PQN", "NEC", "DFP"]
CONTINUOUS = ["DDPG", "TD3", "SAC", "TQC", "CrossQ", "NAF"]
OFFLINE = ["IQL", "TD3BC", "CQL"]
AGENTS = [*ON_POLICY, *DISCRETE, *CONTINUOUS, "BC", *OFFLINE]
FAMILIES = [ON_POLICY, DQN_VARIANTS, ["NStepQ", "PQN"], ["NEC"], ["DFP"], CONTINUOUS, ["BC"]]
FAMILIES += [OFFLINE]
"""The agents of a family meet spaces, masks and recurrence through the same code."""
OBSERVATIONS = {
    "vector": spaces.Box(-1, 1, (3,), np.float64),
    "image": spaces.Box(0, 255, (2, 5, 5), np.uint8),
    "discrete": spaces.Discrete(2, start=3),
    "nested": spaces.Dict(
        bits=spaces.MultiBinary(2),
        rest=spaces.Tuple([spaces.MultiDiscrete([2, 3]), spaces.Box(0, 1, (4, 4))]),
    ),
}
ACTIONS = {
    "discrete": spaces.Discrete(3, start=-1),
    "multi": spaces.Tuple([spaces.MultiDiscrete([3, 3]), spaces.MultiBinary(1)]),
    "box": spaces.Box(np.float32([2, -9]), np.float32([3, 9])),
    "mixed": spaces.Dict(gear=spaces.Discrete(3), wheel=spaces.Box(0, 5, ())),
}
PASS = 0.8
"""An agent that ignores the cue earns 0.5 a step at best."""


class Combination(NamedTuple):
    agent: str
    observation: str
    action: str
    lstm: bool
    mask: bool

    def __str__(self):
        return "-".join([*self[:3], *["lstm"] * self.lstm, *["mask"] * self.mask])


def extreme(space, high):
    """The lowest or the highest member of a space."""
    match space:
        case spaces.Dict():
            return {key: extreme(part, high) for key, part in space.items()}
        case spaces.Tuple():
            return tuple(extreme(part, high) for part in space)
        case spaces.Box():
            return space.high if high else space.low
        case spaces.MultiBinary():
            return np.full(space.shape, high, space.dtype)
    return space.start + high * (getattr(space, "nvec", getattr(space, "n", None)) - 1)


def numbers(value):
    if isinstance(value, dict | tuple):
        parts = value.values() if isinstance(value, dict) else value
        return np.concatenate([numbers(part) for part in parts])
    return np.ravel(value).astype(float)


class Cue(gymnasium.Env):
    """Two steps. Each shows an extreme observation, and pays for the same extreme as an action."""

    def __init__(self, observation, action, mask):
        self.observation_space, self.action_space = OBSERVATIONS[observation], ACTIONS[action]
        self.ends = [numbers(extreme(self.action_space, high)) for high in (0, 1)]
        self.flags = {"discrete": [1, 0, 1], "multi": [1, 0, 1] * 2 + [1, 1], "mixed": [1, 0, 1]}
        self.info = {"action_mask": np.int8(self.flags[action])} if mask else {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.show(), self.info

    def show(self):
        self.cue = int(self.np_random.integers(2))
        return extreme(self.observation_space, self.cue)

    def step(self, action):
        assert self.action_space.contains(action)
        places = (numbers(action) - self.ends[0]) / (self.ends[1] - self.ends[0])
        assert not (self.info and (places == 0.5).any()), "a masked option was chosen"
        reward = 1 - np.abs(places - self.cue).mean()
        self.time += 1
        return self.show(), reward, self.time == 2, False, self.info


def is_possible(combination):
    agent, _, action, _, mask = combination
    if agent in DISCRETE and action not in ("discrete", "multi"):
        return False
    if agent in ("SAC", "IQL", "CQL") and action in ("discrete", "multi"):
        return True
    return not mask if action == "box" else agent not in CONTINUOUS + OFFLINE


def all_combinations():
    every = itertools.product(AGENTS, OBSERVATIONS, ACTIONS, (False, True), (False, True))
    return list(filter(is_possible, map(Combination._make, every)))


def pairwise(families):
    """Few combinations, among which each agent occurs and every two choices meet.

    For those meetings, the agents of a family count as one.
    """
    leaders = {agent: family[0] for family in families for agent in family}

    def pairs(combination):
        choices = enumerate(combination._replace(agent=leaders[combination.agent]))
        return {combination.agent, *itertools.combinations(choices, 2)}

    candidates, chosen = {each: pairs(each) for each in all_combinations()}, []
    missing = set().union(*candidates.values())
    while missing:
        chosen.append(max(candidates, key=lambda each: len(candidates[each] & missing)))
        missing -= candidates[chosen[-1]]
    return chosen


def make_preset(combination):
    name, observation, action, lstm, mask = combination
    preset = small_preset(Cue, getattr(coach, name), env__envs_per_worker=32)
    agent = preset.agent
    preset.env.arguments = {"observation": observation, "action": action, "mask": mask}
    agent.embedder_layers = [(4, 3, 2), 16] if observation == "image" else [16]
    agent.middleware_type = MiddlewareTypes.LSTM if lstm else MiddlewareTypes.FC
    if lstm:
        agent.lstm_units = 16
    if name not in ("BC", "DFP"):
        agent.discount = 0.5
    preset.learning_rate = 0.03
    preset.stop_at_return, preset.evaluation_episodes = 2 * PASS, 16
    preset.evaluate_every_x_steps = 512 if name in ON_POLICY else 20 if name == "BC" else 256
    if name in OFFLINE:
        _from_logs(preset, name, lstm)
    elif name in ("PolicyGradient", "ActorCritic", "NStepQ"):
        agent.apply_gradients_every_x_episodes = 32
    elif name == "A2C":
        agent.num_steps_between_gradient_updates = 2
    elif name in (*ON_POLICY, "PQN"):
        agent.num_consecutive_playing_steps = preset.batch_size = 128
        agent.optimization_epochs = 3
        if name == "TRPO":
            agent.target_kl_divergence, agent.conjugate_gradient_steps = 0.05, 5
        elif name == "PQN":
            agent.middleware_layers, preset.learning_rate = [16], 0.01
    else:
        _from_replay(preset, name, lstm)
    if name in DISCRETE + CONTINUOUS and name not in ("NEC", "DFP", "PQN", "CrossQ"):
        agent.num_steps_between_copying_online_weights_to_target = 64
        agent.rate_for_copying_weights_to_target = 0.5
    return preset


def _from_replay(preset, name, lstm):
    agent = preset.agent
    preset.learning_rate = 0.01
    agent.hidden_layers_activation_function = "tanh"  # so few ReLUs can all die
    if lstm:
        agent.sequence_length = 2
    if name != "BC":
        preset.num_heatup_steps = 128
        agent.num_consecutive_playing_steps, agent.num_consecutive_training_steps = 64, 8
    if name in ("CategoricalDQN", "Rainbow"):
        agent.v_min, agent.v_max, agent.atoms = 0, 2, 5
    elif name == "QuantileRegressionDQN":
        agent.atoms = 5
    elif name == "IQN":
        agent.atoms, agent.quantile_cosines, agent.quantile_head_units = 5, 4, 16
    elif name == "DFP":
        agent.use_accumulated_reward_as_measurement, agent.goal_vector = True, [1.0]
        agent.num_predicted_steps_ahead, agent.future_measurements_weights = 1, [1.0]
    elif name in CONTINUOUS:
        agent.middleware_layers, agent.optimizer_type = [16], "Adam"
        if name in ("SAC", "TQC", "CrossQ"):
            agent.initial_entropy_temperature = 0.01
        if name == "TQC":
            agent.atoms, agent.dropped_quantiles = 5, 1
        if name == "CrossQ":
            agent.critic_layers, agent.policy_delay = None, 1
        if name != "NAF":
            agent.actor_learning_rate = preset.learning_rate / 3


def _from_logs(preset, name, lstm):
    agent = preset.agent
    preset.learning_rate, preset.batch_size, preset.evaluate_every_x_steps = 0.01, 32, 40
    agent.hidden_layers_activation_function, agent.middleware_layers = "tanh", [16]
    agent.num_consecutive_training_steps, agent.rate_for_copying_weights_to_target = 5, 0.2
    if lstm:
        agent.sequence_length = 2
    if name == "IQL":
        agent.advantage_sharpness = 10
    elif name == "TD3BC":
        agent.value_weight, agent.actor_learning_rate = 50, 0.003
    else:
        agent.conservative_weight = 0.05
        if preset.env.arguments["action"] == "box":
            agent.conservative_samples = 2
        agent.initial_entropy_temperature, agent.actor_learning_rate = 0.01, 0.003


def give_dataset(preset, folder, guessed_episodes=20):
    """Of a player that names the cue. For offline RL it guesses, so that cloning would fail."""
    env = Cue(**preset.env.arguments)
    high = numbers(extreme(env.observation_space, 1))

    guesses = isinstance(preset.agent, coach.IQL | coach.TD3BC | coach.CQL)
    random = np.random.default_rng(0)

    def play(observation):
        space = env.action_space
        if guesses and isinstance(space, spaces.Box):  # a critic must tell the dimensions apart
            return np.where(random.integers(2, size=space.shape), space.high, space.low)
        if guesses:
            return extreme(env.action_space, int(random.integers(2)))
        return extreme(env.action_space, int((numbers(observation) == high).all()))

    preset.agent.load_memory_from_file_path = str(folder / "dataset")
    episodes = guessed_episodes if guesses else 10
    record(preset, folder / "dataset", play, episodes=episodes, seed=0)


def reward_per_step(combination, folder):
    """Train, and evaluate."""
    preset = make_preset(combination)
    steps = 20_000 if combination.agent in ON_POLICY else 8000
    if combination.agent in ("BC", *OFFLINE):
        give_dataset(preset, folder)
        steps = 400
    run = coach.train(preset, steps=steps, experiment_path=folder / "run")
    return run.summary["evaluation_return"] / 2
