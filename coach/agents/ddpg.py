"""Deep deterministic policy gradient (Lillicrap et al., 2016, arXiv:1509.02971), and TD3."""

import numpy as np

from coach.agents.actor_critic import ActorCriticAgent
from coach.agents.continuous import ContinuousControl
from coach.agents.replay_schedule import ReplaySchedule
from coach.backend import Tensor, Tensors, tf
from coach.env_spec import Array, Arrays
from coach.losses.policy import out_of_bounds_loss
from coach.losses.value import regression_loss
from coach.memories.batches import NEXT, following
from coach.memories.replay import Replay
from coach.networks.actor_critic import DRAW, ActorCriticNetwork
from coach.networks.learner import Follower, Learner


class DDPGAgent(ContinuousControl, ActorCriticAgent):
    """Critics learn the value of the actor's actions, and after them the actor climbs that."""

    heads = ("value",)
    network: ActorCriticNetwork
    schedule: ReplaySchedule  # type: ignore[assignment]

    def make_network(self, seed: int) -> ActorCriticNetwork:
        return ActorCriticNetwork(self.preset, self.env_spec, seed, stochastic=False)

    def make_learner(self) -> Learner:
        agent, rate = self.preset.agent, self.preset.learning_rate
        factor = (agent.actor_learning_rate or rate) / rate
        weights = self.network.actor_weights
        actor = Follower("actor", weights, self.actor_loss, agent.policy_delay, factor)
        return Learner(self.network, self.preset, actor, self.schedule.minibatch_size)

    def extras(self, replay: Replay, ids: Array) -> Arrays:
        agent, noise = (
            self.preset.agent,
            np.zeros((len(ids), self.env_spec.action_size), np.float32),
        )
        if not agent.target_policy_noise:
            return {DRAW: noise, NEXT + DRAW: noise}
        smoothing = agent.target_policy_noise * self.random.standard_normal(noise.shape, np.float32)
        limit = agent.target_policy_noise_clip
        return {DRAW: noise, NEXT + DRAW: smoothing.clip(-limit, limit)}

    def next_value(self, inputs: Tensors) -> Tensor:
        """[B] the lowest of the target critics' values of the target actor's action."""
        return tf.reduce_min(self.target(inputs)["own_value"], axis=-1)

    def loss(self, batch: Tensors, outputs: Tensors) -> Tensors:
        targets = batch["reward"] + batch["discount"] * self.next_value(following(batch))
        values, targets = outputs["value"], targets[:, tf.newaxis]
        losses = regression_loss(values, targets, self.preset.agent.replace_mse_with_huber_loss)
        errors = tf.reduce_mean(tf.abs(targets - values), axis=-1)
        total = self.weighted(batch, tf.reduce_sum(losses, axis=-1), errors)
        return {"value": total, "mean_q": values[:, 0]}

    def actor_loss(self, batch: Tensors, outputs: Tensors) -> Tensors:
        agent, loss = self.preset.agent, -outputs["own_value"][:, 0]
        if not agent.squash_policy_mean:
            excess = out_of_bounds_loss(outputs["policy"], self.env_spec.is_bounded)
            loss += agent.action_bounds_penalty * excess
        return {"actor": loss}


class TD3Agent(DDPGAgent):
    """The same agent: the parameters of `TD3` give it two critics, noise on the target's action
    and a slower actor (Fujimoto et al., 2018, arXiv:1802.09477)."""
