"""The names of network parts. Members are plain integers, counted from 1."""

from enum import IntEnum, auto


class InputTypes(IntEnum):
    """What an input of the network is, for `agent.input_types`."""

    Observation = auto()
    Measurements = auto()
    GoalVector = auto()
    Action = auto()
    TimedObservation = auto()


class OutputTypes(IntEnum):
    """The built-in heads, for `agent.output_types`."""

    Q = auto()
    DuelingQ = auto()
    V = auto()
    Pi = auto()
    MeasurementsPrediction = auto()
    DNDQ = auto()
    NAF = auto()
    PPO = auto()
    PPO_V = auto()
    CategoricalQ = auto()
    QuantileRegressionQ = auto()


class MiddlewareTypes(IntEnum):
    """The built-in middleware, for `agent.middleware_type`. `FC` is fully connected."""

    LSTM = auto()
    FC = auto()


class EmbedderComplexity(IntEnum):
    """The size of the default embedders, for `agent.embedder_complexity`."""

    Shallow = auto()
    Deep = auto()


class Frameworks(IntEnum):
    """The values of `framework`. `Neon` is refused, and exists so that old presets load."""

    TensorFlow = auto()
    Neon = auto()


ENUMS: dict[str, type[IntEnum]] = {
    enum.__name__: enum
    for enum in (InputTypes, OutputTypes, MiddlewareTypes, EmbedderComplexity, Frameworks)
}
