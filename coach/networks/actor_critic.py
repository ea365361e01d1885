"""The network of DDPG, TD3 and SAC: an actor, and critics that are also given the action."""

import math
from typing import Any

from coach.backend import Tensors, tf
from coach.env_spec import STATE, EnvironmentSpec, Input
from coach.errors import InputError
from coach.networks.base import BaseNetwork, inputs_by_head, shared_inputs
from coach.networks.embedders import Embedders, make_embedder
from coach.networks.layers import MLP
from coach.networks.middleware import Middleware
from coach.networks.modules import EmbeddedOnce, PolicyNetwork, QNetwork, Tower, ValueNetwork
from coach.networks.state_dependent import StateDependentMLP, StateDependentPolicyNetwork
from coach.parameters import AgentParameters, InputTypes, OutputTypes, Preset


class ActorCriticNetwork(BaseNetwork):
    """Holds the `actor` and the `critics`, which are saved together and share a recurrent state.

    Called as a whole, it gives the actor's output as `'policy'`. If its inputs have an `'action'`,
    it adds each critic's `'value'` of that, [B, C]. `training` then applies to the critics only.

    Args:
        stochastic: make SAC's Gaussian actor, and its `log_temperature`.
        has_state_value: make IQL's V(s) as `state_value`. Its [B] output joins the critics'.
    """

    output_names = ("value",)

    def __init__(
        self,
        preset: Preset,
        env_spec: EnvironmentSpec,
        seed: int,
        *,
        stochastic: bool,
        has_state_value: bool = False,
    ) -> None:
        super().__init__(preset, env_spec, seed, extra_inputs={"action": InputTypes.Action})
        agent, make = preset.agent, self.make
        if agent.output_types != [OutputTypes.V]:
            raise InputError("This agent's critics each have one head: set output_types to [V].")
        count = agent.num_critics
        self._stochastic = stochastic
        self._has_state_value = has_state_value

        # In each list the critics' come first and the actor's last. Checkpoints have this order.
        self.embedders = [
            Embedders(inputs, agent, make) for inputs in _inputs_of_embedders(agent, env_spec)
        ]
        self.middlewares = [Middleware(agent, make, "critic", may_drop=True) for _ in range(count)]
        self.middlewares.append(Middleware(agent, make, "actor"))
        self.state_size = sum(middleware.state_size for middleware in self.middlewares)
        self.action_embedders = self._make_action_embedders(agent, env_spec)
        self.heads = [self._make_critic_head(agent, env_spec) for _ in range(count)]
        self.heads.append(self._make_actor_head(agent, env_spec))

        self.critics = self._make_critics([self._tower(index) for index in range(count)], env_spec)
        self.actor = self._make_actor(self._tower(count), agent, env_spec)
        if stochastic:
            self.log_temperature = self.add_weight((), "zeros", trainable=agent.learn_temperature)
            self.log_temperature.assign(math.log(agent.initial_entropy_temperature))
        if has_state_value:
            self.state_value = self._make_state_value(agent, env_spec)
        self.build_weights(env_spec, action=tf.zeros((1, env_spec.action_size)))

    # What the networks for quantiles, for discrete actions and of IQL change

    def _make_action_embedders(
        self, agent: AgentParameters, env_spec: EnvironmentSpec
    ) -> list[Any]:
        action = Input((env_spec.action_size,), "float32")
        return [make_embedder("action", action, agent, self.make) for _ in range(agent.num_critics)]

    def _critic_outputs(self, agent: AgentParameters, env_spec: EnvironmentSpec) -> int:
        return 1

    def _make_critics(self, towers: list[Tower], env_spec: EnvironmentSpec) -> QNetwork:
        return QNetwork(towers)

    def _make_actor_head(self, agent: AgentParameters, env_spec: EnvironmentSpec) -> MLP:
        size = env_spec.action_size
        if self._stochastic and agent.state_dependent_noise:
            self.has_state_dependent_noise = True
            return StateDependentMLP(size, agent, self.make)
        outputs = 2 * size if self._stochastic else size
        return MLP(agent.head_layers, outputs, agent.policy_output_gain, self.make)

    def _make_actor(
        self, tower: Tower, agent: AgentParameters, env_spec: EnvironmentSpec
    ) -> PolicyNetwork:
        if self.has_state_dependent_noise:
            return StateDependentPolicyNetwork(tower, env_spec.action_size)
        squashes_mean = not self._stochastic and agent.squash_policy_mean
        return PolicyNetwork(tower, stochastic=self._stochastic, squashes_mean=squashes_mean)

    # What they share

    def _make_critic_head(self, agent: AgentParameters, env_spec: EnvironmentSpec) -> MLP:
        # Behind an LSTM, the action joins only in the head, which gets a layer to mix it in.
        layers = [agent.lstm_units] if self.state_size and self.action_embedders else []
        outputs = self._critic_outputs(agent, env_spec)
        return MLP(layers + agent.head_layers, outputs, agent.value_output_gain, self.make)

    def _make_state_value(self, agent: AgentParameters, env_spec: EnvironmentSpec) -> ValueNetwork:
        """It has a critic's layers. It shares embedders if the critics do, and the first's LSTM."""
        critic = self.critics.towers[0]
        embedders, middleware = critic.embedders, critic.middleware
        own_layers = []
        if not self.state_size:
            if not agent.share_embedders:
                inputs = {name: env_spec.inputs[name] for name in embedders.input_names}
                embedders = Embedders(inputs, agent, self.make)
                own_layers.append(embedders)
            middleware = Middleware(agent, self.make, "critic")
            own_layers.append(middleware)
        head = MLP(agent.head_layers, 1, agent.value_output_gain, self.make)
        self.further_layers = [*own_layers, head]  # so that Keras finds their weights
        return ValueNetwork([Tower(self.reader, embedders, middleware, head)])

    def _tower(self, index: int) -> Tower:
        is_actor = index == len(self.middlewares) - 1
        takes_action = index < len(self.action_embedders)
        shares_embedders = len(self.embedders) == 1
        return Tower(
            self.reader,
            self.embedders[0 if shares_embedders else index],
            self.middlewares[index],
            self.heads[index],
            action_embedder=self.action_embedders[index] if takes_action else None,
            state_offset=index * self.middlewares[index].state_size,
            borrows_embedders=is_actor and shares_embedders,
        )

    def call(self, inputs: Tensors, training: bool = False) -> Tensors:
        observations = EmbeddedOnce(inputs)
        outputs: Tensors = {}
        if "action" in inputs:
            outputs |= self.critics.outputs(observations, inputs["action"], training)
        outputs |= self.actor.outputs(observations)
        if self.state_size:
            towers = [*self.critics.towers, *self.actor.towers]
            states = [tower.unroll(observations, training=False)[1] for tower in towers]
            outputs[STATE] = tf.concat(states, axis=-1)
        if self._has_state_value and "action" in inputs:
            outputs["state_value"] = self.state_value(inputs, training=training)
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
