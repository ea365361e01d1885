"""Atari 2600 games. `-lvl` chooses another game."""

from coach.parameters import ActorCritic, Atari, CategoricalExploration, Preset


class Pong_A3C(Preset):
    """Pong from pixels. A game's score runs from −21 to 21."""

    def __init__(self) -> None:
        Preset.__init__(self, ActorCritic, Atari, CategoricalExploration)
        self.env.level = "pong"
        self.env.envs_per_worker = 4
        self.rescaling_interpolation_type = "area"
        self.agent.hidden_layers_activation_function = "relu"
        self.agent.policy_gradient_rescaler = "GAE"
        self.agent.gae_lambda = 0.95
        self.agent.beta_entropy = 0.01
        self.agent.num_steps_between_gradient_updates = 32
        self.agent.apply_gradients_every_x_episodes = 4
        self.learning_rate = 0.00025
        self.clip_gradients = 0.5
