"""ViZDoom scenarios. `-lvl` chooses another."""

from coach.parameters import ActorCritic, CategoricalExploration, ClippedPPO, Doom, Preset


class Doom_Basic_A3C(Preset):
    """Line up with a monster and shoot it. Each tic costs 1, a miss 5, and the kill earns 101."""

    def __init__(self) -> None:
        Preset.__init__(self, ActorCritic, Doom, CategoricalExploration)
        self.env.level = "basic"
        self.env.envs_per_worker = 4

        # One colour frame: in grey, the monster is as dark as the wall behind it.
        self.env.grayscale = False
        self.env.observation_stack_size = 1
        self.agent.center_pixels = False
        self.agent.input_rescaler = 100

        # Misses come long before the first kills, and can teach the agent never to shoot. So a
        # miss costs the learner 1, and small advantages stay small beside the entropy bonus.
        self.env.reward_scaling = 100
        self.env.reward_clipping_min = -0.05
        self.agent.standardize_rewards = False
        self.agent.standardize_advantages = False
        self.agent.beta_entropy = 0.02

        self.agent.embedder_layers = [(16, 8, 4), (32, 4, 2)]
        self.agent.middleware_layers = [128]
        self.agent.hidden_layers_activation_function = "relu"
        self.agent.discount = 0.95
        self.agent.policy_gradient_rescaler = "GAE"
        self.agent.gae_lambda = 0.9
        self.agent.num_steps_between_gradient_updates = 16
        self.agent.apply_gradients_every_x_episodes = 2
        self.learning_rate = 0.0005
        self.clip_gradients = 0.5
        self.evaluation_episodes = 20
        self.evaluation_envs = 2

        self.test = True
        self.test_tier = "long"
        self.test_min_return_threshold = 70
        self.test_max_env_steps = 200_000
        self.test_num_workers = 2


class Doom_ClippedPPO(Preset):
    """PPO on the basic scenario, or with -lvl any other."""

    def __init__(self) -> None:
        Preset.__init__(self, ClippedPPO, Doom, CategoricalExploration)
        self.env.envs_per_worker = 8
        self.env.grayscale = False
        self.agent.embedder_layers = [(16, 8, 4), (32, 4, 2)]
        self.agent.middleware_layers = [128]
        self.agent.use_separate_networks_per_head = False
        self.agent.hidden_layers_activation_function = "relu"
        self.agent.step_until_collecting_full_episodes = False
        self.agent.num_consecutive_playing_steps = 1024
        self.agent.optimization_epochs = 4
        self.agent.standardize_rewards = True
        self.agent.l2_regularization = 0
        self.batch_size = 128
        self.clip_gradients = 0.5
        self.evaluation_envs = 2
