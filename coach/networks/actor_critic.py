"""The network of DDPG, TD3 and SAC: an actor, and critics that are also given the action."""

import math
from typing import Any

from coach.backend import Tensor, Tensors, tf
from coach.env_spec import FIRST, STATE, EnvironmentSpec, Input
from coach.errors import InputError
from coach.losses.policy import squashed_log_prob
from coach.networks.embedders import Embedders, make_embedder
from coach.networks.layers import Dense
from coach.networks.middleware import Middleware
from coach.networks.network import BaseNetwork
from coach.parameters import InputTypes, OutputTypes, Preset

DRAW = "draw"
"""The key of [B, D] noise, with which the actor picks an action for its critics to value."""
LOG_STD_BOUNDS = (-20.0, 2.0)


class ActorCriticNetwork(BaseNetwork):
    """Gives `'policy'`: the actor's action, or if `stochastic` its mean and std before a tanh.

    Given an `'action'`, it adds each critic's `'value'` of it, [B, C]. Given a `DRAW`, it adds the
    actor's `'own_action'`, the critics' `'own_value'` of that, and perhaps its `'log_prob'`.
    """

    output_names = ("value",)

    def __init__(
        self, preset: Preset, env_spec: EnvironmentSpec, seed: int, *, stochastic: bool
    ) -> None:
        super().__init__(preset, env_spec, seed, extra_inputs={"action": InputTypes.Action})
        agent, make, size = preset.agent, self.make, len(env_spec.is_bounded)
        if agent.output_types != [OutputTypes.V]:
            raise InputError("This agent's critics each have one head: set output_types to [V].")
        critics, self._shares = range(agent.num_critics), agent.share_embedders
        towers = len(critics) + 1  # the actor's is the last
        self.embedders = [
            Embedders(env_spec.inputs, agent, make) for _ in range(1 if self._shares else towers)
        ]
        self.middlewares = [Middleware(agent, make) for _ in range(towers)]
        self.state_size = sum(each.state_size for each in self.middlewares)
        action = Input((size,), "float32")
        self.action_embedders = [make_embedder("action", action, agent, make) for _ in critics]
        # An LSTM's state may not depend on which action is being valued, so that joins after it.
        joining = [agent.lstm_units] if self.state_size else []
        self.heads = [
            Dense([*joining, *agent.head_layers], 1, agent.value_output_gain, make) for _ in critics
        ]
        self.heads += [Dense(agent.head_layers, size << stochastic, agent.policy_output_gain, make)]
        self._stochastic = stochastic
        self._squashes = not stochastic and agent.squash_policy_mean
        if stochastic:
            self.log_temperature = self.add_weight((), "zeros", trainable=agent.learn_temperature)
            self.log_temperature.assign(math.log(agent.initial_entropy_temperature))
        self.make_weights(env_spec, action=tf.zeros((1, size)))

    @property
    def actor_weights(self) -> list[Any]:
        layers = [*self.embedders[1:][-1:], self.middlewares[-1], self.heads[-1]]
        weights = [weight for layer in layers for weight in layer.trainable_weights]
        learns_temperature = self._stochastic and self.log_temperature.trainable
        return [*weights, self.log_temperature] if learns_temperature else weights

    def call(self, inputs: Tensors) -> Tensors:
        parts, towers = self.scaled(inputs), len(self.middlewares)
        features = [embed(parts) for embed in self.embedders] * (towers if self._shares else 1)
        outputs = {}
        if self.state_size:
            states = tf.split(inputs[STATE], towers, axis=-1)
            for index, middleware in enumerate(self.middlewares):
                features[index], states[index] = middleware(
                    features[index], states=states[index], first=inputs.get(FIRST)
                )
            outputs[STATE] = tf.concat(states, axis=-1)
        outputs |= self._act(self.heads[-1](self._middle(-1, features[-1])), inputs.get(DRAW))
        if "action" in inputs:
            outputs["value"] = self._values(features, inputs["action"])
        if DRAW in inputs:
            outputs["own_value"] = self._values(features, outputs["own_action"])
        return outputs

    def _middle(self, tower: int, x: Tensor) -> Tensor:
        return x if self.state_size else self.middlewares[tower](x, states=None, first=None)[0]

    def _act(self, x: Tensor, draw: Tensor | None) -> Tensors:
        if not self._stochastic:
            mean = tf.tanh(x) if self._squashes else x
            own = {} if draw is None else {"own_action": tf.clip_by_value(mean + draw, -1, 1)}
            return {"policy": mean} | own
        mean, log_std = tf.split(x, 2, axis=-1)
        log_std = tf.clip_by_value(log_std, *LOG_STD_BOUNDS)
        outputs = {"policy": tf.concat([mean, tf.exp(log_std)], axis=-1)}
        if draw is not None:
            sample = mean + tf.exp(log_std) * draw
            outputs["own_action"] = tf.tanh(sample)
            outputs["log_prob"] = squashed_log_prob(sample, draw, log_std)
        return outputs

    def _values(self, features: list[Tensor], actions: Tensor) -> Tensor:
        values = []
        for index, embed in enumerate(self.action_embedders):
            x = tf.concat([features[index], tf.cast(embed(actions), features[index].dtype)], -1)
            values.append(self.heads[index](self._middle(index, x)))
        return tf.concat(values, axis=-1)
