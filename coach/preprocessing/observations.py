"""The preprocessing that all simulators share: any observation becomes named, stacked arrays."""

import math
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from gymnasium import spaces

from coach.env_spec import MEASUREMENTS, Array, Arrays, Input, input_key
from coach.errors import InputError
from coach.parameters import EnvironmentParameters
from coach.preprocessing.spaces import Path, Space, leaves, pick


def _holds_pixels(space: spaces.Box) -> bool:
    if space.dtype == np.uint8:
        return bool(space.high.max() > 127)
    is_grid = len(space.shape) >= 2 and np.issubdtype(space.dtype, np.integer)
    return is_grid and (space.low.min(), space.high.max()) == (0, 255)


class _Part:
    """One leaf of the observation space, and how its values become frames."""

    def __init__(
        self, name: str, path: Path, space: Space, env: EnvironmentParameters, interpolation: str
    ) -> None:
        self.name, self.path, self.space, self.key = name, path, space, input_key(name)
        is_box = isinstance(space, spaces.Box)
        if 0 in (space.shape or ()):
            raise InputError(f"The observation's part {name!r} is empty: {space}. Leave it out.")
        pixels = isinstance(space, spaces.Box) and _holds_pixels(space)
        self.dtype = np.uint8 if pixels else np.float32
        self.shape = space.shape or ()
        self.convert: Callable[[Any], Array] = self._vector if is_box else self._one_hot
        if is_box and len(self.shape) >= 2:
            from coach.preprocessing import (
                images,  # OpenCV is slow to import, and vectors do without
            )

            self._filter = images.ImageFilter(self.shape, env, interpolation)
            self._grey = images.grey
            self.convert = self._image
        *grid, width = self.convert(np.zeros(self.shape) if is_box else space.sample()).shape
        stack = 1 if name == MEASUREMENTS else env.observation_stack_size
        # A frame that is no more than a copy, which writing it into the batch makes anyway.
        self.is_ready = (
            is_box and self.shape == (*grid, width) and (not grid or self._filter.is_idle)
        )
        self.input = Input((*grid, width * stack), "uint8" if pixels else "float32", stack)

    def _array(self, value: Any) -> Array:
        try:
            return np.asarray(value, self.dtype)
        except (TypeError, ValueError):
            raise self._wrong("is not an array of numbers") from None

    def _vector(self, value: Any) -> Array:
        vector = self._array(value)
        if vector.shape != self.shape and vector.size != math.prod(self.shape):
            raise self._wrong(f"has the shape {vector.shape}")
        return vector.ravel()

    def _one_hot(self, value: Any) -> Array:
        if not self.space.contains(np.asarray(value).astype(self.space.dtype)):
            raise self._wrong(f"is {value!r}")
        return np.asarray(spaces.flatten(self.space, np.asarray(value)), np.float32)

    def _image(self, value: Any) -> Array:
        image = self._array(value)
        if len(self.shape) == 2 and image.shape == (*self.shape, 3):
            image = self._grey(image)  # a policy that learned from grey frames can take colour
        if image.shape != self.shape:
            raise self._wrong(f"has the shape {image.shape}")
        return self._filter(image)

    def _wrong(self, finding: str) -> InputError:
        which = f"The observation's part {self.name!r}" if self.path else "The observation"
        return InputError(f"{which} {finding}, but its space is {self.space}.")

    def frame(self, observation: Any) -> Array:
        try:
            value = pick(observation, self.path) if self.path else observation
        except (LookupError, TypeError):
            raise self._wrong("is missing") from None
        if self.is_ready and type(value) is np.ndarray and value.shape == self.shape:
            return value
        return self.convert(value)


class Preprocessor:
    """Writes raw observations into a row of a batch, which also holds the stack of frames."""

    def __init__(
        self,
        space: Space,
        env: EnvironmentParameters,
        interpolation: str,
        label_images: Collection[str] = (),
    ) -> None:
        self._parts = []
        for path, leaf in leaves(space, "observation"):
            name = ".".join(map(str, path)) or "observation"
            resize = "nearest" if name in label_images else interpolation
            self._parts.append(_Part(name, path, leaf, env, resize))
        self.inputs = {part.name: part.input for part in self._parts}
        if not self._parts or len(self.inputs) < len(self._parts):
            raise InputError(f"The observation space {space} is empty, or repeats a name.")
        first = self._parts[0]
        self.is_idle = not first.path and first.is_ready and first.input.stack == 1

    def start(self, observation: Any, batch: Arrays, row: int) -> None:
        """Begin an episode: the whole stack is its first frame."""
        for part in self._parts:
            frame, stack = part.frame(observation), part.input.stack
            batch[part.key][row] = frame if stack == 1 else np.concatenate([frame] * stack, axis=-1)

    def advance(self, observation: Any, batch: Arrays, row: int) -> None:
        """Drop the oldest frame and add this one."""
        for part in self._parts:
            frame = part.frame(observation)
            if part.input.stack == 1:
                batch[part.key][row] = frame
                continue
            stack, width = batch[part.key][row], frame.shape[-1]
            # One move of the whole buffer shifts every pixel's frames. What crosses into the
            # previous pixel lands where the new frame goes.
            flat = stack.reshape(-1)
            flat[:-width] = flat[width:]
            stack[..., -width:] = frame

    def picture(self, observation: Any) -> Array | None:
        """The first image in a raw observation, as grey or RGB, for people to look at."""
        for part in self._parts:
            if part.dtype == np.uint8 and len(part.shape) >= 2:
                from coach.preprocessing.images import channels_last

                image = channels_last(np.array(pick(observation, part.path), np.uint8))
                return image if image.shape[-1] == 3 else image[..., -1]
        return None
