"""`Preset`: one experiment."""

import copy
from typing import Any

from coach.errors import InputError
from coach.parameters.agents import AgentParameters
from coach.parameters.base import Parameters, declaring_class, defaults
from coach.parameters.environments import EnvironmentParameters
from coach.parameters.exploration import ExplorationParameters
from coach.parameters.general import GeneralParameters
from coach.parameters.visualization import VisualizationParameters

PARTS: dict[str, type[Parameters]] = {
    "agent": AgentParameters,
    "env": EnvironmentParameters,
    "exploration": ExplorationParameters,
    "visualization": VisualizationParameters,
}
"""The attributes of a preset that hold parameters of their own, each with its base class."""


class Preset(GeneralParameters):
    """An experiment: an agent, an environment and a way to explore, each with its fields set.

    class Lander(Preset):
        def __init__(self):
            Preset.__init__(self, ActorCritic, GymVectorObservation, CategoricalExploration)
            self.env.level = 'LunarLander-v3'
            self.learning_rate = 0.0007

    A type checker knows the fields of the four base classes. To tell it of those that a subclass
    adds, annotate the part in your preset, as in `env: Atari`.
    """

    agent: AgentParameters
    env: EnvironmentParameters
    exploration: ExplorationParameters
    visualization: VisualizationParameters

    _is_automatic = False
    """Whether `preset_for` made it. A run then says what was chosen."""

    def __init__(
        self,
        agent: type[AgentParameters],
        env: type[EnvironmentParameters],
        exploration: type[ExplorationParameters],
        visualization: type[VisualizationParameters] = VisualizationParameters,
    ) -> None:
        for name, part in zip(PARTS, (agent, env, exploration, visualization), strict=True):
            set_part(self, name, part)


def set_part(preset: Preset, name: str, part: Any) -> None:
    """Give `preset` a fresh agent, env, exploration or visualization, from a class or instance."""
    kind = PARTS[name]
    if isinstance(part, type) and issubclass(part, kind):
        setattr(preset, name, part())
    elif isinstance(part, kind):
        setattr(preset, name, copy.deepcopy(part))
    else:
        raise InputError(
            f"A preset's {name} must be a subclass of {kind.__name__}, not "
            f"{getattr(part, '__name__', repr(part))}. The order is agent, env, exploration."
        )
    if name == "agent":
        _apply_agent_defaults(preset)


def _apply_agent_defaults(preset: Preset) -> None:
    """Take the agent class's defaults for the general fields that the preset has left alone."""
    for field, value in general_defaults(type(preset.agent)).items():
        has_own_default = declaring_class(type(preset), field) is not GeneralParameters
        is_changed = vars(preset)[field] != getattr(GeneralParameters, field)
        if not has_own_default and not is_changed:
            setattr(preset, field, value)


def general_defaults(agent: type) -> dict[str, Any]:
    """The general fields, such as `batch_size`, to which an agent class gives its own default."""
    general = defaults(GeneralParameters)
    return {name: value for name, value in defaults(agent).items() if name in general}


def groups(preset: Preset) -> dict[str, Parameters]:
    """The preset and its four parts, by the prefix of their dotted names: `''`, `'agent.'`, …"""
    return {"": preset} | {f"{name}.": vars(preset)[name] for name in PARTS}
