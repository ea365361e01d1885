"""Gymnasium's small control tasks, which learn in seconds."""

from coach.parameters import (
    ActorCritic,
    CategoricalExploration,
    GymVectorObservation,
    Preset,
)


class CartPole_A3C(Preset):
    """Balance a pole on a cart. An episode earns at most 500."""

    def __init__(self) -> None:
        Preset.__init__(self, ActorCritic, GymVectorObservation, CategoricalExploration)
        self.env.level = "CartPole-v1"
        self.env.envs_per_worker = 8
        self.agent.embedder_layers = [64]
        self.agent.middleware_layers = [64]
        self.agent.hidden_layers_activation_function = "tanh"
        self.agent.use_separate_networks_per_head = True
        self.agent.policy_gradient_rescaler = "GAE"
        self.agent.gae_lambda = 0.95
        self.agent.beta_entropy = 0.001
        self.agent.num_steps_between_gradient_updates = 32
        self.agent.apply_gradients_every_x_episodes = 1
        self.learning_rate = 0.001
        self.clip_gradients = 0.5

        self.test = True
        self.test_min_return_threshold = 400
        self.test_max_env_steps = 100_000
