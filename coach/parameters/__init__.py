from coach.parameters.driving import Carla
from coach.parameters.environments import EnvironmentParameters, GymVectorObservation
from coach.parameters.games import Atari, Doom

__all__ = ["Atari", "Carla", "Doom", "EnvironmentParameters", "GymVectorObservation"]
