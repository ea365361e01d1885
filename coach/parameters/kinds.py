"""Annotations for fields. Validation checks each field's value against its annotation."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Protocol, TypeAlias, runtime_checkable


@dataclass(frozen=True)
class Range:
    """A finite number from `low` to `high`; above `low` when `exclusive`."""

    low: float = -math.inf
    high: float = math.inf
    exclusive: bool = False

    def __contains__(self, value: float) -> bool:
        if self.exclusive:
            return self.low < value <= self.high
        return self.low <= value <= self.high

    def __str__(self) -> str:
        if self.high < math.inf:
            return f"from {self.low} to {self.high}"
        return f"above {self.low}" if self.exclusive else f"of {self.low} or more"


class OneOf:
    """One of some names, in any letter case. Validation restores the spelling given here."""

    def __init__(self, *names: str) -> None:
        self.names = names


@runtime_checkable
class EnvInstance(Protocol):
    """An environment or a `VectorEnv` that has been made already."""

    def reset(self) -> Any: ...

    def step(self, action: Any, /) -> Any: ...


def is_game(value: object) -> bool:
    """Whether it is a PettingZoo environment, of either interface. This imports nothing."""
    return bool(_pettingzoo_bases(value) & {"AECEnv", "ParallelEnv"})


def is_turn_based(game: object) -> bool:
    """Whether a PettingZoo environment has the AEC interface."""
    return "AECEnv" in _pettingzoo_bases(game)


def _pettingzoo_bases(value: object) -> set[str]:
    """Coach's own small games have PettingZoo's interface, and do without the package."""
    modules = "pettingzoo.", "coach.environments.small_games"
    return {cls.__name__ for cls in type(value).__mro__ if cls.__module__.startswith(modules)}


Fraction = Annotated[float, Range(0, 1)]
Positive = Annotated[float, Range(0, exclusive=True)]
NonNegative = Annotated[float, Range(0)]
Count = Annotated[int, Range(1)]
Natural = Annotated[int, Range(0)]

NameOrClass: TypeAlias = str | type
"""A registered name, or the class itself."""

WrapperFunction: TypeAlias = Callable[..., Any] | str
Wrapper: TypeAlias = WrapperFunction | tuple[WrapperFunction, dict[str, Any]]
"""A wrapper or its import path, alone or in a pair with its keyword arguments."""

Layers = list[Count | tuple[Count, Count, Count]]
"""An int is a dense layer, and `(filters, kernel, stride)` a convolution."""
