"""What a policy remembers of the episodes that it is playing."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from coach.env_spec import MASK, MEASUREMENTS, Array, Arrays
from coach.errors import InputError
from coach.policy.actors import ActionMode, make_actor
from coach.policy.checks import require_finite, require_measurements
from coach.preprocessing.interface import Interface, has_mask_entry

if TYPE_CHECKING:
    from coach.agents import Agent
    from coach.agents.parts.actor import Actor


class RowWriter:
    """Checks and preprocesses a raw observation and its mask, into a row of a network's inputs."""

    def __init__(self, agent: "Agent", interface: Interface) -> None:
        preset = agent.preset
        self._preprocessor, self.codec, _ = interface.translators(
            preset.env, preset.rescaling_interpolation_type
        )
        self._env_spec = agent.env_spec
        has_entry = has_mask_entry(interface.observation_space, self.codec)
        self._has_mask_entry = has_entry and interface.obeys_mask_entry

    def write(self, observation: Any, mask: Any, inputs: Arrays, row: int, is_first: bool) -> None:
        """`is_first` says whether the observation starts an episode, and so fills the stack."""
        if MEASUREMENTS in self._env_spec.inputs:
            require_measurements(observation)
        with np.errstate(over="ignore"):  # what a float32 cannot hold is refused below
            if is_first:
                self._preprocessor.start(observation, inputs, row)
            else:
                self._preprocessor.advance(observation, inputs, row)
        require_finite(inputs, row, self._env_spec)
        if MASK in inputs and mask is None and self._has_mask_entry:
            # An episode's last observation may allow no action, and can still be valued.
            inputs[MASK][row] = self.codec.flatten_mask(observation[MASK], may_be_empty=True)
        elif MASK in inputs:
            inputs[MASK][row] = self.codec.flatten_mask(mask)
        elif mask is not None and not self.codec.choices:
            raise InputError("An action mask needs discrete actions, and this policy has none.")
        elif mask is not None:
            raise InputError(
                "This agent is training without action masks. Only a loaded policy can take one."
            )


@dataclass(frozen=True)
class Step:
    """One step of a batch of episodes, which has not yet changed them."""

    inputs: Arrays
    """The preprocessed observations, with their frame stacks and masks."""
    decision: Arrays
    """What `Actor.act` returned."""
    next_states: Array


class Episodes:
    """The frame stack, recurrent state and exploration state of each of `size` episodes."""

    def __init__(
        self, agent: "Agent", writer: RowWriter, size: int, random: np.random.Generator
    ) -> None:
        self._agent = agent
        self._writer = writer
        self._random = random
        self.size = size
        self.actors: dict[ActionMode, Actor] = {}
        """Each is made on first use."""
        self._inputs = agent.env_spec.blank_observations(size)
        self._states = np.zeros((size, agent.network.state_size), np.float32)
        self._is_first = np.ones(size, bool)

    @property
    def have_begun(self) -> bool:
        """Whether any of them has had a step since its reset."""
        return not self._is_first.all()

    def actor(self, mode: ActionMode) -> "Actor":
        if mode not in self.actors:
            self.actors[mode] = make_actor(self._agent, mode, self.size, self._random)
        return self.actors[mode]

    def reset(self, rows: Array | None = None) -> None:
        """Start new episodes in these rows, or in all."""
        if rows is None:
            rows = np.arange(self.size)
        self._is_first[rows] = True
        self._states[rows] = 0
        for actor in self.actors.values():
            actor.start_episodes(rows)

    def decide(self, observations: Sequence[Any], masks: Sequence[Any], mode: ActionMode) -> Step:
        """Choose an action for each row. The episodes move on only with `advance`."""
        inputs = {key: array.copy() for key, array in self._inputs.items()}
        for row, (observation, mask) in enumerate(zip(observations, masks, strict=True)):
            try:
                self._writer.write(observation, mask, inputs, row, self._is_first[row])
            except InputError as error:
                raise InputError(f"In row {row}: {error}" if self.size > 1 else error) from None
        actor = self.actor(mode)
        actor.states = self._states.copy()
        decision = actor.act(np.arange(self.size), inputs)
        return Step(inputs, decision, actor.states)

    def advance(self, step: Step) -> None:
        self._inputs = step.inputs
        self._states = step.next_states
        self._is_first[:] = False
