"""The fields that shape the network: embedders (encoders), middleware (trunk) and heads."""

from collections.abc import Callable, Iterator
from typing import Annotated, Any, TypeAlias

from coach.parameters.base import FieldGroup
from coach.parameters.encoding import can_be_stored
from coach.parameters.enums import EmbedderComplexity, InputTypes, MiddlewareTypes, OutputTypes
from coach.parameters.kinds import Count, Layers, Natural, NonNegative, OneOf, Positive, Range

ActivationName: TypeAlias = Annotated[str, OneOf("relu", "tanh", "sigmoid", "elu", "selu", "none")]
InitializerName: TypeAlias = Annotated[str, OneOf("glorot", "orthogonal", "normalized", "uniform")]
NormalizationName: TypeAlias = Annotated[str, OneOf("layer", "batch", "renorm")]


class NetworkFields(FieldGroup):
    """An embedder (encoder) for each input, then the middleware (trunk), then the heads."""

    input_types: dict[str, InputTypes | type] = {"observation": InputTypes.Observation}
    """The network's inputs. Each part of the observation gets an embedder that suits its shape,
    unless you give a Keras layer class under its name. `InputTypes.Measurements` adds the
    simulator's measurements as an input."""
    embedder_complexity: EmbedderComplexity = EmbedderComplexity.Shallow
    """The size of the default embedders. `Shallow` is three convolutions for an image and a dense
    layer of 256 for a vector or a table. `Deep` is eight convolutions, or three dense layers of
    128. A small grid gets one or three small convolutions."""
    legacy_embedders: bool | None = None
    """Choose the default embedders as older runs did: unpadded convolutions for any grid of 36×36
    or more, and dense layers otherwise. `None` does so only with the weights of such a run."""
    embedder_layers: Layers | None = None
    """Layers that replace the default embedders. An int is a dense layer, `(filters, kernel,
    stride)` a convolution, and `[]` no layer. Vector inputs skip the convolutions."""
    grid_layers: Layers | None = None
    """Layers in place of `embedder_layers` for small grids alone, such as boards: integers or flags
    with sides of 5 to 35. A preset that has its convolutions here also fits a level without one."""
    residual_stages: list[Count] | None = None
    """Embed images with IMPALA's residual network, with this many channels in each stage."""
    pool_image_features: bool = False
    """End an image embedder with global max pooling, so that what is learned in one part of the
    image holds in all."""
    activate_embedder_output: bool = True
    """Apply the activation to an embedder's last layer. `False` leaves it linear."""
    frame_differences: bool = False
    """Add the differences between consecutive stacked frames as further channels."""
    input_rescaler: Positive = 255.0
    """Pixels are divided by this."""
    center_pixels: bool = False
    """Subtract mid-grey from pixels before dividing them."""
    use_accumulated_reward_as_measurement: bool = False
    """Append the episode's raw return so far to the measurements."""

    middleware_type: MiddlewareTypes | type = MiddlewareTypes.FC
    """The kind of middleware: `FC` for dense layers, `LSTM` for dense layers and then an LSTM, or
    a Keras layer class."""
    middleware_layers: list[Count] | None = None
    """The sizes of the middleware's dense layers. `None` is one layer of 512."""
    middleware_normalization: NormalizationName | None = None
    """Apply `'layer'` or `'batch'` normalisation to each of those layers, before its activation.
    `'renorm'` is batch renormalisation, of each layer's input and of the last one's output."""
    renormalization_warmup: Natural = 100_000
    """For so many updates, batch renormalisation is plain batch normalisation."""
    residual_middleware: bool = False
    """Add a skip connection around each of those layers but the first. This needs two or more
    layers of one size."""
    simba_blocks: bool = False
    """Make each of those layers, which must be of one size, a residual block of SimBa: layer
    normalisation, a layer of four times that size, and a linear one back."""
    actor_layers: list[Count] | None = None
    """The sizes of the dense layers that only the actor (the policy) has. They replace
    `middleware_layers`; or `head_layers`, where it shares its middleware with the critic."""
    critic_layers: list[Count] | None = None
    """The same for each critic."""
    critic_normalization: NormalizationName | None = None
    """Replaces `middleware_normalization` for a critic that has a middleware of its own."""
    critic_dropout: Annotated[float, Range(0, 0.9)] = 0
    """In `DDPG`, `TD3` and the `SAC` family: the dropout rate in the critics' middleware. It stays
    on in the targets and in the actor's loss, as in DroQ."""
    lstm_units: Count = 256
    """The size of the LSTM."""
    lstm_after_own_middleware: bool = False
    """Add an LSTM after a middleware class of your own."""
    hidden_layers_activation_function: ActivationName | Callable[..., Any] = "relu"
    """The activation in embedders and middleware: a name or a function."""
    layer_arguments: dict[str, dict[str, Any]] = {}
    """Keyword arguments for your own Keras layer classes, under the name of the input that each
    embeds, or under `'middleware'`."""

    output_types: list[OutputTypes | type] = [OutputTypes.Q]
    """The heads: members of `OutputTypes`, or subclasses of `Head`."""
    loss_weights: list[NonNegative] = [1.0]
    """The weight of each head's loss."""
    stop_gradients_from_head: list[bool] = [False]
    """For each head, whether to keep its loss from training the embedders and middleware."""
    head_layers: list[Count] = []
    """The sizes of the dense layers that each head has before its output."""
    use_separate_networks_per_head: bool = False
    """Give each head its own embedders and middleware."""
    network_inputs: dict[str, list[str]] = {}
    """Which inputs a head's network sees, under the head's name, such as `'policy'` or `'value'`.
    A head that is not named sees all. Heads that share their layers see the same inputs."""
    branch_policy_by: str | None = None
    """The name of a Discrete part of the observation, such as a command. The policy head and its
    `head_layers` get a copy for each of its values, and only that value's copy acts and learns."""
    predicted_input: str | None = None
    """The name of a vector in the observation, such as a speed, for an auxiliary head to predict
    from the images' features alone."""
    prediction_loss_weight: Positive = 0.05
    """The weight of that head's mean absolute error."""
    num_output_head_copies: Count = 1
    """The number of Q heads. Each has its own targets."""

    def _mistakes(self) -> Iterator[str]:
        yield from super()._mistakes()
        yield from self._embedder_mistakes()
        yield from self._middleware_mistakes()
        yield from self._layer_argument_mistakes()
        yield from self._head_mistakes()

    def _embedder_mistakes(self) -> Iterator[str]:
        for field in ("embedder_layers", "grid_layers"):
            is_dense = [isinstance(layer, int) for layer in getattr(self, field) or []]
            if True in is_dense and False in is_dense[is_dense.index(True) :]:
                yield f"agent.{field} has a convolution after a dense layer: put it before."

    def _middleware_mistakes(self) -> Iterator[str]:
        of_actor = "middleware_layers" if self.actor_layers is None else "actor_layers"
        of_critic = "middleware_layers" if self.critic_layers is None else "critic_layers"
        given = ["middleware_layers"] if self.middleware_layers else []
        for field in dict.fromkeys([*given, of_actor, of_critic]):
            yield from self._dense_layer_mistakes(field)
        for option in ("critic_normalization", "critic_dropout"):
            if getattr(self, option) and getattr(self, of_critic) == []:
                yield f"agent.{option} has no layer to act on: agent.{of_critic} is empty."
        if self.simba_blocks:
            others = "middleware_normalization", "critic_normalization", "critic_dropout"
            for option in (*others, "residual_middleware"):
                if getattr(self, option):
                    yield f"agent.simba_blocks has no place for agent.{option}. Turn one off."

    def _dense_layer_mistakes(self, field: str) -> Iterator[str]:
        """`field` is `middleware_layers`, or one that replaces it."""
        given = getattr(self, field)
        sizes = given or []
        if self.residual_middleware and (len(sizes) < 2 or len(set(sizes)) > 1):
            yield (
                "agent.residual_middleware needs two or more layers of one size, such as "
                f"[256, 256], but agent.{field} is {given}."
            )
        if self.simba_blocks and given is not None and len(set(sizes)) != 1:
            yield (
                "agent.simba_blocks needs one or more blocks of one size, such as [256, 256], but "
                f"agent.{field} is {given}."
            )
        if self.middleware_normalization and given == []:
            yield (
                f"agent.middleware_normalization has no layer to normalise: agent.{field} is empty."
            )

    def _layer_argument_mistakes(self) -> Iterator[str]:
        for name, arguments in self.layer_arguments.items():
            if name == "middleware":
                field = "agent.middleware_type"
                has_own_class = isinstance(self.middleware_type, type)
            else:
                field = f"agent.input_types[{name!r}]"
                has_own_class = isinstance(self.input_types.get(name), type)
            if not has_own_class:
                yield (
                    f"agent.layer_arguments has arguments for {name!r}, but {field} is not a "
                    "Keras layer class of your own. Set that too, or remove the arguments."
                )
            for keyword, value in arguments.items():
                if not can_be_stored(value):
                    yield (
                        f"agent.layer_arguments[{name!r}][{keyword!r}] cannot be stored in "
                        "config.json. Use numbers, strings, lists and dicts, or a class or "
                        "function that is defined in a module."
                    )

    def _head_mistakes(self) -> Iterator[str]:
        heads = len(self.output_types)
        if len(self.loss_weights) != heads:
            yield f"agent.loss_weights needs one entry for each of the {heads} output_types."
        if len(self.stop_gradients_from_head) != heads:
            yield f"agent.stop_gradients_from_head needs one entry for each of the {heads} heads."
        if heads > 1 and self.use_separate_networks_per_head and any(self.stop_gradients_from_head):
            yield (
                "With agent.use_separate_networks_per_head, nothing would train the layers below a "
                "head in agent.stop_gradients_from_head. Turn one of the two off."
            )
        for head, inputs in self.network_inputs.items():
            if not inputs:
                yield f"agent.network_inputs gives {head!r} no input. Name at least one."


class InitializationFields(FieldGroup):
    """The initial weights."""

    weight_initializer: InitializerName = "glorot"
    """`'glorot'`, `'orthogonal'`, `'normalized'` (each unit's weights have a length of 1) or
    `'uniform'` (PyTorch's default, within ±1/√fan_in). Biases start at 0, except with
    `'uniform'`."""
    convolution_initializer: InitializerName | None = None
    """The initializer of convolutions. `None` is `weight_initializer`."""
    hidden_gain: Positive | None = None
    """Scales the initial weights of hidden layers. `None` is √2 if orthogonal, and otherwise 1."""
    value_output_gain: Positive = 1.0
    """Scales the initial weights of a critic's last layer."""
    policy_output_gain: Positive = 1.0
    """Scales the initial weights of the policy's last layer. A small gain makes the first policy
    nearly uniform."""
