"""The network of DDPG, TD3 and SAC: an actor, and critics that are also given the action."""

import math

from coach.backend import Tensors, tf
from coach.env_spec import STATE, EnvironmentSpec, Input
from coach.errors import InputError
from coach.networks.base import BaseNetwork, inputs_by_head, shared_inputs
from coach.networks.embedders import Embedders, make_embedder
from coach.networks.layers import MLP
from coach.networks.middleware import Middleware
from coach.networks.modules import EmbeddedOnce, PolicyNetwork, QNetwork, Tower
from coach.parameters import AgentParameters, InputTypes, OutputTypes, Preset


class ActorCriticNetwork(BaseNetwork):
    """Holds the `actor` and the `critics`, which are saved together and share a recurrent state.

    Called as a whole, it gives the actor's output as `'policy'`. If its inputs have an `'action'`,
    it adds each critic's `'value'` of that, [B, C]. `training` then applies to the critics only.

    Args:
        stochastic: make SAC's Gaussian actor, and its `log_temperature`.
    """

    output_names = ("value",)

    def __init__(
        self, preset: Preset, env_spec: EnvironmentSpec, seed: int, *, stochastic: bool
    ) -> None:
        super().__init__(preset, env_spec, seed, extra_inputs={"action": InputTypes.Action})
        agent, make, size = preset.agent, self.make, env_spec.action_size
        if agent.output_types != [OutputTypes.V]:
            raise InputError("This agent's critics each have one head: set output_types to [V].")
        count = agent.num_critics

        # In each list the critics' come first and the actor's last. Checkpoints have this order.
        self.embedders = [
            Embedders(inputs, agent, make) for inputs in _inputs_of_embedders(agent, env_spec)
        ]
        self.middlewares = [Middleware(agent, make) for _ in range(count + 1)]
        self.state_size = sum(middleware.state_size for middleware in self.middlewares)
        action = Input((size,), "float32")
        self.action_embedders = [make_embedder("action", action, agent, make) for _ in range(count)]
        # Behind an LSTM, the action joins only in the head, which gets a layer to mix it in.
        critic_layers = [agent.lstm_units] if self.state_size else []
        critic_layers += agent.head_layers
        self.heads = [MLP(critic_layers, 1, agent.value_output_gain, make) for _ in range(count)]
        outputs = 2 * size if stochastic else size
        self.heads.append(MLP(agent.head_layers, outputs, agent.policy_output_gain, make))

        self.critics = QNetwork([self._tower(index) for index in range(count)])
        squashes_mean = not stochastic and agent.squash_policy_mean
        self.actor = PolicyNetwork(
            self._tower(count), stochastic=stochastic, squashes_mean=squashes_mean
        )
        if stochastic:
            self.log_temperature = self.add_weight((), "zeros", trainable=agent.learn_temperature)
            self.log_temperature.assign(math.log(agent.initial_entropy_temperature))
        self.build_weights(env_spec, action=tf.zeros((1, size)))

    def _tower(self, index: int) -> Tower:
        is_actor = index == len(self.action_embedders)
        shares_embedders = len(self.embedders) == 1
        return Tower(
            self.reader,
            self.embedders[0 if shares_embedders else index],
            self.middlewares[index],
            self.heads[index],
            action_embedder=None if is_actor else self.action_embedders[index],
            state_offset=index * self.middlewares[index].state_size,
            borrows_embedders=is_actor and shares_embedders,
        )

    def call(self, inputs: Tensors, training: bool = False) -> Tensors:
        observations = EmbeddedOnce(inputs)
        outputs = {}
        if "action" in inputs:
            outputs["value"] = self.critics(observations, inputs["action"], training=training)
        outputs["policy"] = self.actor(observations)
        if self.state_size:
            towers = [*self.critics.towers, *self.actor.towers]
            states = [tower.unroll(observations, training=False)[1] for tower in towers]
            outputs[STATE] = tf.concat(states, axis=-1)
        return outputs


def _inputs_of_embedders(
    agent: AgentParameters, env_spec: EnvironmentSpec
) -> list[dict[str, Input]]:
    """The inputs of the shared embedders; or of each critic's, and then of the actor's."""
    inputs = env_spec.inputs
    by_head = inputs_by_head(agent, ("policy", "value"), inputs)
    if agent.share_embedders:
        return [shared_inputs(by_head, inputs, "Turn off agent.share_embedders.")]
    return [by_head.get("value", inputs)] * agent.num_critics + [by_head.get("policy", inputs)]
