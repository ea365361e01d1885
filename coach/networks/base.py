"""What every agent's main network has: scaled inputs, a precision, and weights to save."""

from typing import Any

import numpy as np

from coach.backend import Tensor, Tensors, default_device, has_bfloat16, tf
from coach.compat import keeps_released_names
from coach.env_spec import STATE, Array, EnvironmentSpec, Input, InputKind
from coach.errors import InputError, did_you_mean
from coach.networks.embedders import Embedders
from coach.networks.input_kinds import kind_of
from coach.networks.layers import Composite, LayerFactory
from coach.networks.outputs import NetworkOutputs
from coach.networks.scaling import InputReader
from coach.parameters import AgentParameters, Carla, InputTypes, Preset

DRIVING_CAMERAS = ((128, 180), (64, 90))
"""The sizes of the images in the shipped driving presets."""


@keeps_released_names
class BaseNetwork(Composite):
    """The network that an agent acts with. It maps a dict of inputs to `NetworkOutputs`.

    A subclass makes its layers in `__init__`, ends that with `build_weights`, and defines `call`.

    Args:
        extra_inputs: those that `agent.input_types` may name beside the observation's parts.
    """

    output_names: tuple[str, ...]
    """The name of each of `agent.output_types`, which is also the name of its loss."""
    state_size: int
    """The width of the recurrent state, or 0."""
    inference: Any
    """The `Inference` that acts with this network. The agent sets it."""
    has_state_dependent_noise = False
    """Whether its outputs include `NOISE_SCALES`, for gSDE."""

    def __init__(
        self,
        preset: Preset,
        env_spec: EnvironmentSpec,
        seed: int,
        extra_inputs: dict[str, InputTypes],
    ) -> None:
        super().__init__(dtype="float32", autocast=False)
        _check_inputs(env_spec, preset.agent, extra_inputs)
        self._device = default_device()
        self.precision = choose_precision(preset, env_spec)
        self.make = make_layer_factory(preset, self.precision, seed)
        self.reader = InputReader(env_spec.inputs, preset, self.make.dtype)
        self.scalers = list(self.reader.scalers.values())  # so that Keras finds their weights
        self.tables: list[Any] = []
        """Variables that grow, and that acting needs beside the weights."""
        self.own_loss_weights: dict[str, float] = {}
        """The weight of each loss that it computes itself, and gives among its outputs."""

    def __call__(self, inputs: Tensors, **options: Any) -> NetworkOutputs:
        """Run the network on a batch or its observations. It learns only with `training=True`."""
        return NetworkOutputs(super().__call__(dict(inputs), **options))

    def build_weights(self, env_spec: EnvironmentSpec, **other_inputs: Tensor) -> None:
        """Create the weights, with a forward pass on zeros."""
        blank = env_spec.blank_observations(1) | {STATE: np.zeros((1, self.state_size), np.float32)}
        try:
            self(tf.nest.map_structure(tf.constant, blank) | other_inputs)
        except InputError as error:
            raise without_keras_details(error) from None

    @property
    def saved_variables(self) -> list[Any]:
        """What a checkpoint holds of the network, in the order in which it does."""
        return [*self.weights, *self.tables]

    def get_weights(self) -> list[Array]:
        with tf.device(self._device):  # or they would pass through any GPU
            return [np.asarray(variable.numpy()) for variable in self.saved_variables]

    def set_weights(self, weights: list[Array]) -> None:
        with tf.device(self._device):
            for variable, value in zip(self.saved_variables, weights, strict=True):
                variable.assign(value)

    def coverage_warnings(self, env_spec: EnvironmentSpec, agent: AgentParameters) -> list[str]:
        """A warning for each input of which some cells cannot reach the network's outputs."""
        embedders = [layer for layer in self._flatten_layers() if isinstance(layer, Embedders)]
        with tf.device(self._device):
            return [
                warning
                for each in embedders
                for warning in each.coverage_warnings(env_spec.inputs, agent)
            ]

    def count_trainable(self) -> int:
        return sum(int(np.prod(weight.shape)) for weight in self.trainable_weights)


def without_keras_details(error: InputError) -> InputError:
    """The error as a layer raised it, before Keras wrapped it in a listing of arguments."""
    message = str(error).partition("\x1b[1m")[2].partition("\x1b")[0]
    return InputError(message or str(error))


def choose_precision(preset: Preset, env_spec: EnvironmentSpec) -> str:
    """`'bfloat16'` or `'float32'`. Only hardware that has bfloat16 gets it."""
    kinds = [kind_of(part, preset.agent) for part in env_spec.inputs.values()]
    if preset.precision == "auto":
        wants_bfloat16 = InputKind.PICTURE in kinds
    else:
        wants_bfloat16 = preset.precision == "bfloat16"
    return "bfloat16" if wants_bfloat16 and has_bfloat16() else "float32"


def make_layer_factory(preset: Preset, precision: str, seed: int) -> LayerFactory:
    """A factory whose hidden layers compute in this precision, with float32 weights."""
    dtype = "mixed_bfloat16" if precision == "bfloat16" else "float32"
    make = LayerFactory(preset.agent, dtype, seed)
    if isinstance(preset.env, Carla):
        make.published_image_sizes = DRIVING_CAMERAS
    return make


def select_inputs(inputs: dict[str, Input], names: list[str] | None, who: str) -> dict[str, Input]:
    """The named inputs, or all for `None`. `who` named them, and is blamed for an unknown one."""
    if names is None:
        return inputs
    if not names:
        raise InputError(f"{who} is empty. Name one or more of {', '.join(map(repr, inputs))}.")
    for name in names:
        _require_input(name, inputs, who)
    return {name: part for name, part in inputs.items() if name in names}


def inputs_by_head(
    agent: AgentParameters, heads: tuple[str, ...], inputs: dict[str, Input]
) -> dict[str, dict[str, Input]]:
    """The inputs that `agent.network_inputs` gives to each head that it names."""
    chosen = {}
    for head, names in agent.network_inputs.items():
        if head not in heads:
            raise InputError(
                f"agent.network_inputs names {head!r}, but the heads are "
                f"{', '.join(map(repr, heads))}.{did_you_mean(head, heads)}"
            )
        chosen[head] = select_inputs(inputs, names, f"agent.network_inputs[{head!r}]")
    return chosen


def shared_inputs(
    by_head: dict[str, dict[str, Input]], inputs: dict[str, Input], fix: str
) -> dict[str, Input]:
    """The inputs of layers that all heads share. `fix` says how to stop sharing them."""
    first, *others = by_head.values() or [inputs]
    if any(other != first for other in others):
        raise InputError(
            f"agent.network_inputs gives different inputs to heads that share their layers. {fix}"
        )
    return first


def _require_input(name: str, inputs: dict[str, Input], who: str) -> None:
    if name not in inputs:
        raise InputError(
            f"{who} names {name!r}, but the environment's inputs are "
            f"{', '.join(map(repr, inputs))}.{did_you_mean(name, inputs)}"
        )


def _check_inputs(
    env_spec: EnvironmentSpec, agent: AgentParameters, extra: dict[str, InputTypes]
) -> None:
    usual = extra | {"observation": InputTypes.Observation}
    for name, kind in agent.input_types.items():
        is_action_embedder = name == "action" and name in extra
        if usual.get(name) != kind and not is_action_embedder:
            _require_input(name, env_spec.inputs, "agent.input_types")
    convolves = any(not isinstance(spec, int) for spec in agent.embedder_layers or [])
    if convolves and all(len(part.shape) != 3 for part in env_spec.inputs.values()):
        raise InputError(
            "agent.embedder_layers has convolutions, but the environment gives no image. "
            "Keep only dense layers, which are plain ints."
        )
