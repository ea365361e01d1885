"""A target network: a copy that follows a network by Polyak updates, to bootstrap from."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from coach.backend import Tensor, tf
from coach.env_spec import TARGET_STATE
from coach.errors import InputError
from coach.learning.control_flow import result_or_zeros
from coach.state import Stateful

if TYPE_CHECKING:
    from coach.learning.learner import Learner

AnyNetwork = TypeVar("AnyNetwork")


class TargetNetwork(Stateful, Generic[AnyNetwork]):
    """A lagging copy of a network. Call it as the network is called. `Agent.make_target` makes one.

    It moves by `rate` once for every `period` environment steps, or for an agent that does not
    collect, every `period` updates. A rate of 1 copies the network whole.
    """

    checkpoint_fields = {"periods": "_periods", "weights": "weights"}

    def __init__(
        self,
        learner: "Learner",
        online: AnyNetwork,
        make_copy: Callable[[], AnyNetwork],
        period: int,
        rate: float,
    ) -> None:
        self._learner = learner
        self._online: Any = online
        self._make_copy = make_copy
        self._period = period
        self._rate = rate
        self._periods = 0
        """How many periods it has moved for."""
        self.updates_per_call = 1
        """More than 1 if `update` is called within `learner.every`."""
        self.is_ever_read = False
        self.is_ever_updated = False

    @property
    def network(self) -> AnyNetwork:
        """The copy itself, for calling a part of it, such as `critics`."""
        self.is_ever_read = True
        network: AnyNetwork = self._copy
        return network

    @functools.cached_property
    def _copy(self) -> Any:
        """Made on first use, since a policy that only acts needs none."""
        with tf.init_scope(), self._learner.placement.scope():
            copy: Any = self._make_copy()
            if hasattr(copy, "reader"):
                copy.reader.state_key = TARGET_STATE
            if copy.weights:
                _assign_all(copy, self._online)
        return copy

    @property
    def weights(self) -> list[Any]:
        return _saved_variables(self._copy)

    def follows(self, network: object) -> bool:
        return self._online is network

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        call: Any = self.network
        return call(*args, **kwargs)

    def synchronize(self) -> None:
        """Make it equal to the network that it follows."""
        _assign_all(self._copy, self._online)

    def update(self) -> None:
        """Polyak-update it, for the periods that have passed. Call it at the end of `train_step`.

        When several updates are made in a row, it moves in the last of them.
        """
        self.is_ever_updated = True
        update = self._learner.current_update()
        self.updates_per_call = update.period
        if not update.is_rehearsal:
            rate = update.target_rates[self._learner.targets.index(self)]
            result_or_zeros(rate > 0, lambda: self._move(rate))

    def advance(self, steps: int) -> float:
        """Return the rate that stands for all the periods since the last call, up to `steps`.

        Each period counts, however many steps come at once. So the target lags by as many steps
        with any number of environments.
        """
        periods = steps // self._period
        elapsed, self._periods = periods - self._periods, periods
        return float(1 - (1 - self._rate) ** elapsed) if elapsed > 0 else 0.0

    def _move(self, rate: Tensor) -> list[Tensor]:
        for target, online in zip(self._copy.weights, self._online.weights, strict=True):
            if self._rate < 1 and online.trainable:  # target -= rate * (target - online), in place
                tf.raw_ops.ResourceApplyGradientDescent(
                    var=target.handle, alpha=rate, delta=target - online
                )
            else:  # running statistics are always copied whole
                target.assign(online)
        return []


def _saved_variables(network: Any) -> list[Any]:
    return list(getattr(network, "saved_variables", network.weights))


def _assign_all(copy: Any, online: Any) -> None:
    targets, sources = _saved_variables(copy), _saved_variables(online)
    if len(targets) != len(sources):
        raise InputError(
            f"A {type(online).__name__} and its target network have different weights. Keras makes "
            "them on the first call, so train_step must call both, or the model needs an Input."
        )
    for target, source in zip(targets, sources, strict=True):
        target.assign(source.numpy())
