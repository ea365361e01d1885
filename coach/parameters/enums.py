"""The names of network parts. Members are plain integers, counted from 1."""

from enum import IntEnum, auto


class InputTypes(IntEnum):
    Observation = auto()
    Measurements = auto()
    GoalVector = auto()
    Action = auto()
    TimedObservation = auto()


class OutputTypes(IntEnum):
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
    LSTM = auto()
    FC = auto()


class EmbedderComplexity(IntEnum):
    Shallow = auto()
    Deep = auto()


class Frameworks(IntEnum):
    TensorFlow = auto()
    Neon = auto()


ENUMS: dict[str, type[IntEnum]] = {
    enum.__name__: enum
    for enum in (InputTypes, OutputTypes, MiddlewareTypes, EmbedderComplexity, Frameworks)
}
