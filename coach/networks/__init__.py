"""Networks and their parts: embedders, middleware, heads and distributions."""

from coach.networks.distributions import Distribution
from coach.networks.factory import NetworkFactory
from coach.networks.layers import LayerFactory
from coach.networks.modules import PolicyNetwork, QNetwork, ValueNetwork
from coach.networks.outputs import NetworkOutputs

__all__ = [
    "Distribution",
    "LayerFactory",
    "NetworkFactory",
    "NetworkOutputs",
    "PolicyNetwork",
    "QNetwork",
    "ValueNetwork",
]
