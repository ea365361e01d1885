"""An agent with a third network and optimizer: `coach -p examples/sac_with_value_network.py`.

This is soft actor-critic as first published (Haarnoja et al., 2018, arXiv:1801.01290). Beside the
actor and the critics, a value network learns the soft value of each state. The critics bootstrap
from its target network, and have none of their own.
"""

from coach import SAC, EntropyExploration, GymVectorObservation, Preset
from coach.agents import SACAgent
from coach.losses import regression_loss


class SoftValueAgent(SACAgent):
    def __init__(self, preset, env_spec, envs, seed):
        super().__init__(preset, env_spec, envs, seed)
        self.value_network = self.networks.value()
        self.target_value_network = self.make_target(self.value_network)
        self.value_optimizer = self.make_optimizer("state_value", self.value_network)

    def train_step(self, batch):
        """The paper's algorithm 1: the value network, the critics, the actor, and the target."""
        metrics = self.value_optimizer.minimize(self.state_value_loss, batch)
        metrics |= self.critic_optimizer.minimize(self.main_loss, batch)
        metrics |= self.actor_step(batch)
        self.target_value_network.update()
        return metrics

    def state_value_loss(self, batch):
        """Equation 5: V(s) regresses on Q(s, a) − α log π(a | s), for a fresh action."""
        actions, log_probs = self.network.actor.sample(batch.observations, batch.action_noise)
        action_values = self.network.critics.minimum(batch.observations, actions)
        values = self.value_network(batch.observations, training=True)
        return regression_loss(values, action_values - self.temperature * log_probs)

    def next_values(self, batch):
        """Equation 8: the critics' target is the reward plus γ times this."""
        return self.target_value_network(batch.next_observations)


class SoftValue(SAC):
    type = SoftValueAgent


class Pendulum_SoftValue(Preset):
    def __init__(self):
        Preset.__init__(self, SoftValue, GymVectorObservation, EntropyExploration)
        self.env.level = "Pendulum-v1"
        self.env.envs_per_worker = 4
        self.agent.middleware_layers = [64, 64]
        self.agent.discount = 0.97
        self.agent.rate_for_copying_weights_to_target = 0.02
        self.batch_size = 128
        self.learning_rate = 0.003
        self.num_heatup_steps = 400
        self.num_env_steps = 6000
