"""Soft actor-critic (Haarnoja et al., 2018, arXiv:1812.05905)."""

import numpy as np

from coach.agents.off_policy.ddpg import DDPGAgent
from coach.agents.parts.action_transforms import ActionTransform, TanhTransform
from coach.agents.parts.wiring import make_unbounded_exploration
from coach.backend import Tensor, Tensors, tf
from coach.env_spec import EnvironmentSpec
from coach.exploration import Exploration
from coach.learning.compiled_step import Metrics
from coach.losses.value import critic_losses
from coach.memories import Transitions
from coach.memories.sequences import ReplaySample
from coach.networks import NetworkOutputs
from coach.networks.actor_critic import ActorCriticNetwork
from coach.networks.modules import EmbeddedOnce
from coach.parameters import SAC, Preset


class SACAgent(DDPGAgent):
    """The actor is a Gaussian through a tanh, and its entropy counts as reward.

    The temperature α, which weighs that entropy, moves so as to hold it at `target_entropy`. The
    target network, and the optimizers of the critics and the actor, are made as in DDPG.
    """

    params: SAC
    explores_by = SAC._explores_by
    action_transform: ActionTransform = TanhTransform()

    def __init__(self, preset: Preset, env_spec: EnvironmentSpec, envs: int, seed: int) -> None:
        super().__init__(preset, env_spec, envs, seed)
        if self.params.learn_temperature:
            rate = self.params.temperature_learning_rate or self.params.actor_learning_rate
            self.temperature_optimizer = self.make_optimizer(
                "temperature", self.network.log_temperature, learning_rate=rate
            )

    def make_network(self, seed: int) -> ActorCriticNetwork:
        return ActorCriticNetwork(self.preset, self.env_spec, seed, stochastic=True)

    def train_step(self, batch: Transitions) -> Tensors:
        """Algorithm 1: update the critics, the actor, the temperature, and the target critics."""
        critic_metrics = self.critic_optimizer.minimize(self.main_loss, batch)
        actor_metrics = self.learner.every(self.params.policy_delay, lambda: self.actor_step(batch))
        self.target.update()
        return critic_metrics | actor_metrics

    def actor_step(self, batch: Transitions) -> Tensors:
        """Update the actor, and then the temperature by the entropy that the actor had."""
        metrics = self.actor_optimizer.minimize(self.actor_loss, batch)
        if self.params.learn_temperature:
            batch = batch | {"entropy": metrics["actor/entropy"]}
            metrics |= self.temperature_optimizer.minimize(self.temperature_loss, batch)
        return metrics

    def loss(self, batch: Transitions, outputs: NetworkOutputs) -> Tensors:  # type: ignore[override]
        """Equation 5: each critic regresses on the reward plus the soft value of the next state."""
        targets = batch.rewards + batch.discounts * self.next_values(batch)
        huber = self.params.replace_mse_with_huber_loss
        losses, errors = critic_losses(outputs.value, targets, huber)
        return {"value": batch.weights * losses, "td_error": errors, "mean_q": outputs.value[:, 0]}

    def next_values(self, batch: Transitions) -> Tensor:
        """Equation 3: the current actor picks the next action, and the target critics value it."""
        observations = batch.next_observations
        actions, log_probs = self.network.actor.sample(observations, batch.next_action_noise)
        values = self.target.network.critics.minimum(observations, actions)
        return values - self.temperature * log_probs

    def actor_loss(self, batch: Transitions) -> tuple[Tensor, Tensors]:
        """Equation 9: α log π(a | s) − Q(s, a), for a fresh sample of the action."""
        observations = EmbeddedOnce(batch.observations)
        actor = self.network.actor
        actions, log_probs = actor.sample(observations, batch.action_noise, training=True)
        loss = self.temperature * log_probs - self.action_values(observations, actions)
        return loss, {"entropy": -log_probs, "temperature": self.temperature}

    def action_values(self, observations: Tensors, actions: Tensor) -> Tensor:
        """[B] the values that the actor climbs: those of the lowest critic."""
        return self.network.critics.minimum(observations, actions)

    def temperature_loss(self, batch: Transitions) -> Tensor:
        """Equation 18, in log α: it falls while the entropy is above its target."""
        excess = batch["entropy"] - self.entropy_target(batch)
        return self.network.log_temperature * tf.stop_gradient(excess)

    def entropy_target(self, batch: Transitions) -> Tensor:
        """The entropy to aim for: one number, or one for each row."""
        if self.params.target_entropy is None:
            return -self.env_spec.action_size
        return self.params.target_entropy

    @property
    def temperature(self) -> Tensor:
        """α, without a gradient."""
        if not self.params.learn_temperature:
            return tf.constant(float(self.params.initial_entropy_temperature))
        return tf.stop_gradient(tf.exp(self.network.log_temperature))

    def prepare(self, experience: ReplaySample) -> tuple[Transitions, Metrics]:  # type: ignore[override]
        """Add the noise with which the actor samples, now and in the next state."""
        batch, metrics = super().prepare(experience)
        noise = self.random.standard_normal((2, *batch.actions.shape), np.float32)
        return batch | {"action_noise": noise[0], "next/action_noise": noise[1]}, metrics

    def make_exploration(self, envs: int, *, training: bool) -> Exploration:
        """The exploration chooses before the tanh, where values have no bounds."""
        return make_unbounded_exploration(self, envs, training=training)
