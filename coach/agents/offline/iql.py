"""Implicit Q-learning (Kostrikov et al., 2021, arXiv:2110.06169)."""

from coach.agents.off_policy.ddpg import DDPGAgent
from coach.agents.parts.action_transforms import IdentityTransform
from coach.agents.parts.wiring import make_unbounded_exploration
from coach.backend import Tensor, Tensors
from coach.env_spec import EnvironmentSpec
from coach.errors import InputError
from coach.exploration import Exploration
from coach.losses.offline import advantage_weights, expectile_loss
from coach.memories import Memory, MemoryContext, Transitions
from coach.memories.mixed_replay import offline_replay
from coach.networks import NetworkOutputs
from coach.networks.discrete_actor_critic import DiscreteActorCriticNetwork
from coach.networks.iql import IQLNetwork
from coach.parameters import IQL


class IQLAgent(DDPGAgent):
    """Learns the value of the dataset's best actions, and never asks for that of any other.

    1. V(s) learns an upper expectile of Q(s, a) over the logged actions.
    2. The critics learn r + γ V(s′).
    3. The actor clones the logged actions, each weighted by exp(β (Q − V)).

    Actions are all continuous, or all discrete. A masked one has a probability of 0.
    """

    params: IQL
    network: IQLNetwork | DiscreteActorCriticNetwork
    explores_by = IQL._explores_by

    def check_actions(self, env_spec: EnvironmentSpec) -> None:
        if not env_spec.is_bounded:
            self.action_transform = IdentityTransform()
        elif env_spec.discrete_sizes or not all(env_spec.is_bounded):
            raise InputError(
                f"{type(self).__name__} needs actions that are all discrete, or all continuous "
                "with both bounds. Change the action space, or use BC."
            )

    def make_network(self, seed: int) -> IQLNetwork | DiscreteActorCriticNetwork:
        cls = IQLNetwork if self.env_spec.is_bounded else DiscreteActorCriticNetwork
        # `stochastic` would add SAC's temperature.
        return cls(self.preset, self.env_spec, seed, stochastic=False, has_state_value=True)

    def make_memory(self, context: MemoryContext) -> Memory:
        return offline_replay(context)

    def train_step(self, batch: Transitions) -> Tensors:
        """Algorithm 1: update V and the critics, then the actor, then the target critics."""
        batch = self.with_target_q(batch)
        critic_metrics = self.critic_optimizer.minimize(self.main_loss, batch)
        actor_metrics = self.actor_optimizer.minimize(self.actor_loss, batch)
        self.target.update()
        return critic_metrics | actor_metrics

    def with_target_q(self, batch: Transitions) -> Transitions:
        """Add `'target_q'`: [B] the lowest target critic's value of each logged action."""
        critics = self.target.network.critics
        return batch | {"target_q": critics.minimum(batch.observations, batch.actions)}

    def loss(self, batch: Transitions, outputs: NetworkOutputs) -> Tensors:  # type: ignore[override]
        """The critics' regression (equation 6), plus the expectile loss of V (equation 5)."""
        terms = super().loss(batch, outputs)
        values = outputs["state_value"]
        value_loss = expectile_loss(values, batch["target_q"], self.params.expectile)
        total = terms["value"] + batch.weights * value_loss
        return terms | {"value": total, "expectile_error": value_loss, "mean_v": values}

    def next_values(self, batch: Transitions) -> Tensor:
        """[B] V(s′), which needs no next action."""
        return self.network.state_value(batch.next_observations)

    def actor_loss(self, batch: Transitions) -> tuple[Tensor, Tensors]:
        """Equation 7: −exp(β (Q − V)) log π(a | s)."""
        advantages = batch["target_q"] - self.network.state_value(batch.observations)
        weights = advantage_weights(
            advantages, self.params.advantage_sharpness, self.params.max_advantage_weight
        )
        log_probs = self.network.actor.log_prob(batch.observations, batch.actions, training=True)
        return -weights * log_probs, {"advantage_weight": weights, "log_prob": log_probs}

    def make_exploration(self, envs: int, *, training: bool) -> Exploration:
        """The mean was fitted to actions within the bounds, so it needs no correction for them."""
        if self.preset.exploration.policy == "AdditiveNoise" and not self.env_spec.is_bounded:
            raise InputError(
                "exploration.policy is 'AdditiveNoise', but the actions are discrete. Use "
                "CategoricalExploration."
            )
        return make_unbounded_exploration(self, envs, training=training)
