"""What to tell a user who lacks one of the optional simulators."""

from coach.errors import InputError

PACKAGES = {
    "box2d": '"gymnasium[box2d]"',
    "carla": "carla==0.9.16",
    "mujoco": '"gymnasium[mujoco]"',
    "pettingzoo": "pettingzoo mpe2 lbforaging",
    "procgen": "envpool PyQt5-Qt5",
}
_PLATFORMS = {
    "carla": " It exists for Python up to 3.12, on x86-64 Windows and Linux (glibc 2.31 or later).",
}


def missing_extra(needed_by: str, extra: str) -> InputError:
    """The error that says how to install an extra."""
    return InputError(
        f"{needed_by} needs the {extra!r} extra, which is not installed. Run "
        f'`pip install {PACKAGES[extra]}`, or `pip install ".[{extra}]"` in a checkout of Coach.'
        f"{_PLATFORMS.get(extra, '')}"
    )
