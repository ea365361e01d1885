"""The byte layouts and the sockets of CARLA 0.9.16's protocol, from the server's side."""

import socket
import struct
import threading
from collections import defaultdict
from contextlib import suppress

import msgpack

STATE, COLLISION = 17, 0
CAMERAS = {
    "sensor.camera.rgb": 13,
    "sensor.camera.depth": 1,
    "sensor.camera.semantic_segmentation": 14,
}
BOOL, INT, FLOAT, STRING = 1, 2, 3, 4
SPEED_LIMIT = 30.0
COLOURS = ["red", "yellow", "green", "off"]
VOID = [[False]]


def value(result):
    return [[1, result]]


def error(message):
    return [[0, [message]]]


def state(episode, delta, records):
    return struct.pack("<Qdf3iB3x", episode, 0.0, delta, 0, 0, 0, 0) + b"".join(records)


def actor_record(actor_id, location, rotation, velocity, colour=None):
    """An actor's part of the state. Only a traffic light has a colour."""
    motion = struct.pack("<IB15f", actor_id, 1, *location, *rotation, *velocity, *[0] * 6)
    if colour:
        return motion + struct.pack("<53xB", COLOURS.index(colour))
    return motion + struct.pack("<19xf31x", SPEED_LIMIT)


def physics_control(steering_lock):
    """A car's engine, gears, body and wheels, of which only the wheels' angles mean anything."""
    curve, origin = [[0.0, 1.0], [10.0, 1.0]], [0.0] * 3
    angles = [steering_lock, steering_lock, 0.0, 0.0]
    wheels = [[2.0, 0.25, angle, *[1.0] * 6, origin] for angle in angles]
    return [curve, *[1.0] * 5, True, *[1.0] * 3, [], 1500.0, 0.3, origin, curve, wheels, False]


def image(width, height, fov, bgra):
    return struct.pack("<IIf", width, height, fov) + bgra


def listen(port, serve):
    """Give each connection to a loopback port a thread that runs `serve`. Returns the port."""
    listener = socket.create_server(("127.0.0.1", port))

    def run(connection):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with connection, suppress(OSError):
            serve(connection)

    def accept():
        while True:
            threading.Thread(target=run, args=(listener.accept()[0],), daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    return listener.getsockname()[1]


def serve_calls(connection, dispatch):
    unpacker = msgpack.Unpacker()
    while data := connection.recv(65536):
        unpacker.feed(data)
        for *head, method, (_, *arguments) in unpacker:
            result = dispatch(method, arguments)
            if len(head) == 2:  # a notification has no number, and gets no reply
                failure = None if result is not None else f"no such method: {method}"
                connection.sendall(msgpack.packb([1, head[1], failure, result]))


class Streams:
    """Numbered streams, each of which the client subscribes to on a connection of its own."""

    def __init__(self, port):
        self._subscribers = defaultdict(list)
        self._lock = threading.Lock()
        self._port = listen(port, self._subscribe)

    def token(self, stream):
        return struct.pack("<IHBB16s", stream, self._port, 1, 1, socket.inet_aton("127.0.0.1"))

    def publish(self, stream, kind, frame, payload):
        header = struct.pack("<IQQd6f", 48 + len(payload), kind, frame, frame / 10, *[0] * 6)
        with self._lock:
            for connection in self._subscribers.get(stream, ()):
                with suppress(OSError):
                    connection.sendall(header + payload)

    def subscriptions(self):
        with self._lock:
            return sum(map(len, self._subscribers.values()))

    def _subscribe(self, connection):
        if len(request := connection.recv(4, socket.MSG_WAITALL)) == 4:
            (stream,) = struct.unpack("<I", request)
            with self._lock:
                self._subscribers[stream].append(connection)
            try:
                connection.recv(1)  # until the client hangs up
            finally:
                with self._lock:
                    self._subscribers[stream].remove(connection)
