"""Imitating an autopilot while the learner plays."""

from coach.parameters import DAgger, ExplorationParameters, GymVectorObservation, Preset


class CartPole_DAgger(Preset):
    """DAgger on CartPole. The autopilot never acts: it only labels what the learner gets into."""

    agent: DAgger

    def __init__(self) -> None:
        Preset.__init__(self, DAgger, GymVectorObservation, ExplorationParameters)
        self.env.level = "coach.environments.piloted:PilotedCartPole"
        self.env.arguments = {"max_episode_steps": 500}
        self.agent.embedder_layers = [64]
        self.agent.middleware_layers = [64]
        self.agent.initial_autopilot_share = 0.0
        self.batch_size = 64
        self.learning_rate = 0.002
        self.num_heatup_steps = 0
        self.num_env_steps = 6000
        self.evaluate_every_x_steps = 1000

        self.test = True
        self.test_min_return_threshold = 475
        self.test_max_env_steps = 6000
