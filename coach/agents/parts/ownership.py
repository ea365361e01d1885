"""The networks and variables that an agent holds as attributes, beside its main network.

They are found here, so that they are trained, saved and resumed without further wiring.
"""

import contextlib
import io
import sys
from collections.abc import Callable, Iterator
from typing import Any

from coach.backend import keras
from coach.env_spec import Arrays
from coach.errors import InputError
from coach.learning.learner import Learner
from coach.learning.optimizer import MAIN, is_variable, trainable_weights_of
from coach.learning.traced_step import TrainStep
from coach.networks.convolution import guard_convolutions
from coach.networks.modules import Module
from coach.state import State, pack, restore_in_place

MAX_DEPTH = 3
"""How deep in lists and dicts a part is still found."""


class OwnedParts:
    """An agent's own Keras layers, Coach networks, variables and Keras optimizers, by name.

    Args:
        attributes: the agent's, and the parts of its optimizers.
        declared: the attributes that its `checkpoint_fields` already save.
        main_network: the one that it acts with, which is left out, with all that is inside it.
    """

    def __init__(self, attributes: dict[str, Any], declared: set[str], main_network: Any) -> None:
        self._declared = declared
        self._main_network = main_network
        inside_main = {*map(id, main_network.variables), *map(id, main_network._flatten_layers())}
        self.networks: dict[str, Any] = {}
        self.variables: dict[str, Any] = {}
        self.optimizers: dict[str, Any] = {}
        seen = set()
        for name, value in _leaves(attributes):
            if id(value) in seen:
                continue
            seen.add(id(value))
            if isinstance(value, keras.layers.Layer | Module):
                own = {id(variable) for variable in value.variables}
                is_inside_main = id(value) in inside_main or (own and own <= inside_main)
                if not is_inside_main:
                    self.networks[name] = value
            elif is_variable(value) and id(value) not in inside_main:
                self.variables[name] = value
            elif isinstance(value, keras.optimizers.Optimizer):
                self.optimizers[name] = value

    @property
    def loss_names(self) -> list[str]:
        """The attributes under whose names `Agent.loss` may return a loss."""
        return list(dict.fromkeys(map(_attribute, self.networks)))

    @property
    def has_anything_to_train(self) -> bool:
        return bool(self.networks or trainable_weights_of(list(self.variables.values())))

    def managed_variables(self) -> list[Any]:
        """Those of its networks, and the variables that the agent declares and changes itself."""
        variables = [each for network in self.networks.values() for each in network.variables]
        declared = [name for name in self.variables if _attribute(name) in self._declared]
        return variables + [self.variables[name] for name in declared]

    # Training

    def give_to_main_optimizer(
        self, learner: Learner, step: TrainStep, batch: Arrays, notify: Callable[[str], None]
    ) -> None:
        """Let the main optimizer train each network that its loss reaches, and no other one has.

        One eager rehearsal of the step finds those. It also makes Keras build its layers.
        """
        main = learner.optimizers[MAIN]
        others = [each for each in learner.optimizers.values() if each is not main]
        given = main.parts
        taken = {id(part) for optimizer in (main, *others) for part in optimizer.parts}
        free = {name: each for name, each in self.networks.items() if id(each) not in taken}
        for network in self.networks.values():
            if isinstance(network, keras.layers.Layer):
                guard_convolutions(network)

        main.parts = [*given, *free.values()]
        with self._left_unchanged(), _without_debugging():
            learner.rehearse(step, batch)
        main.parts = list(given)
        for name, network in free.items():
            if any(id(weight) in main.reached for weight in network.trainable_weights):
                main.parts.append(network)
                notify(
                    f"The loss also trains self.{name}. To freeze it, set its trainable = False."
                )
        for target in learner.targets:
            target.synchronize()

    def check_networks_are_trained(self, learner: Learner, warn: Callable[[str], None]) -> None:
        """Refuse a network that only a metric depends on, and warn of one that nothing trains."""
        if self.optimizers:  # the agent trains something by itself
            return
        optimizers = learner.optimizers.values()
        reached = {weight for optimizer in optimizers for weight in optimizer.reached}
        # An optimizer that is never called is reported by itself, for all its weights.
        reached |= {
            id(weight) for each in optimizers if not each.reached for weight in each.weights
        }
        for name, network in self.networks.items():
            weights = {id(weight) for weight in network.trainable_weights}
            is_built = getattr(network, "built", True)
            if weights & reached or (is_built and not weights):
                continue
            for optimizer in optimizers:
                for metric, reached_by_metric in optimizer.reached_by_metrics.items():
                    if weights & reached_by_metric:
                        raise InputError(
                            f"self.{name} would never be trained: {metric!r} depends on it, but is "
                            f"only logged. Return that loss under the key {_attribute(name)!r}, or "
                            "give the network to make_optimizer."
                        )
            warn(
                f"self.{name} is never trained, since no loss depends on it. If it is meant to "
                "stay as it is, set its `trainable` to False."
            )

    @contextlib.contextmanager
    def _left_unchanged(self) -> Iterator[None]:
        parts = [self._main_network, *self.networks.values(), *self.optimizers.values()]
        variables = [variable for part in parts for variable in part.variables]
        variables += [*self.variables.values(), *self._main_network.tables]
        values = pack(variables)
        yield
        restore_in_place(variables, values)

    # Checkpoints

    def state(self) -> State:
        """The parts that `checkpoint_fields` does not already save."""
        return {name: pack(part) for name, part in self._undeclared().items()}

    def restore(
        self, state: State, warn: Callable[[str], None], *, with_optimizers: bool = True
    ) -> None:
        """Restore each part that `state` has, and warn of those that do not fit."""
        parts = self._undeclared()
        for name in {**parts, **state}:
            if name in self.optimizers and not with_optimizers:
                continue
            part, saved = parts.get(name), state.get(name)
            if part is None or saved is None:
                fits = False
            else:
                fits = is_variable(part) or len(part.variables) == len(saved)
            if fits:
                restore_in_place(part, saved)
            elif name in state or (name in self.networks and self.networks[name].trainable_weights):
                warn(
                    f"self.{name} starts anew: the checkpoint's does not fit it. To be resumed, it "
                    "must be made in __init__, and be built there or in train_step."
                )

    def _undeclared(self) -> dict[str, Any]:
        parts = self.networks | self.variables | self.optimizers
        return {
            name: part for name, part in parts.items() if _attribute(name) not in self._declared
        }


def _leaves(values: dict[Any, Any], prefix: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Each value with its name, such as `critics[0]`, through lists, tuples and dicts."""
    for key, value in values.items():
        name = f"{prefix}[{key!r}]" if prefix else key
        if not isinstance(value, list | tuple | dict):
            yield name, value
        elif depth < MAX_DEPTH:
            items = value if isinstance(value, dict) else dict(enumerate(value))
            yield from _leaves(items, name, depth + 1)


def _attribute(name: str) -> str:
    return name.partition("[")[0]


@contextlib.contextmanager
def _without_debugging() -> Iterator[None]:
    """Silence `print` and `breakpoint()`, which would only show the rehearsal's batch of zeros."""
    hook, sys.breakpointhook = sys.breakpointhook, lambda *args, **kwargs: None
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            yield
    finally:
        sys.breakpointhook = hook
