"""Files that the driving tests share."""

from pathlib import Path

EIGHT = Path(__file__).with_name("eight.xodr")


def ini(folder, **sections):
    """The path of a new settings file. `Sensor_a="FOV=60"` is the section [CARLA/Sensor/a]."""
    path = folder / "settings.ini"
    blocks = [
        "\n".join([f"[CARLA/{name.replace('_', '/')}]", *entries.split(), ""])
        for name, entries in sections.items()
    ]
    path.write_text("".join(blocks))
    return str(path)
