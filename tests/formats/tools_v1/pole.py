from coach import A2C, CategoricalExploration, GymVectorObservation, Preset


class Pole(Preset):
    def __init__(self):
        Preset.__init__(self, A2C, GymVectorObservation, CategoricalExploration)
        self.env.level = "CartPole-v1"
        self.agent.embedder_layers, self.agent.middleware_layers = [4], []
        self.evaluation_episodes = 1
