"""How every executor ends its work early."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from coach.training.interrupts import Interrupts


@contextmanager
def stopping(is_busy: Callable[[], object], close: Callable[[], None]) -> Iterator[Interrupts]:
    """Closes whatever still runs when the block ends, and only then passes an interrupt on."""
    with Interrupts() as interrupts:
        try:
            yield interrupts
        finally:
            if is_busy():
                close()
    if interrupts.received:
        raise KeyboardInterrupt
