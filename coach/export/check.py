"""Playing an exported file against the live policy."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from coach.env_spec import FORBIDDEN, Array, Arrays
from coach.errors import RunError
from coach.export import probes
from coach.export.signature import MASK, NEXT_STATE, NOISE, SCORES, STATE, Signature
from coach.inference.policy import Policy
from coach.preprocessing.actions import ActionCodec
from coach.preprocessing.spaces import pick

EPISODES, STEPS = 3, 12
TOLERANCE = 1e-3
"""For a score, as a share of its largest size; for an action, of half its range."""
_PIXEL_TOLERANCE = 2e-2
_NEIGHBOUR_SHARE = 0.25
_SMALLEST_SCALE = 0.01

Model = Callable[[Arrays], Arrays]


@dataclass(frozen=True)
class Leeway:
    """Where more than a float's last bits may rightly differ."""

    pixels: bool = False
    """Some resized pixels are a level off, so the tolerance is wider."""
    neighbours: bool = False
    """A lookup's furthest neighbour can be another one, so a few scores may be further off."""


@dataclass(frozen=True)
class Agreement:
    steps: int
    score_difference: float
    """The largest, in the units of the tolerance."""
    tolerance: float
    ties: int
    """The steps where that difference tipped the action."""


class _Watched:
    """A live policy's actor, with its chance supplied and its scores kept."""

    def __init__(self, policy: Policy) -> None:
        actor = policy._actor
        self._actor = actor
        self._output = actor.exploration.output or actor.output_name
        self.start_episodes = actor.start_episodes
        self.noise = np.zeros(0)
        policy._actor = self  # type: ignore[assignment]

    def act(self, envs: Array, observations: Arrays) -> Arrays:
        self._actor.random = probes.Draws(self.noise)  # type: ignore[assignment]
        decision = self._actor.act(envs, observations)
        self.scores, self.row = decision[self._output][0].copy(), decision["action"][0].copy()
        return decision

    def choose(self, scores: Array, noise: Array) -> Array:
        self._actor.random = probes.Draws(noise)  # type: ignore[assignment]
        return np.asarray(self._actor.choose(np.zeros(1, int), {self._output: scores[None]})[0])


def check(model: Model, policy: Policy, signature: Signature, leeway: Leeway) -> Agreement:
    """Play some episodes with both. The file plays them one by one, and again as a batch.

    Raises:
        RunError: if they differ.
    """
    actor, codec = _Watched(policy), ActionCodec(signature.action_space)
    inputs, live_scores, live_rows = _play_live(policy, actor, codec, signature)
    tolerance = _PIXEL_TOLERANCE if leeway.pixels else TOLERANCE
    largest, ties = 0.0, 0
    for batch in (1,) if signature.batch else (1, EPISODES):
        outputs = _play_file(model, inputs, signature, batch)
        gaps = _gaps(outputs[SCORES], live_scores)
        if np.mean(~(gaps <= tolerance)) > _NEIGHBOUR_SHARE * leeway.neighbours:
            step = int(np.argwhere(~(gaps <= tolerance))[0, 0])
            raise _difference("scores", step, outputs[SCORES][step], live_scores[step])
        largest, tipped = max(largest, float(gaps.max())), 0
        for step, live_row in enumerate(live_rows):
            action = {name: output[step] for name, output in outputs.items()}
            if not _is_near(action, live_row, codec, signature):
                noise = inputs[NOISE][step] if NOISE in inputs else np.zeros(0)
                if not _is_near(action, actor.choose(action[SCORES], noise), codec, signature):
                    ports = signature.outputs.values()
                    found = [action[port.name].tolist() for port in ports if port.keys is not None]
                    raise _difference("actions", step, found, codec.decode(live_row[None])[0])
                tipped += 1
        ties = max(ties, tipped)
    return Agreement(EPISODES * STEPS, largest, tolerance, ties)


def _play_live(
    policy: Policy, actor: _Watched, codec: ActionCodec, signature: Signature
) -> tuple[Arrays, Array, Array]:
    """The file's inputs for each step, and the live policy's scores and actions."""
    random, ports, steps = np.random.default_rng(0), signature.inputs, []
    for step in range(EPISODES * STEPS):
        if step % STEPS == 0:
            policy.reset()
        seen = probes.observation(signature.observation_space, random)
        given = {name: pick(seen, p.keys) for name, p in ports.items() if p.keys is not None}
        if MASK in ports:
            given[MASK] = probes.mask(codec.choices, random)
        if NOISE in ports:
            given[NOISE] = actor.noise = probes.noise(ports[NOISE].shape[0], random)
        policy.act(seen, given.get(MASK))
        steps.append((given, actor.scores, actor.row))
    inputs, scores, rows = zip(*steps, strict=True)
    if not np.isfinite(scores).all():
        raise RunError(
            "The policy's own scores are not finite, so nothing was written. If training "
            "diverged, try --checkpoint best."
        )
    stacked = {name: np.array([each[name] for each in inputs], ports[name].dtype) for name in given}
    return stacked, np.array(scores), np.array(rows)


def _play_file(model: Model, inputs: Arrays, signature: Signature, batch: int) -> Arrays:
    """Each output but the state, for each step, with `batch` episodes side by side."""
    ports = signature.outputs
    found = {
        name: np.zeros((EPISODES * STEPS, *port.shape), port.dtype)
        for name, port in ports.items()
        if name != NEXT_STATE
    }
    for starts in STEPS * np.arange(EPISODES).reshape(-1, batch):
        state = np.zeros((batch, *ports[NEXT_STATE].shape), "f") if NEXT_STATE in ports else None
        for rows in starts + np.arange(STEPS)[:, np.newaxis]:
            given = {name: array[rows] for name, array in inputs.items()}
            outputs = model(given if state is None else given | {STATE: state})
            state = outputs.get(NEXT_STATE)
            for name, array in found.items():
                form, wanted = ((x.dtype.name, x.shape) for x in (outputs[name], array[rows]))
                if form != wanted:
                    raise _difference(f"forms of {name}", rows[0], form, wanted)
                array[rows] = outputs[name]
    return found


def _gaps(found: Array, wanted: Array) -> Array:
    """Each as a share of that score's largest size in any step. Masked scores have no size."""
    masked = wanted < FORBIDDEN / 2
    scales = np.abs(np.where(masked, 0, wanted)).max(axis=0).clip(_SMALLEST_SCALE)
    return np.where(masked & (found < FORBIDDEN / 2), 0, np.abs(found - wanted) / scales)


def _is_near(action: Arrays, row: Array, codec: ActionCodec, signature: Signature) -> bool:
    """Whether it is in the action space, and between the actions just below and above the row."""
    slack = TOLERANCE * np.maximum(np.abs(row), 1) * (np.arange(len(row)) >= len(codec.choices))
    ends = codec.decode(np.array([row - slack, row + slack]))
    for name, port in signature.outputs.items():
        if port.keys is not None:
            found, (low, high) = np.asarray(action[name]), (pick(end, port.keys) for end in ends)
            nearest = np.clip(found, low, high)
            last_bit = np.spacing(np.abs(nearest, dtype="f")) if found.dtype.kind == "f" else 0
            is_member = pick(codec.space, port.keys).contains(found)
            if not (is_member and np.all(np.abs(found - np.float64(nearest)) <= last_bit)):
                return False
    return True


def _difference(what: str, step: Any, found: Any, wanted: Any) -> RunError:
    with np.printoptions(precision=5, threshold=12, linewidth=1000):
        return RunError(
            f"The file does not act as the policy does, so nothing was written. The {what} differ "
            f"in step {step % STEPS + 1} of a trial episode: {found} from the file, and {wanted} "
            "from the policy."
        )
