"""What to tell a user who lacks one of the optional simulators."""

from coach.errors import InputError

PACKAGES = {
    "box2d": '"gymnasium[box2d]"',
    "mujoco": '"gymnasium[mujoco]"',
    "procgen": "envpool PyQt5-Qt5",
}


def missing_extra(level: str, extra: str) -> InputError:
    return InputError(
        f"{level} needs the {extra!r} extra, which is not installed. Run "
        f'`pip install {PACKAGES[extra]}`, or `pip install ".[{extra}]"` in a checkout of Coach.'
    )
