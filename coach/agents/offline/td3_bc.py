"""TD3 with behavioural cloning (Fujimoto and Gu, 2021, arXiv:2106.06860)."""

from coach.agents.off_policy.td3 import TD3Agent
from coach.backend import Tensor, Tensors, tf
from coach.losses.offline import regularized_actor_loss
from coach.memories import Memory, MemoryContext, Transitions
from coach.memories.mixed_replay import offline_replay
from coach.networks.modules import EmbeddedOnce
from coach.parameters import TD3BC


class TD3BCAgent(TD3Agent):
    """TD3, whose actor is also pulled towards the dataset's actions. Its critics are TD3's."""

    params: TD3BC

    def make_memory(self, context: MemoryContext) -> Memory:
        return offline_replay(context)

    def actor_loss(self, batch: Transitions) -> tuple[Tensor, Tensors]:
        """Equation 5: −λ Q(s, π(s)) + (π(s) − a)²."""
        observations = EmbeddedOnce(batch.observations)
        actions = self.network.actor(observations, training=True)
        values = self.network.critics.first(observations, tf.clip_by_value(actions, -1, 1))
        loss, errors = regularized_actor_loss(
            values, actions, batch.actions, self.params.value_weight
        )
        return loss, {"cloning_error": errors}
