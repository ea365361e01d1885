"""ViZDoom scenarios."""

from coach.parameters import ActorCritic, CategoricalExploration, Doom, Preset


class Doom_Basic_A3C(Preset):
    """Line up with a monster and shoot it. Each tic costs 1, a miss 5, and the kill earns 101."""

    def __init__(self) -> None:
        Preset.__init__(self, ActorCritic, Doom, CategoricalExploration)
        self.env.level = "basic"
        self.env.envs_per_worker = 4
        self.agent.embedder_layers = [(16, 8, 4), (32, 4, 2)]
        self.agent.middleware_layers = [128]
        self.agent.policy_gradient_rescaler = "GAE"
        self.agent.gae_lambda = 0.9
        self.agent.beta_entropy = 0.01
        self.agent.num_steps_between_gradient_updates = 16
        self.agent.apply_gradients_every_x_episodes = 4
        self.learning_rate = 0.0005
        self.clip_gradients = 0.5
        self.evaluation_episodes = 20
        self.evaluation_envs = 2
