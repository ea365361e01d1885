"""Driving Debian's Firefox by WebDriver BiDi. Playwright needs a build of its own."""

import json
import re
import subprocess
import time
from contextlib import contextmanager

from websockets.sync.client import connect

OFFLINE = {
    "network.dns.disabled": True,  # the page is opened by its IP address
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "browser.region.update.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.push.connection.enabled": False,
    "media.gmp-manager.updateEnabled": False,
}
KEYS = {"ArrowRight": "\ue014", "Space": " "}


class Tab:
    """Firefox's one tab. `errors` gathers what its pages have thrown or logged as errors."""

    def __init__(self, socket):
        self._socket = socket
        self.errors = []
        self._send("session.new", capabilities={})
        self._send("session.subscribe", events=["log.entryAdded"])
        self._context = self._send("browsingContext.getTree")["contexts"][0]["context"]

    def _send(self, method, **params):
        self._socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        while (message := json.loads(self._socket.recv(timeout=120)))["type"] == "event":
            if message["params"]["level"] == "error":
                self.errors.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]

    def command(self, method, **params):
        return self._send(method, context=self._context, **params)

    def evaluate(self, expression):
        """The value of a JavaScript expression, in which `$` finds an element."""
        source = (
            f"(($) => JSON.stringify(({expression}) ?? null))((s) => document.querySelector(s))"
        )
        target = {"context": self._context}
        answer = self._send("script.evaluate", expression=source, target=target, awaitPromise=False)
        assert answer["type"] == "success", answer["exceptionDetails"]["text"]
        return json.loads(answer["result"]["value"])

    def expect(self, expression, value):
        """Wait until an expression has this value."""
        deadline = time.monotonic() + 30
        while (found := self.evaluate(expression)) != value:
            assert time.monotonic() < deadline, f"{expression} is {found!r}, not {value!r}"
            time.sleep(0.1)

    def press(self, key):
        steps = [{"type": kind, "value": KEYS[key]} for kind in ("keyDown", "keyUp")]
        self.command("input.performActions", actions=[{"type": "key", "id": "k", "actions": steps}])

    def drag(self, selector, start=0.5, end=0.5):
        """Press and release the mouse at these shares of an element's width. By default, click."""
        self.evaluate(f"$({selector!r}).scrollIntoView({{ block: 'center' }})")
        box = self.evaluate(f"$({selector!r}).getBoundingClientRect()")
        y = round(box["y"] + box["height"] / 2)
        first, last = (
            {"type": "pointerMove", "x": round(box["x"] + share * box["width"]), "y": y}
            for share in (start, end)
        )
        steps = [
            first,
            {"type": "pointerDown", "button": 0},
            last,
            {"type": "pointerUp", "button": 0},
        ]
        self.command(
            "input.performActions", actions=[{"type": "pointer", "id": "m", "actions": steps}]
        )


@contextmanager
def firefox(profile):
    """Start Firefox without its background networking, with a new profile in this folder."""
    profile.mkdir()
    lines = [f'user_pref("{name}", {json.dumps(value)});' for name, value in OFFLINE.items()]
    (profile / "user.js").write_text("\n".join(lines))
    log = profile / "output.txt"
    command = ["firefox-esr", "--headless", "--remote-debugging-port=0", "--profile", profile]
    with log.open("w") as output:
        process = subprocess.Popen([*command, "about:blank"], stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + 120
        while not (address := re.search(r"(ws://127\.0\.0\.1:\d+)\n", log.read_text())):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        with connect(
            f"{address[1]}/session", proxy=None, max_size=None, open_timeout=120
        ) as socket:
            yield Tab(socket)
    finally:
        process.terminate()
        process.wait()
