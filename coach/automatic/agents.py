"""The settings of each family of agents.

Those of PPO follow Andrychowicz et al., 2020 (arXiv:2006.05990): separate tanh networks,
normalised inputs and rewards, and a falling learning rate. Their initial std of 0.5 is not taken:
on Hopper it earned about half as much as 1 with a small entropy bonus.
"""

from coach import parameters
from coach.automatic.fields import choose
from coach.automatic.inputs import observation_kind
from coach.automatic.probe import EnvironmentFacts
from coach.env_spec import InputKind
from coach.parameters import Preset
from coach.parameters.exploration import BY_VALUES

_VECTOR = InputKind.VECTOR
_GRID = InputKind.GRID
_PICTURE = InputKind.PICTURE

ROLLOUT_STEPS = {_VECTOR: 512, _GRID: 512, _PICTURE: 1024}
PPO_EPOCHS = {_VECTOR: 10, _GRID: 8, _PICTURE: 4}
FEWEST_STEPS_OF_EACH_ENV = 16
MOST_AGENTS_IN_A_ROLLOUT = 8
"""Where a game's agents act at once, a rollout has room for so many, and so spans as many steps."""
ON_POLICY_BUDGET = {_VECTOR: 500_000, _GRID: 1_000_000, _PICTURE: 2_000_000}
REPLAY_BUDGET = {_VECTOR: 100_000, _GRID: 500_000, _PICTURE: 1_000_000}


def choose_agent_settings(preset: Preset, facts: EnvironmentFacts, envs: int) -> None:
    """Choose how the agent collects and learns, for `envs` environments over all workers."""
    agent = preset.agent
    kind = observation_kind(facts)
    if isinstance(agent, parameters.BC):
        choose(preset, learning_rate=0.001, batch_size=64, num_env_steps=10_000)
        return
    if isinstance(agent, parameters.IQL | parameters.TD3BC | parameters.CQL):
        choose(preset, num_env_steps=100_000)  # their published settings stay
        return
    if not isinstance(agent, parameters.DFP | parameters.NEC):  # these keep rewards as they are
        choose(agent, standardize_rewards=True)
    choose(preset, num_env_steps=(REPLAY_BUDGET if agent._has_replay else ON_POLICY_BUDGET)[kind])

    if isinstance(agent, parameters.PPO):
        _policy_gradient(preset, facts)
        _ppo(preset, facts, envs)
    elif isinstance(agent, parameters.TRPO):
        choose(preset, learning_rate=0.001 if kind is _VECTOR else 0.00025)
    elif isinstance(agent, parameters.ActorCritic):
        _policy_gradient(preset, facts)
        _actor_critic(preset)
    elif isinstance(agent, parameters.PolicyGradient):
        choose(agent, apply_gradients_every_x_episodes=4)
        choose(preset, learning_rate=0.003 if kind is _VECTOR else 0.0005, clip_gradients=0.5)
    elif isinstance(agent, parameters.DDPG | parameters.NAF):
        _continuous_control(preset, kind)
    elif agent._explores_by == BY_VALUES:
        _q_learning(preset, kind)


def _policy_gradient(preset: Preset, facts: EnvironmentFacts) -> None:
    """What PPO and the actor-critics share."""
    agent = preset.agent
    kind = observation_kind(facts)
    learning_rate = 0.00025 if kind is _PICTURE else 0.001
    if kind is _GRID and isinstance(agent, parameters.PPO):
        learning_rate = 0.002
    choose(preset, learning_rate=learning_rate, final_learning_rate=0)
    choose(preset, clip_gradients=0.5)
    choose(agent, policy_gradient_rescaler="GAE", gae_lambda=0.95)
    choose(agent, beta_entropy=0.01 if facts.spec.discrete_sizes else 0.003)
    if not isinstance(agent, parameters.PPG):  # it needs shared layers
        choose(agent, use_separate_networks_per_head=kind is _VECTOR)


def _ppo(preset: Preset, facts: EnvironmentFacts, envs: int) -> None:
    agent = preset.agent
    kind = observation_kind(facts)
    rollout = envs * max(ROLLOUT_STEPS[kind] // envs, FEWEST_STEPS_OF_EACH_ENV)
    rollout *= min(facts.agents_at_once, MOST_AGENTS_IN_A_ROLLOUT)
    choose(
        agent,
        step_until_collecting_full_episodes=False,
        num_consecutive_playing_steps=rollout,
        l2_regularization=0,
    )
    choose(preset, batch_size=rollout // 4)
    if isinstance(agent, parameters.PPG):
        choose(agent, optimization_epochs=2, rollouts_per_auxiliary_phase=8)
    else:
        choose(agent, optimization_epochs=PPO_EPOCHS[kind])


def _actor_critic(preset: Preset) -> None:
    if isinstance(preset.agent, parameters.A2C):
        choose(preset.agent, num_steps_between_gradient_updates=16)
    else:
        choose(
            preset.agent, num_steps_between_gradient_updates=32, apply_gradients_every_x_episodes=2
        )


def _continuous_control(preset: Preset, kind: InputKind) -> None:
    """DDPG, TD3, SAC and NAF, with one update for every two steps."""
    agent = preset.agent
    choose(preset, learning_rate=0.001 if kind is _VECTOR else 0.0003, batch_size=256)
    choose(
        agent,
        num_transitions_in_experience_replay=100_000 if kind is _PICTURE else 1_000_000,
        num_consecutive_playing_steps=16,
        num_consecutive_training_steps=8,
    )
    if not isinstance(agent, parameters.CrossQ):  # it has no target network
        choose(agent, rate_for_copying_weights_to_target=0.01)
    if isinstance(agent, parameters.SAC):
        choose(agent, initial_entropy_temperature=0.01)  # standardised rewards are small
    elif isinstance(agent, parameters.NAF):
        choose(agent, optimizer_type="Adam", hidden_layers_activation_function="relu")
        choose(preset, clip_gradients=1)


def _q_learning(preset: Preset, kind: InputKind) -> None:
    """DQN, its variants, and the other agents that value each action."""
    agent = preset.agent
    is_vector = kind is _VECTOR
    choose(preset, learning_rate=0.001 if is_vector else 0.00025, clip_gradients=10)
    if vars(agent)["noisy_layers"]:
        choose(preset.exploration, policy="Greedy")
    else:
        decay_steps = 10_000 if is_vector else 100_000
        choose(preset.exploration, initial_epsilon=1.0, epsilon_decay_steps=decay_steps)
    if isinstance(agent, parameters.BootstrappedDQN):
        choose(preset.exploration, bootstrapped_data_sharing_probability=0.5)
    if isinstance(agent, parameters.PQN):
        choose(preset, final_learning_rate=0)
    elif not isinstance(agent, parameters.DFP | parameters.NEC):  # these have no target network
        period = 256 if is_vector else 1000
        choose(agent, num_steps_between_copying_online_weights_to_target=period)
    if isinstance(agent, parameters.DQN):
        choose(agent, n_step=3)
    if isinstance(agent, parameters.IQN):  # its head runs once for each level
        choose(agent, atoms=8, quantile_head_units=128 if is_vector else 256)
    if agent._has_replay:
        choose(preset, batch_size=64, num_heatup_steps=1000 if is_vector else 5000)
        choose(
            agent,
            num_transitions_in_experience_replay=100_000,
            num_consecutive_playing_steps=32,
            num_consecutive_training_steps=8,
        )
