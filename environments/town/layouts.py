"""The streets of the two towns, in metres as `east + 1j * north`."""

from coach.errors import InputError, did_you_mean

from .streets import Street

Layout = tuple[Street, ...]

LAYOUTS: dict[str, Layout] = {
    "town1": (
        (100, 0, 100j),
        (100, 100 + 100j),
        (100, 145, 190 - 35j, 250 - 35j),
        (100j, 100 + 100j),
        (100j, 145j, -30 + 185j, -30 + 250j, 100 + 250j, 100 + 190j),
        (100 + 100j, 100 + 190j),
        (100 + 100j, 210 + 100j),
        (100 + 190j, 210 + 190j),
        (210 + 100j, 210 + 190j),
        (210 + 100j, 255 + 100j, 290 + 70j, 350 + 70j),
        (250 - 35j, 250 + 20j, 210 + 55j, 210 + 100j),
        (250 - 35j, 350 - 35j, 350 + 70j),
        (350 + 70j, 350 + 150j, 310 + 190j, 210 + 190j),
    ),
    "town2": (
        (90, 35, -10 + 35j, -10 + 80j),
        (90, 90 + 80j),
        (90, 170, 170 + 80j),
        (-10 + 80j, 90 + 80j),
        (-10 + 80j, -10 + 150j, 75 + 150j, 115 + 180j, 170 + 180j),
        (90 + 80j, 170 + 80j),
        (170 + 80j, 170 + 180j),
        (170 + 80j, 250 + 80j, 275 + 130j, 250 + 180j, 170 + 180j),
    ),
}


def find_layout(level: str) -> Layout:
    """The layout of that name, in any letter case."""
    if level.lower() not in LAYOUTS:
        raise InputError(
            f"The embedded town has no level {level!r}.{did_you_mean(level, LAYOUTS)} "
            f"Its levels are {', '.join(LAYOUTS)} and OpenDRIVE files (.xodr). CARLA's other maps "
            "need a server: set CARLA_ROOT or env.servers."
        )
    return LAYOUTS[level.lower()]
