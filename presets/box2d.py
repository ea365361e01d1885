"""Box2D's tasks, which need the `box2d` extra."""

import math

from coach.parameters import (
    TRPO,
    CategoricalExploration,
    ClippedPPO,
    EntropyExploration,
    GymVectorObservation,
    OutputTypes,
    Preset,
)


class LunarLander_ClippedPPO(Preset):
    """Land between the flags. A return of 200 counts as solved."""

    _proof = "benchmarked"

    def __init__(self) -> None:
        Preset.__init__(self, ClippedPPO, GymVectorObservation, CategoricalExploration)
        self.env.level = "LunarLander-v3"
        self.env.envs_per_worker = 8
        self.env.normalize_observation = True
        self.agent.embedder_layers = [64]
        self.agent.middleware_layers = [64]
        self.agent.step_until_collecting_full_episodes = False
        self.agent.num_consecutive_playing_steps = 1024
        self.agent.optimization_epochs = 10
        self.agent.discount = 0.997
        self.agent.gae_lambda = 0.97
        self.agent.standardize_rewards = True
        self.agent.l2_regularization = 0
        self.batch_size = 256
        self.learning_rate = 0.002
        self.final_learning_rate = 0
        self.clip_gradients = 0.5
        self.num_env_steps = 500_000


class LunarLanderContinuous_TRPO(Preset):
    """Land between the flags by TRPO, with engines that have a throttle. 200 counts as solved.

    The bonus for landing comes only once the lander is at rest. Fresh noise at each step keeps
    firing the side engines, so the agent would seldom earn it. gSDE keeps its noise for 32 steps.
    """

    agent: TRPO

    def __init__(self) -> None:
        Preset.__init__(self, TRPO, GymVectorObservation, EntropyExploration)
        self.env.level = "LunarLanderContinuous-v3"
        self.env.envs_per_worker = 8
        self.env.normalize_observation = True
        self.agent.embedder_layers = []
        self.agent.middleware_layers = [64, 64]
        self.agent.state_dependent_noise = True
        self.agent.initial_noise_log_std = -1.0
        self.exploration.noise_resampling_steps = 32
        self.agent.target_kl_divergence = 0.02
        self.agent.discount = 0.997
        self.agent.standardize_rewards = True
        self.batch_size = 256
        self.learning_rate = 0.002
        self.num_env_steps = 200_000

        self.test = True
        self.test_tier = "long"
        self.test_min_return_threshold = 200
        self.test_max_env_steps = 200_000


class BipedalWalker_PPOPG(Preset):
    """DI-engine's PPO without a critic, by whole episodes (`bipedalwalker_ppopg_config.py`).

    With no baseline it learns late, and its evaluations swing between walking and falling.

    Where it departs: the means and log stds are one orthogonal layer, not two, and evaluations
    play fresh episodes, not the same five, with the mean of the clipped action. The original's
    `stop_value` of 500 cannot be reached, and is left out, as are its seeds, 1 to 3. Its 8
    environments are for one worker: with `-n 2`, add `-cp env.envs_per_worker=4`.
    """

    _proof = "published recipe"

    def __init__(self) -> None:
        Preset.__init__(self, ClippedPPO, GymVectorObservation, EntropyExploration)
        self.env.level = "BipedalWalker-v3"
        self.env.envs_per_worker = 8
        self.env.reward_clipping_min = -10  # a fall costs 10, not 100

        self.agent.output_types = [OutputTypes.Pi]
        self.agent.loss_weights = [1.0]
        self.agent.stop_gradients_from_head = [False]
        self.agent.embedder_layers = [64]
        self.agent.middleware_layers = []
        self.agent.head_layers = [64, 64]
        self.agent.hidden_gain = 0.01
        self.agent.policy_std_is_exponential = True
        self.agent.policy_std_bounds = (math.exp(-20), math.exp(2))

        self.agent.episodes_per_rollout = 16
        self.agent.policy_gradient_rescaler = "FUTURE_RETURN"
        self.agent.standardize_advantages = False
        self.agent.beta_entropy = 0.0001
        self.agent.l2_regularization = 0
        self.agent.adam_epsilon = 1e-8
        self.learning_rate = 0.0003
        self.clip_gradients = 0.5
        self.evaluate_every_x_training_iterations = 1000
        self.num_env_steps = 5_000_000
