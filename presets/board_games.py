"""Board games of PettingZoo, learned by self-play. The policy acts alone, without a search."""

from coach.parameters import DDQN, EGreedyExploration, GymVectorObservation, Preset


class TicTacToe_SelfPlay(Preset):
    """Learn never to lose at tic-tac-toe, by Double DQN against its own earlier copies."""

    def __init__(self) -> None:
        Preset.__init__(self, DDQN, GymVectorObservation, EGreedyExploration)
        self.env.level = "classic/tictactoe-v3"
        self.env.envs_per_worker = 128
        self.self_play_copies = 4
        self.steps_between_copies = 10_000
        self.share_against_copies = 0.3
        self.agent.embedder_layers = []
        self.agent.middleware_layers = [128, 128]
        self.agent.discount = 0.9
        self.agent.num_transitions_in_experience_replay = 200_000
        self.agent.num_consecutive_playing_steps = 256
        self.agent.num_consecutive_training_steps = 8
        self.agent.num_steps_between_copying_online_weights_to_target = 4096
        # Both sides keep making mistakes, so that rare positions are learned too.
        self.exploration.initial_epsilon = 1
        self.exploration.final_epsilon = 0.3
        self.exploration.epsilon_decay_steps = 100_000
        self.batch_size = 256
        self.learning_rate = 0.001
        self.final_learning_rate = 0
        self.num_env_steps = 1_000_000
        self.evaluation_metric = "min:loss_rate.random"
        self.evaluation_episodes = 1024
        self.evaluation_envs = 128
        self.evaluate_every_x_steps = 100_000

        self.test = True
        self.test_tier = "long"
        self.test_min_return_threshold = 0
        self.test_max_env_steps = 1_000_000


class ConnectFour_SelfPlay(Preset):
    """Learn Connect Four, by dueling Double DQN against its own earlier copies."""

    def __init__(self) -> None:
        Preset.__init__(self, DDQN, GymVectorObservation, EGreedyExploration)
        self.env.level = "classic/connect_four-v3"
        self.env.envs_per_worker = 256
        self.self_play_copies = 4
        self.steps_between_copies = 250_000
        self.share_against_copies = 0.2
        self.agent.grid_layers = [(128, 4, 1), (32, 1, 1)]  # the first sees any four in a row
        self.agent.embedder_layers = []
        self.agent.middleware_layers = [256]
        self.agent.dueling = True
        self.agent.dueling_units = 64
        self.agent.discount = 0.9
        self.agent.num_transitions_in_experience_replay = 500_000
        self.agent.num_consecutive_playing_steps = 256
        self.agent.num_consecutive_training_steps = 4
        self.agent.num_steps_between_copying_online_weights_to_target = 8192
        # Random moves vary the boards. With many more, wins would be missed too often for blocking
        # to pay.
        self.exploration.initial_epsilon = 0.5
        self.exploration.final_epsilon = 0.15
        self.exploration.epsilon_decay_steps = 50_000
        self.batch_size = 256
        self.learning_rate = 0.0007
        self.final_learning_rate = 0
        self.num_env_steps = 8_000_000
        self.evaluation_metric = "win_rate.random"
        self.evaluation_episodes = 512
        self.evaluation_envs = 128
        self.evaluate_every_x_steps = 500_000

        self.test = True
        self.test_tier = "long"
        self.test_min_return_threshold = 0.97
        self.test_max_env_steps = 8_000_000
