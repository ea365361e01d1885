"""What Coach asks of a simulator's adapter."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import gymnasium

from coach.parameters import EnvironmentParameters
from coach.wrappers import apply_wrappers

Env = gymnasium.Env[Any, Any]


class Simulator(ABC):
    """Makes the environments of one `env.type`.

    The learner builds one to learn the facts below, and each worker builds another to make its
    environments. So the constructor is cheap: it checks the parameters, raises `InputError`, and
    starts nothing. Read each field that the adapter honours by the end of the first `reset`:
    Coach warns of a field that a preset sets and nobody reads.

    Coach understands three keys in an environment's `info`:

    - `action_mask`: the legal actions, from `reset` and `step`.
    - `measurements`: a vector, from `reset` and `step`, for `InputTypes.Measurements`.
    - `life_lost`: true ends the episode for learning, while the game and its score go on.

    `agent.info_keys` may name more, such as `'cost'`. Every step must then give a finite number or
    a flag for each. Coach sums them over the frames that it skips, as it sums rewards. An adapter
    that `applies` the frame skip must do that itself.

    An environment with a method `autopilot()`, which returns a good action for its current state,
    can record its own demonstrations. `get_keys_to_action()`, as in gymnasium, gives it keys.

    Args:
        parameters: the preset's `env`, kept as `self.parameters`.
    """

    name: str
    """What `summary.json` calls the simulator."""

    notice: str = ""
    """Something the user must know, printed as the first line of a run."""

    play_notice: str = ""
    """Something that a person at the keyboard must know."""

    needs_process: bool = False
    """Whether the environments must run in worker processes, even with one worker."""

    costly: bool = False
    """Whether evaluation should borrow the training environments, and make none of its own."""

    repeats: bool = True
    """Whether the same seed and actions give the same episode, so that a run can resume it."""

    applies: frozenset[str] = frozenset()
    """Which of `frame_skip` and `random_initialization_steps` the adapter applies itself."""

    label_images: frozenset[str] = frozenset()
    """Observation keys whose pixels are class labels, so that resizing must not blend them."""

    autopilot_episode_steps: int | None = None
    """Cut the autopilot's recorded episodes after this many steps, to have more starts."""

    resources: Mapping[str, float] = {}
    """What each environment needs of a cluster's node, such as `{"GPU": 1}`."""

    files: Sequence[Path] = ()
    """Files to send to a cluster's nodes, beyond those that the parameters name."""

    variables: Sequence[str] = ()
    """Environment variables that choose what runs. On a node, each is unset if it is so here, and
    otherwise keeps the node's own value, or takes this machine's."""

    parameter_class: type[EnvironmentParameters] | None = None
    """A class that suits this level better than the preset's, which `preset_for` then takes."""

    def __init__(self, parameters: EnvironmentParameters) -> None:
        self.parameters = parameters

    def require(self, count: int) -> None:  # noqa: B027
        """Raise `InputError` if there cannot be this many environments. None has been made yet.

        Args:
            count: the number of environments, over all workers.
        """

    def require_locally(self, count: int) -> None:  # noqa: B027
        """Raise `InputError` if this machine cannot hold that many. Not called for a cluster."""

    @abstractmethod
    def make(self, index: int) -> Env:
        """Make one environment, without Coach's preprocessing. Coach resets and closes it.

        Args:
            index: its number among the run's environments, from 0.
        """

    def make_wrapped(self, index: int) -> Env:
        """Make one environment inside the preset's `env.wrappers`. Do not override this."""
        return apply_wrappers(self.make(index), self.parameters.wrappers)

    def make_batch(self, count: int, seed: int) -> gymnasium.vector.VectorEnv[Any, Any, Any] | None:
        """Make a worker's environments as one `VectorEnv`, or return None to have `make` used.

        A batch is seeded as a whole, not for each episode. It resets in the step that ends an
        episode (`AutoresetMode.SAME_STEP`), with the true last observation in `info["final_obs"]`
        and that step's info in `info["final_info"]`. Without the latter, the last observation keeps
        the mask and measurements of the one before, and `agent.info_keys` is refused.

        Or it has a method `begin(index, seed)`, which starts the episode that `make` would give
        for that seed and returns its observation. Coach calls it whenever an episode ends.

        Args:
            count: the number of environments in the batch.
            seed: seeds the batch as a whole.
        """
        return None
