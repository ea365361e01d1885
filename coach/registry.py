"""Which class a `type` string names. Other packages add theirs through entry points."""

from dataclasses import dataclass
from importlib.metadata import entry_points

from coach.errors import InputError, did_you_mean
from coach.parameters.imports import import_object


@dataclass(frozen=True)
class Registry:
    """Finds the class for a name in any letter case, among Coach's own and the entry points."""

    setting: str
    """The parameter that holds the name, for error messages."""
    entry_point_group: str
    built_in: dict[str, str]
    """The import path of each class that Coach ships."""

    def locate(self, name: str) -> str:
        """Return the import path of `name` without importing it. `name` may itself be one."""
        if ":" in name:
            return name
        known = self.built_in
        if name.lower() not in map(str.lower, known):  # reading entry points takes a while
            known = {each.name: each.value for each in entry_points(group=self.entry_point_group)}
        for candidate, path in known.items():
            if candidate.lower() == name.lower():
                return path
        names = sorted({*known, *self.built_in})
        problem = f"{self.setting} is {name!r}, which is unknown.{did_you_mean(name, names)}"
        raise InputError(f"{problem} Available: {', '.join(names)}.")

    def load(self, name_or_class: str | type) -> type:
        """Import and return the class of this name. A class is returned as it is."""
        if isinstance(name_or_class, type):
            return name_or_class
        found = import_object(self.locate(name_or_class))
        if not isinstance(found, type):
            raise InputError(f"{self.setting} is {name_or_class!r}, which is not a class.")
        return found


_AGENTS = """
    A2C ActorCritic BC BootstrappedDQN CategoricalDQN ClippedPPO DDPG DDQN DFP DQN MixedMonteCarlo
    NAF NEC NStepQ PAL PolicyGradients PPG PPO QuantileRegressionDQN Rainbow SAC TD3
    DAgger
    IQN PQN TRPO
    CrossQ TQC
    CQL IQL TD3BC
    QMIX VDN
"""
AGENTS = Registry(
    "agent.type",
    "coach.agents",
    {f"{name}Agent": f"coach.agents:{name}Agent" for name in _AGENTS.split()},
)

SIMULATORS = Registry(
    "env.type",
    "coach.simulators",
    {
        "Carla": "coach.environments.driving.simulator:DrivingSimulator",
        "Doom": "coach.environments.doom:DoomSimulator",
        "Gym": "coach.environments.gym:GymSimulator",
        "None": "coach.environments.none:NoSimulator",
        "Procgen": "coach.environments.procgen:ProcgenSimulator",
    },
)
