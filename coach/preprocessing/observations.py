"""The preprocessing that all simulators share: any observation becomes named, stacked arrays."""

import math
import reprlib
from collections.abc import Callable, Collection
from typing import Any, Literal

import numpy as np
from gymnasium import spaces

from coach.env_spec import MEASUREMENTS, WHICH_AGENT, Array, Arrays, Input, input_key
from coach.errors import InputError
from coach.parameters import EnvironmentParameters
from coach.preprocessing.sizes import check_observation_size
from coach.preprocessing.spaces import Path, Space, leaves, pick


def holds_pixels(space: spaces.Box) -> bool:
    """Whether the values are pixels from 0 to 255, which are stored as uint8 and scaled later."""
    if space.dtype == np.uint8:
        return bool(space.high.max() > 127)
    is_grid = len(space.shape) >= 2 and np.issubdtype(space.dtype, np.integer)
    return is_grid and (space.low.min(), space.high.max()) == (0, 255)


def _content(space: Space, env: EnvironmentParameters) -> Literal["numbers", "integers", "picture"]:
    """What a grid holds. Floats are a picture if resized, or with channels and a pixel's range."""
    if not isinstance(space, spaces.Box) or len(space.shape) < 2:
        return "numbers"
    if not np.issubdtype(space.dtype, np.floating):
        return "integers"
    is_resized = env.desired_observation_width and env.desired_observation_height
    looks_like_pixels = len(space.shape) > 2 and space.low.min() >= -1 and space.high.max() <= 255
    return "picture" if is_resized or looks_like_pixels else "numbers"


_NUMBER_DTYPES = [np.dtype(code) for code in "?bBhHiIlLqQefdg"]
_DIMMEST_PICTURE = 16
"""In a picture that has never been this bright, fractions are more than rounding."""


class _ObservationPart:
    """One leaf of the observation space, and how its values become frames."""

    def __init__(
        self, name: str, path: Path, space: Space, env: EnvironmentParameters, interpolation: str
    ) -> None:
        self.name = name
        self.path = path
        self.space = space
        self.key = input_key(name)
        self.shape = space.shape or ()
        if 0 in self.shape:
            raise InputError(f"The observation's part {name!r} is empty: {space}. Leave it out.")
        has_pixels = isinstance(space, spaces.Box) and holds_pixels(space)
        self.dtype = np.uint8 if has_pixels else np.float32
        self._has_been_bright = False
        self._integer_dtype = None
        """The dtype that must be able to hold each value, if values are stored as whole numbers."""
        if has_pixels or not isinstance(space, spaces.Box):
            self._integer_dtype = np.dtype(np.uint8 if has_pixels else space.dtype)
        self.safe_dtypes = frozenset(
            dtype
            for dtype in _NUMBER_DTYPES
            if self._integer_dtype is None or np.can_cast(dtype, self._integer_dtype)
        )
        """An array of one of these holds no value that the space's dtype would destroy."""

        self.convert: Callable[[Any], Array]
        self.is_identity: bool
        """Whether an array of the right shape is its own frame, and need only be copied."""
        if not isinstance(space, spaces.Box):
            self.convert = self._one_hot
            self.is_identity = False
            example = space.sample()
        elif len(self.shape) < 2:
            self.convert = self._vector
            self.is_identity = len(self.shape) == 1
            example = np.zeros(self.shape)
        else:
            # OpenCV is slow to import, and only images need it.
            from coach.preprocessing import images

            self._filter = images.ImageFilter(self.shape, env, interpolation)
            self._grey = images.grey
            self.convert = self._image
            self.is_identity = self._filter.is_identity
            example = np.zeros(self.shape)

        *grid, width = self.convert(example).shape
        stack = 1 if name == MEASUREMENTS else env.observation_stack_size
        self.input = Input(
            (*grid, width * stack),
            "uint8" if has_pixels else "float32",
            stack,
            _content(space, env),
            options=int(space.n) if isinstance(space, spaces.Discrete) else 0,
        )

    def _array(self, value: Any) -> Array:
        return np.asarray(self._numbers(value), self.dtype)

    def _numbers(self, value: Any) -> Array:
        """Return a value as an array of numbers, all of which the space's dtype can hold."""
        try:
            array = np.asarray(value)
            if array.dtype in self.safe_dtypes:
                return array
            if array.dtype.kind in "OSU":  # such as a row of a table, or of a CSV file
                array = np.reshape([float(each) for each in array.flat], array.shape)
        except (TypeError, ValueError, OverflowError, RuntimeError):
            array = np.array(None)
        if array.dtype.kind not in "biuf":
            raise self._mismatch(f"is not an array of numbers ({reprlib.repr(value)})")
        if self._integer_dtype is not None and not self._is_picture_in_floats(array):
            with np.errstate(invalid="ignore"):
                is_lost = array.astype(self._integer_dtype) != array
            if np.count_nonzero(is_lost):
                dtype = self._integer_dtype
                advice = "Give whole numbers that fit, or declare a Box of float32."
                raise self._mismatch(f"has {array[is_lost][0]:g}, which is no {dtype}", advice)
        return array

    def _is_picture_in_floats(self, array: Array) -> bool:
        """Whether these are pixels up to 255 with fractions, as after resizing, and not up to 1."""
        if self.dtype != np.uint8 or len(self.shape) < 2 or array.dtype.kind != "f":
            return False
        # Resizing can overshoot a little, and the conversion to bytes rounds towards zero.
        if not array.size or not -1 < array.min() <= (brightest := array.max()) < 256:
            return False
        if brightest >= _DIMMEST_PICTURE:
            self._has_been_bright = True  # so that a later dark frame is no mistake
        return self._has_been_bright

    def _vector(self, value: Any) -> Array:
        vector = self._array(value)
        if vector.shape != self.shape and vector.size != math.prod(self.shape):
            raise self._mismatch(f"has the shape {vector.shape}")
        return vector.ravel()

    def _one_hot(self, value: Any) -> Array:
        array = self._numbers(value).astype(self.space.dtype)
        if not self.space.contains(array):
            raise self._mismatch(f"is {value!r}")
        return np.asarray(spaces.flatten(self.space, array), np.float32)

    def _image(self, value: Any) -> Array:
        image = self._array(value)
        if len(self.shape) == 2 and image.shape == (*self.shape, 3):
            image = self._grey(image)  # a policy that learned from grey frames can take colour
        if image.shape != self.shape:
            raise self._mismatch(f"has the shape {image.shape}")
        return self._filter(image)

    def _mismatch(self, finding: str, advice: str = "") -> InputError:
        which = f"The observation's part {self.name!r}" if self.path else "The observation"
        return InputError(f"{which} {finding}, but its space is {self.space}. {advice}".strip())

    def frame(self, observation: Any) -> Array:
        """Pick this part out of a whole observation, and preprocess it."""
        try:
            value = pick(observation, self.path) if self.path else observation
        except (LookupError, TypeError):
            raise self._mismatch("is missing") from None
        if (
            self.is_identity
            and type(value) is np.ndarray
            and value.shape == self.shape
            and value.dtype in self.safe_dtypes
        ):
            return value
        return self.convert(value)


class Preprocessor:
    """Preprocesses raw observations into a row of a batch, which also holds the frame stack.

    Args:
        space: the raw observation space.
        env: says how to crop, resize, grey and stack.
        interpolation: the filter that resizes images.
        label_images: the parts that are resized without blending their pixels.
        agent_id: an agent's number and how many share its policy, to be added as a one-hot input.
    """

    def __init__(
        self,
        space: Space,
        env: EnvironmentParameters,
        interpolation: str,
        label_images: Collection[str] = (),
        agent_id: tuple[int, int] | None = None,
    ) -> None:
        check_observation_size(space, env)
        self._parts = []
        for path, leaf in leaves(space, "observation"):
            name = ".".join(map(str, path)) or "observation"
            resize = "nearest" if name in label_images else interpolation
            self._parts.append(_ObservationPart(name, path, leaf, env, resize))
        self.inputs = {part.name: part.input for part in self._parts}
        if not self._parts or len(self.inputs) < len(self._parts):
            raise InputError(f"The observation space {space} is empty, or repeats a name.")
        self._which_agent = None
        if agent_id:
            if WHICH_AGENT in self.inputs:
                raise InputError(
                    f"The observation has a part {WHICH_AGENT!r}, a name that Coach needs for a "
                    "shared policy. Rename it, or set agent.observe_agent_id = False."
                )
            number, count = agent_id
            self._which_agent = np.arange(count) == number
            self.inputs[WHICH_AGENT] = Input((count,), "float32", options=count)
        first = self._parts[0]
        is_one_array = not first.path and not agent_id
        self.is_identity = is_one_array and first.is_identity and first.input.stack == 1
        """Whether the observation is one array that need only be copied."""
        self.safe_dtypes = first.safe_dtypes
        """The dtypes in which that array needs no look at its values."""

    def start(self, observation: Any, batch: Arrays, row: int) -> None:
        """Begin an episode: fill the row's stack with copies of its first frame."""
        for part in self._parts:
            frame = part.frame(observation)
            if part.input.stack > 1:
                frame = np.concatenate([frame] * part.input.stack, axis=-1)
            batch[part.key][row] = frame
        if self._which_agent is not None:
            batch[input_key(WHICH_AGENT)][row] = self._which_agent

    def advance(self, observation: Any, batch: Arrays, row: int) -> None:
        """Drop the oldest frame of the row's stack, and add this observation's."""
        for part in self._parts:
            frame = part.frame(observation)
            if part.input.stack == 1:
                batch[part.key][row] = frame
                continue
            stack = batch[part.key][row]
            width = frame.shape[-1]
            # One move of the whole buffer shifts every pixel's frames. What crosses into the
            # previous pixel lands where the new frame goes.
            flat = stack.reshape(-1)
            flat[:-width] = flat[width:]
            stack[..., -width:] = frame

    def picture(self, observation: Any) -> Array | None:
        """Return the first image in a raw observation, as grey or RGB, for display."""
        for part in self._parts:
            if part.dtype == np.uint8 and len(part.shape) >= 2:
                from coach.preprocessing.images import channels_last

                image = channels_last(np.array(pick(observation, part.path), np.uint8))
                return image if image.shape[-1] == 3 else image[..., -1]
        return None
