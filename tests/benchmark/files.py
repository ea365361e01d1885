"""Route files of both formats on the figure of eight, and a way to write others."""

from pathlib import Path

ROUTES_1 = Path(__file__).with_name("routes_1.xml")
ROUTES_2 = Path(__file__).with_name("routes_2.xml")


def route_file(folder, *routes):
    """A new file in the format of 2.x. A route is its town, and then its points on CARLA's axes."""
    elements = []
    for number, (town, *points) in enumerate(routes):
        positions = "".join(f'<position x="{x!r}" y="{y!r}" z="0"/>' for x, y in points)
        elements.append(
            f'<route id="{number}" town="{town}"><waypoints>{positions}</waypoints></route>'
        )
    path = folder / "routes.xml"
    path.write_text(f"<routes>{''.join(elements)}</routes>")
    return path
