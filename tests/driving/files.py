"""Files that the driving tests share."""

import cmath
import math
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


def chain_of_roads(lengths, width=3.5, curvature=0.0):
    """OpenDRIVE text for linked roads that start eastwards, and end in a dead end.

    As in CARLA's own maps, each has two lanes each way, and a long one has two lane sections.
    """

    def lane(number):
        return (
            f'<lane id="{number}" type="driving"><link><predecessor id="{number}"/>'
            f'<successor id="{number}"/></link>'
            f'<width sOffset="0" a="{width}" b="0" c="0" d="0"/></lane>'
        )

    def link(kind, road, contact):
        if not 1 <= road <= len(lengths):
            return ""
        return f'<{kind} elementType="road" elementId="{road}" contactPoint="{contact}"/>'

    lanes = (
        f'<left>{lane(2)}{lane(1)}</left><center><lane id="0" type="none"/></center>'
        f"<right>{lane(-1)}{lane(-2)}</right>"
    )
    roads, start, heading = [], 0j, 0.0
    for road, length in enumerate(lengths, start=1):
        bend = curvature if road > 1 else 0.0
        shape = f'<arc curvature="{bend}"/>' if bend else "<line/>"
        stations = (0, length / 2) if length > 20 else (0,)
        sections = "".join(f'<laneSection s="{s}">{lanes}</laneSection>' for s in stations)
        roads.append(
            f'<road id="{road}" length="{length}" junction="-1"><link>'
            f"{link('predecessor', road - 1, 'end')}{link('successor', road + 1, 'start')}</link>"
            f'<planView><geometry s="0" x="{start.real}" y="{start.imag}" hdg="{heading}" '
            f'length="{length}">{shape}</geometry></planView><lanes>{sections}</lanes></road>'
        )
        chord = 2 * math.sin(bend * length / 2) / bend if bend else length
        start += cmath.rect(chord, heading + bend * length / 2)
        heading += bend * length
    header = "<header><geoReference>+lat_0=0 +lon_0=0</geoReference></header>"
    return f"<OpenDRIVE>{header}{''.join(roads)}</OpenDRIVE>"
