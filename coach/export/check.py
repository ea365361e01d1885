"""Checking that an exported file acts as the live policy does."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from coach.env_spec import FORBIDDEN, Array, Arrays
from coach.errors import RunError
from coach.export import trial_inputs
from coach.export.signature import MASK, NEXT_STATE, NOISE, SCORES, STATE, Signature
from coach.export.trial_inputs import NoiseGenerator
from coach.policy import Policy
from coach.policy.actors import ActionMode
from coach.policy.episodes import Episodes
from coach.preprocessing.actions import ActionCodec
from coach.preprocessing.spaces import pick

EPISODES = 3
EPISODE_STEPS = 12
STEPS = EPISODES * EPISODE_STEPS
TOLERANCE = 1e-3
"""The error allowed: as a share of a score's largest size, or of half an action's range."""
_SMALLEST_SCALE = 0.01
"""Scores that are always smaller than this are compared as if they had this size."""
_NO_NOISE = np.zeros(0)

LoadedFile = Callable[[Arrays], Arrays]
"""An exported file in its runtime: a function from named inputs to named outputs."""


@dataclass(frozen=True)
class ScoreTolerance:
    """How far a file's scores may be from the live policy's."""

    relative_error: float = TOLERANCE
    """The error allowed, as a share of the score's largest size."""
    outlier_share: float = 0.0
    """The share of the scores that may be further off."""

    @classmethod
    def for_policy(cls, *, exact_pixels: bool, has_lookups: bool) -> "ScoreTolerance":
        """Return the tolerance for a policy, widened where more than rounding may differ.

        Args:
            exact_pixels: false if some resized pixels are one level off OpenCV's.
            has_lookups: whether the network looks up nearest neighbours, as NEC does. Rounding
                can then replace the furthest neighbour by another.
        """
        return cls(
            relative_error=TOLERANCE if exact_pixels else 0.02,
            outlier_share=0.25 if has_lookups else 0.0,
        )


@dataclass(frozen=True)
class Agreement:
    """The result of a check that passed."""

    steps: int
    """How many steps were compared."""
    score_difference: float
    """The largest error of a score, as a share of that score's largest size."""
    tolerance: float
    """The error that was allowed, in the same units."""
    ties: int
    """In how many steps a near tie between the scores gave the file another action."""


@dataclass(frozen=True)
class _LiveTrial:
    """What the live policy was given and what it did, with a row for each step."""

    inputs: Arrays
    scores: Array
    actions: Array


class _LivePolicy:
    """Acts as a loaded policy does, but on the file's noise, and records its scores and actions."""

    def __init__(self, episode: Episodes) -> None:
        self.episode = episode
        self._actor = episode.actor(ActionMode.EVALUATION)
        self._output_name = self._actor.exploration.output or self._actor.output_name
        self.scores: list[Array] = []
        self.actions: list[Array] = []

    def act(self, observation: Any, mask: Array | None, noise: Array) -> None:
        self._draw_from(noise)
        step = self.episode.decide([observation], [mask], ActionMode.EVALUATION)
        self.episode.advance(step)
        self.scores.append(step.decision[self._output_name][0].copy())
        self.actions.append(step.decision["action"][0].copy())

    def action_for(self, scores: Array, noise: Array) -> Array:
        """Return the action that the actor would choose from one step's scores and noise."""
        self._draw_from(noise)
        outputs = {self._output_name: scores[np.newaxis]}
        return np.asarray(self._actor.choose(np.zeros(1, int), outputs)[0])

    def _draw_from(self, noise: Array) -> None:
        self._actor.random = NoiseGenerator(noise)  # type: ignore[assignment]


def check_export(
    file: LoadedFile, policy: Policy, signature: Signature, tolerance: ScoreTolerance
) -> Agreement:
    """Play the same made-up episodes with the file and with the policy, and compare them.

    The file plays them one by one, and again as a batch if it takes batches. This replaces the
    policy's source of randomness, so do not use the policy afterwards.

    Raises:
        RunError: if they differ.
    """
    live_policy = _LivePolicy(policy._find_caller().single)
    codec = ActionCodec(signature.action_space)
    trial = _play_live(live_policy, codec, signature)

    largest_error = 0.0
    ties = 0
    batch_sizes = [1, EPISODES] if signature.batch is None else [1]
    for batch_size in batch_sizes:
        outputs = _play_file(file, trial.inputs, signature, batch_size)
        error = _compare_scores(outputs[SCORES], trial.scores, tolerance)
        largest_error = max(largest_error, error)
        ties = max(ties, _compare_actions(outputs, trial, live_policy, codec, signature))
    return Agreement(STEPS, largest_error, tolerance.relative_error, ties)


def _play_live(live_policy: _LivePolicy, codec: ActionCodec, signature: Signature) -> _LiveTrial:
    """Make up the inputs of each step, and let the live policy act on them."""
    random = np.random.default_rng(0)
    ports = signature.inputs
    inputs: dict[str, list[Array]] = {name: [] for name in ports if name != STATE}
    for step in range(STEPS):
        if step % EPISODE_STEPS == 0:
            live_policy.episode.reset()
        observation = trial_inputs.observation(signature.observation_space, random)
        for name, port in ports.items():
            if port.keys == (MASK,) and np.prod(port.shape) == sum(codec.choices):
                flags = trial_inputs.mask(codec.choices, random)
                observation[MASK] = flags.reshape(port.shape).astype(port.dtype)
            if port.keys is not None:
                inputs[name].append(pick(observation, port.keys))
        mask = None
        if MASK in ports:
            mask = trial_inputs.mask(codec.choices, random)
            inputs[MASK].append(mask)
        noise = _NO_NOISE
        if NOISE in ports:
            noise = trial_inputs.noise(ports[NOISE].shape[0], random)
            inputs[NOISE].append(noise)
        live_policy.act(observation, mask, noise)

    if not np.isfinite(live_policy.scores).all():
        raise RunError(
            "The policy's own scores are not finite, so nothing was written. If training "
            "diverged, try --checkpoint best."
        )
    stacked = {name: np.array(rows, ports[name].dtype) for name, rows in inputs.items()}
    return _LiveTrial(stacked, np.array(live_policy.scores), np.array(live_policy.actions))


def _play_file(file: LoadedFile, inputs: Arrays, signature: Signature, batch_size: int) -> Arrays:
    """Run the file on `batch_size` episodes at a time. Return its outputs, a row for each step."""
    results = {
        name: np.zeros((STEPS, *port.shape), port.dtype)
        for name, port in signature.outputs.items()
        if name != NEXT_STATE
    }
    for first_episode in range(0, EPISODES, batch_size):
        episodes = np.arange(first_episode, first_episode + batch_size)
        state = None
        if STATE in signature.inputs:
            state = np.zeros((batch_size, *signature.inputs[STATE].shape), np.float32)
        for step in range(EPISODE_STEPS):
            rows = episodes * EPISODE_STEPS + step
            batch = {name: array[rows] for name, array in inputs.items()}
            if state is not None:
                batch[STATE] = state
            outputs = file(batch)
            state = outputs.get(NEXT_STATE)
            for name, array in results.items():
                found = (outputs[name].dtype.name, outputs[name].shape)
                wanted = (array.dtype.name, array[rows].shape)
                if found != wanted:
                    raise _mismatch(f"forms of {name}", step, found, wanted)
                array[rows] = outputs[name]
    return results


def _compare_scores(found: Array, wanted: Array, tolerance: ScoreTolerance) -> float:
    """Return the largest error of the file's scores, or raise if too many are too far off.

    An error is relative to that score's largest size in any step. Masked options do not count.
    """
    masked = wanted < FORBIDDEN / 2
    scales = np.abs(np.where(masked, 0, wanted)).max(axis=0).clip(_SMALLEST_SCALE)
    masked_in_both = masked & (found < FORBIDDEN / 2)
    errors = np.where(masked_in_both, 0, np.abs(found - wanted) / scales)
    too_far = (errors > tolerance.relative_error) | np.isnan(errors)
    if too_far.mean() > tolerance.outlier_share:
        step = int(np.argwhere(too_far)[0, 0])
        raise _mismatch("scores", step, found[step], wanted[step])
    return float(errors.max())


def _compare_actions(
    outputs: Arrays,
    trial: _LiveTrial,
    live_policy: _LivePolicy,
    codec: ActionCodec,
    signature: Signature,
) -> int:
    """Return the number of near ties, or raise if one of the file's actions is wrong.

    In a near tie the file's action is not the live one, but it is what the live policy would
    choose from the file's scores.
    """
    ports = [port for port in signature.outputs.values() if port.keys is not None]
    ties = 0
    for step, live_action in enumerate(trial.actions):
        action = {port.name: outputs[port.name][step] for port in ports}
        if _is_same_action(action, live_action, codec, signature):
            continue
        noise = trial.inputs[NOISE][step] if NOISE in trial.inputs else _NO_NOISE
        from_file_scores = live_policy.action_for(outputs[SCORES][step], noise)
        if not _is_same_action(action, from_file_scores, codec, signature):
            found = [part.tolist() for part in action.values()]
            raise _mismatch("actions", step, found, codec.decode(live_action[np.newaxis])[0])
        ties += 1
    return ties


def _is_same_action(action: Arrays, row: Array, codec: ActionCodec, signature: Signature) -> bool:
    """Whether the file's action is in the action space, and within the tolerance of a row."""
    margins = TOLERANCE * np.maximum(np.abs(row), 1)
    margins[: len(codec.choices)] = 0  # discrete choices must be equal
    lowest, highest = codec.decode(np.array([row - margins, row + margins]))
    for name, port in signature.outputs.items():
        if port.keys is None:
            continue
        found = np.asarray(action[name])
        if not pick(codec.space, port.keys).contains(found):
            return False
        nearest = np.clip(found, pick(lowest, port.keys), pick(highest, port.keys))
        rounding = 0
        if found.dtype.kind == "f":  # the file computes in float32, whatever the space's type
            rounding = np.spacing(np.abs(nearest, dtype=np.float32))
        if not np.all(np.abs(found - np.float64(nearest)) <= rounding):
            return False
    return True


def _mismatch(what: str, step: int, found: Any, wanted: Any) -> RunError:
    """Return the error that shows the file's answer beside the policy's."""
    with np.printoptions(precision=5, threshold=12, linewidth=1000):
        return RunError(
            f"The file does not act as the policy does, so nothing was written. The {what} differ "
            f"in step {step % EPISODE_STEPS + 1} of a trial episode: {found} from the file, and "
            f"{wanted} from the policy."
        )
