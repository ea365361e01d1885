"""Deep deterministic policy gradient (Lillicrap et al., 2016, arXiv:1509.02971)."""

import numpy as np

from coach.agents.on_policy.actor_critic import ActorCriticAgent
from coach.agents.parts.action_transforms import ActionTransform, ClipTransform
from coach.agents.parts.checks import require_bounded_continuous_actions
from coach.backend import Tensor, Tensors, tf
from coach.env_spec import NOISE, Array, Arrays, EnvironmentSpec
from coach.learning.compiled_step import Metrics
from coach.learning.target_network import TargetNetwork
from coach.losses.policy import out_of_bounds_loss
from coach.losses.value import critic_losses
from coach.memories import Memory, MemoryContext, ReplayBuffer, Transitions
from coach.memories.batches import NEXT
from coach.memories.sequences import ReplaySample
from coach.networks import NetworkOutputs
from coach.networks.actor_critic import ActorCriticNetwork
from coach.networks.modules import EmbeddedOnce
from coach.networks.noise import noise_input
from coach.parameters import DDPG, Preset


class DDPGAgent(ActorCriticAgent):
    """A critic learns the value of the actor's actions, and the actor climbs that value.

    It is an actor-critic that learns from a replay. So its batches are `Transitions`, and its
    parent's `targets` and `surrogate`, which work on rollouts, are not called.
    """

    params: DDPG
    network: ActorCriticNetwork
    heads = ("value",)
    explores_by: tuple[str, ...] = DDPG._explores_by
    action_transform: ActionTransform = ClipTransform()
    has_target = True
    target: TargetNetwork[ActorCriticNetwork]
    """The target of the whole `network`. Both have an `actor` and `critics`. CrossQ has none."""

    def __init__(self, preset: Preset, env_spec: EnvironmentSpec, envs: int, seed: int) -> None:
        self.check_actions(env_spec)
        super().__init__(preset, env_spec, envs, seed)
        if self.has_target:
            self.target = self.make_target(self.network)
        self.critic_optimizer = self.main_optimizer
        """Another name for the main optimizer, to which the critics are left."""
        self.actor_optimizer = self.make_optimizer(
            "actor", self.network.actor, learning_rate=self.params.actor_learning_rate
        )
        """Trains `network.actor`."""

    def check_actions(self, env_spec: EnvironmentSpec) -> None:
        """Refuse an action space that it cannot learn in."""
        require_bounded_continuous_actions(type(self).__name__, env_spec)

    def make_network(self, seed: int) -> ActorCriticNetwork:
        return ActorCriticNetwork(self.preset, self.env_spec, seed, stochastic=False)

    def make_memory(self, context: MemoryContext) -> Memory:
        return ReplayBuffer(context)

    def prepare(self, experience: ReplaySample) -> tuple[Transitions, Metrics]:  # type: ignore[override]
        """Add the seeds of the critics' dropout, if they have any."""
        batch = experience.steps
        if rate := vars(self.params)["critic_dropout"]:  # only the network counts as reading it
            for key in (NOISE, NEXT + NOISE):
                noise = noise_input(len(batch.actions), self.random, strength=0, discard=rate)
                batch = batch | {key: noise}
        return batch, {}

    def train_step(self, batch: Transitions) -> Tensors:
        """Algorithm 1: update the critic, then the actor, then the target networks."""
        critic_metrics = self.critic_optimizer.minimize(self.main_loss, batch)
        actor_metrics = self.actor_optimizer.minimize(self.actor_loss, batch)
        self.target.update()
        return critic_metrics | actor_metrics

    def loss(self, batch: Transitions, outputs: NetworkOutputs) -> Tensors:  # type: ignore[override]
        """Each critic's regression on the target r + γ × `next_values`."""
        targets = batch.rewards + batch.discounts * self.next_values(batch)
        huber = self.params.replace_mse_with_huber_loss
        losses, errors = critic_losses(outputs.value, targets, huber)
        return {"value": batch.weights * losses, "td_error": errors, "mean_q": outputs.value[:, 0]}

    def next_values(self, batch: Transitions) -> Tensor:
        """[B] the target critic's value of the target actor's next action."""
        target = self.target.network
        next_observations = EmbeddedOnce(batch.next_observations)
        next_actions = tf.clip_by_value(target.actor(next_observations), -1, 1)
        return target.critics.first(next_observations, next_actions)

    def actor_loss(self, batch: Transitions) -> Tensor:
        """[B] minus the first critic's value of the actor's action (equation 6)."""
        observations = EmbeddedOnce(batch.observations)
        actions = self.network.actor(observations, training=True)
        loss = -self.network.critics.first(observations, tf.clip_by_value(actions, -1, 1))
        if not self.params.squash_policy_mean:
            excess = out_of_bounds_loss(actions, self.env_spec.is_bounded)
            loss += self.params.action_bounds_penalty * excess
        return loss

    def estimate_values(self, decisions: Arrays) -> Array | None:
        """Acting does not call the critics, so this does."""
        inputs = {key: tf.constant(array) for key, array in decisions.items()}
        with self.placement.scope():
            return np.asarray(self.network.critics.minimum(inputs, inputs["action"]))
