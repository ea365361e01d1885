"""The pygame window for keyboard play and for watching a run."""

import os
import textwrap

import numpy as np

from coach.env_spec import Array
from coach.errors import InputError

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
os.environ.setdefault("SDL_FRAMEBUFFER_ACCELERATION", "0")  # MuJoCo needs OpenGL to itself
import pygame

_SIZE = (800, 600)
_FONT_SIZE = 28


class NoDisplayError(InputError):
    """There is no display on which to open a window."""

    def __init__(self, cause: str) -> None:
        super().__init__(
            f"Keyboard play needs a display, and there is none ({cause}). Play on a desktop, "
            "or connect with `ssh -X`. `coach record` needs no display."
        )
        self.cause = cause


class Window:
    """A resizable window that shows pictures or text, and tracks the keyboard."""

    def __init__(self, size: tuple[int, int] = _SIZE) -> None:
        self.closed = False
        """Whether the person has pressed Esc, or asked to close it."""
        self._held: list[int] = []
        self._tapped: list[int] = []
        try:
            pygame.display.init()
            if (driver := pygame.display.get_driver()) in ("dummy", "offscreen"):
                raise pygame.error(f"SDL found only its {driver} driver")
            pygame.display.set_mode(size, pygame.RESIZABLE)
        except pygame.error as error:
            self.close()
            raise NoDisplayError(str(error)) from None
        pygame.key.stop_text_input()  # or a held letter may open the system's menu of accents
        pygame.font.init()
        self._font = pygame.font.Font(None, _FONT_SIZE)

    def show(self, view: Array | str, title: str) -> None:
        """Draw a text, or a grey or RGB picture scaled to fit."""
        screen = pygame.display.get_surface()
        assert screen
        screen.fill("black")
        if isinstance(view, str):
            lines = [part for line in view.splitlines() for part in textwrap.wrap(line, 70)]
            screen.blit(self._font.render("\n".join(lines[:40]), True, "white"), (20, 20))
        else:
            colour = view if view.ndim == 3 else np.dstack([view] * 3)
            picture = pygame.surfarray.make_surface(colour.swapaxes(0, 1))
            place = picture.get_rect().fit(screen.get_rect())
            screen.blit(pygame.transform.scale(picture, place.size), place)
        pygame.display.flip()
        pygame.display.set_caption(title)

    def listen(self) -> None:
        """Handle pending events: keys, redraws, and requests to close."""
        for event in pygame.event.get():
            if event.type == pygame.QUIT or getattr(event, "key", None) == pygame.K_ESCAPE:
                self.closed = True
            elif event.type == pygame.KEYDOWN:
                self._held.append(event.key)
                self._tapped.append(event.key)
            elif event.type == pygame.KEYUP:
                self._held = [key for key in self._held if key != event.key]
            elif event.type == pygame.WINDOWEXPOSED:
                pygame.display.flip()

    def take_keys(self) -> list[int]:
        """The held keys, oldest first, including any that were tapped since the last call."""
        tapped = self._tapped
        self._tapped = []
        return [key for key in self._held if key not in tapped] + tapped

    def key_name(self, key: int) -> str:
        return pygame.key.name(key) or f"key {key}"

    def close(self) -> None:
        pygame.display.quit()
