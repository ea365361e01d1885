"""Cameras and the collision sensor, whose data arrives on other threads, frame by frame."""

from queue import Empty, SimpleQueue
from typing import Any

import carla
import cv2
import numpy as np

from ..driving.cameras import FARTHEST, CameraKind, CameraSpec, Tag, encode_depth
from ..driving.task import Image
from .world import ActorGroup

BLUEPRINTS = {
    CameraKind.COLOUR: "sensor.camera.rgb",
    CameraKind.DEPTH: "sensor.camera.depth",
    CameraKind.TAGS: "sensor.camera.semantic_segmentation",
}
KNOWN_TAGS = np.array([tag if tag < len(Tag) else Tag.OTHER for tag in range(256)], np.uint8)


class CameraSensor:
    """A camera on the car, and the queue of its images."""

    def __init__(self, actors: ActorGroup, spec: CameraSpec, car: Any) -> None:
        blueprint = actors.world.blueprint(BLUEPRINTS[spec.kind])
        blueprint.set_attribute("image_size_x", str(spec.width))
        blueprint.set_attribute("image_size_y", str(spec.height))
        blueprint.set_attribute("fov", str(spec.field_of_view))
        if spec.kind is CameraKind.COLOUR:
            blueprint.set_attribute("enable_postprocess_effects", str(spec.effects))
        mount = carla.Transform(
            carla.Location(spec.ahead, spec.right, spec.up),
            carla.Rotation(spec.pitch, spec.yaw, spec.roll),
        )
        self._kind = spec.kind
        self._arrivals: SimpleQueue[Any] = SimpleQueue()
        self._image: Any = None
        actors.listen(actors.attach(blueprint, mount, car), self._arrivals.put)

    @property
    def has_image(self) -> bool:
        """Whether any image has arrived yet."""
        return self._image is not None

    def wait_for(self, frame: int, timeout: float) -> bool:
        """Wait for the image of `frame`, dropping older ones. Return whether it came in time."""
        try:
            while self._image is None or self._image.frame < frame:
                self._image = self._arrivals.get(timeout=timeout)
        except Empty:
            return False
        if self._image.frame > frame:
            raise RuntimeError("it ran ahead of the car, so another client must be stepping it")
        return True

    def image(self) -> Image:
        """The latest image as the task defines it, in memory that the client will not reuse."""
        image = self._image
        bgra = np.frombuffer(image.raw_data, np.uint8).reshape(image.height, image.width, 4)
        if self._kind is CameraKind.COLOUR:
            return np.asarray(cv2.cvtColor(bgra, cv2.COLOR_BGRA2RGB))
        if self._kind is CameraKind.TAGS:
            return KNOWN_TAGS.take(bgra[..., 2])
        # Blue is the highest of three bytes, and alpha is not part of the number.
        return encode_depth((bgra.view(">u4")[..., 0] >> 8) * np.float32(FARTHEST / (2**24 - 1)))


class CollisionSensor:
    """The car's collision sensor, and the queue of its events."""

    def __init__(self, actors: ActorGroup, car: Any) -> None:
        self._events: SimpleQueue[Any] = SimpleQueue()
        self._last_ignored_frame = -1
        blueprint = actors.world.blueprint("sensor.other.collision")
        actors.listen(actors.attach(blueprint, carla.Transform(), car), self._events.put)

    def ignore_until(self, frame: int) -> None:
        """Drop the events of this frame and of earlier ones, however late they arrive."""
        self._last_ignored_frame = frame

    def poll(self) -> list[Any]:
        """The actors whose touch was reported since the last call. A late report is not lost."""
        events = [self._events.get() for _ in range(self._events.qsize())]
        return [event.other_actor for event in events if event.frame > self._last_ignored_frame]
