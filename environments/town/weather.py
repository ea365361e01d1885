"""CARLA's weathers, as far as the town has them: the colours of the sky and of the light."""

from typing import NamedTuple

from .scenery import Colour


class Weather(NamedTuple):
    zenith: Colour = (104, 158, 222)
    haze: Colour = (206, 222, 236)
    """The sky at the horizon, into which far things fade."""
    light: Colour | None = None
    """Factors on the whole picture's red, green and blue."""


SKIES = {  # the share of the sky that is cloud, and the brightness
    "Clear": (0.0, 1.0),
    "Cloudy": (0.8, 0.9),
    "Wet": (0.2, 0.85),
    "WetCloudy": (0.8, 0.8),
    "SoftRain": (0.9, 0.75),
    "MidRain": (1.0, 0.68),
    "MidRainy": (1.0, 0.68),
    "HardRain": (1.0, 0.58),
}
SUNSET = Weather((110, 130, 200), (255, 204, 170), (0.92, 0.76, 0.66))
OVERCAST = Weather((160, 166, 176), (204, 206, 210))


def find_weather(name: str) -> Weather:
    if name in ("Default", "ClearNoon"):
        return Weather()
    clear = SUNSET if name.endswith("Sunset") else Weather()
    cloud, brightness = SKIES[name.removesuffix("Sunset").removesuffix("Noon")]
    return Weather(
        _mixed(clear.zenith, OVERCAST.zenith, cloud),
        _mixed(clear.haze, OVERCAST.haze, cloud),
        _mixed((0, 0, 0), clear.light or (1, 1, 1), brightness),
    )


def _mixed(first: Colour, second: Colour, share: float) -> Colour:
    red, green, blue = (a + share * (b - a) for a, b in zip(first, second, strict=True))
    return red, green, blue
