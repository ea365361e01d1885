"""Procgen's generated games, which need the `procgen` extra. `-lvl` chooses another game."""

from coach.parameters import ActorCritic, CategoricalExploration, Preset, Procgen


class Miner_A3C(Preset):
    """Dig for diamonds and reach the exit, in a new cave each time. The best mean return is 13."""

    def __init__(self) -> None:
        Preset.__init__(self, ActorCritic, Procgen, CategoricalExploration)
        self.env.level = "miner"
        self.env.envs_per_worker = 16
        self.agent.hidden_layers_activation_function = "relu"
        self.agent.policy_gradient_rescaler = "GAE"
        self.agent.gae_lambda = 0.95
        self.agent.beta_entropy = 0.01
        self.agent.num_steps_between_gradient_updates = 32
        self.agent.apply_gradients_every_x_episodes = 8
        self.learning_rate = 0.0005
        self.clip_gradients = 0.5
