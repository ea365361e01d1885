"""MuJoCo's continuous control tasks, which need the `mujoco` extra."""

from coach.parameters import ActorCritic, EntropyExploration, GymVectorObservation, Preset


class InvertedPendulum_A3C(Preset):
    """Balance a pole by pushing its cart with any force. An episode earns at most 1,000."""

    def __init__(self) -> None:
        Preset.__init__(self, ActorCritic, GymVectorObservation, EntropyExploration)
        self.env.level = "InvertedPendulum-v5"
        self.env.envs_per_worker = 8
        self.agent.embedder_layers = [64]
        self.agent.middleware_layers = [64]
        self.agent.hidden_layers_activation_function = "tanh"
        self.agent.use_separate_networks_per_head = True
        self.agent.policy_gradient_rescaler = "GAE"
        self.agent.gae_lambda = 0.95
        self.agent.initial_policy_std = 0.25
        self.agent.num_steps_between_gradient_updates = 32
        self.agent.apply_gradients_every_x_episodes = 2
        self.learning_rate = 0.001
        self.clip_gradients = 0.5

        self.test = True
        self.test_tier = "long"
        self.test_min_return_threshold = 950
        self.test_max_env_steps = 150_000
        self.test_num_workers = 2
