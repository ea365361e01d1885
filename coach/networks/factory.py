"""Making further networks for an agent, with the layers that its preset describes."""

import functools
from collections.abc import Callable, Sequence
from typing import TypeVar

from coach.backend import tf
from coach.env_spec import EnvironmentSpec, Input
from coach.errors import InputError
from coach.networks.base import (
    choose_precision,
    make_layer_factory,
    select_inputs,
    without_keras_details,
)
from coach.networks.embedders import Embedders, make_embedder
from coach.networks.layers import MLP, LayerFactory
from coach.networks.middleware import Middleware, Role
from coach.networks.modules import Module, PolicyNetwork, QNetwork, Tower, ValueNetwork
from coach.networks.scaling import InputReader
from coach.parameters import Preset

AnyModule = TypeVar("AnyModule", bound=Module)


class NetworkFactory:
    """An agent's `networks`. What it makes has the preset's embedders, middleware and head layers.

    These networks have no LSTM, since they do not run while the agent acts: they see one
    observation, with its stack of frames. In each method, `inputs` names the parts of the
    observation to read, and `None` is all.
    """

    def __init__(self, preset: Preset, env_spec: EnvironmentSpec, seed: int) -> None:
        self._preset = preset
        self._env_spec = env_spec
        self._seed = seed

    def value(self, *, inputs: Sequence[str] | None = None, outputs: int = 1) -> ValueNetwork:
        """A network that gives `outputs` numbers for each observation."""

        def make() -> ValueNetwork:
            gain = self._preset.agent.value_output_gain
            network = ValueNetwork([self._tower(self._reader(inputs), "critic", outputs, gain)])
            network(self._blank_observation())
            return network

        return _copyable(make)

    def q(self, *, inputs: Sequence[str] | None = None, critics: int = 1) -> QNetwork:
        """So many critics of an observation and an action."""

        def make() -> QNetwork:
            reader, gain = self._reader(inputs), self._preset.agent.value_output_gain
            network = QNetwork(
                [self._tower(reader, "critic", 1, gain, takes_action=True) for _ in range(critics)]
            )
            network(self._blank_observation(), tf.zeros((1, self._env_spec.action_size)))
            return network

        return _copyable(make)

    def policy(
        self, *, inputs: Sequence[str] | None = None, stochastic: bool = True
    ) -> PolicyNetwork:
        """An actor for continuous actions: a Gaussian through a tanh, or the tanh of a mean."""
        if self._env_spec.discrete_sizes:
            raise InputError(
                "networks.policy() is for continuous actions, and this environment has discrete "
                "ones. For their logits, use networks.value(outputs=...)."
            )

        def make() -> PolicyNetwork:
            size = self._env_spec.action_size
            outputs = 2 * size if stochastic else size
            tower = self._tower(
                self._reader(inputs), "actor", outputs, self._preset.agent.policy_output_gain
            )
            network = PolicyNetwork(tower, stochastic=stochastic, squashes_mean=True)
            network(self._blank_observation())
            return network

        return _copyable(make)

    @functools.cached_property
    def _make(self) -> LayerFactory:
        precision = choose_precision(self._preset, self._env_spec)
        return make_layer_factory(self._preset, precision, self._seed)

    def _reader(self, names: Sequence[str] | None) -> InputReader:
        chosen = None if names is None else list(names)
        inputs = select_inputs(self._env_spec.inputs, chosen, "A network's `inputs`")
        return InputReader(inputs, self._preset, self._make.dtype)

    def _tower(
        self,
        reader: InputReader,
        role: Role,
        outputs: int,
        gain: float,
        *,
        takes_action: bool = False,
    ) -> Tower:
        agent, make = self._preset.agent, self._make
        inputs = {name: self._env_spec.inputs[name] for name in reader.scalers}
        action = Input((self._env_spec.action_size,), "float32")
        return Tower(
            reader,
            Embedders(inputs, agent, make),
            Middleware(agent, make, role, may_recur=False),
            MLP(agent.head_layers, outputs, gain, make),
            make_embedder("action", action, agent, make) if takes_action else None,
        )

    def _blank_observation(self) -> dict[str, object]:
        blank = self._env_spec.blank_observations(1)
        return {key: tf.constant(array) for key, array in blank.items()}


def _copyable(make: Callable[[], AnyModule]) -> AnyModule:
    """The network that `make` returns, able to make another for a target network."""
    try:
        network = make()
    except InputError as error:
        raise without_keras_details(error) from None
    network.make_copy = make
    return network
