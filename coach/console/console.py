"""What a run says to its user."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

from coach.console import heartbeat
from coach.console.output import OutputError, is_output_lost, print_to_stderr
from coach.runs.counters import Budget, Counters


class Console:
    """Prints a run's messages, and shows its progress.

    Args:
        quiet: print only notices and warnings.
        summary: print the figures at the end of a run.
        bar: show progress as a bar on a terminal or in a notebook. If not, they get plain lines.
        shows_phases: name a long phase every few seconds. By default, unless it is quiet.
    """

    def __init__(
        self,
        *,
        quiet: bool = False,
        summary: bool = True,
        bar: bool = True,
        shows_phases: bool | None = None,
    ) -> None:
        self.summary = summary
        self._quiet = quiet
        self._shows_phases = not quiet if shows_phases is None else shows_phases
        self._may_draw_bar = bar and not quiet
        self._heartbeat: heartbeat.Heartbeat | None = None

    def say(self, text: str) -> None:
        """Print a line, unless the console is quiet."""
        if not self._quiet:
            self.notice(text)

    def notice(self, text: str) -> None:
        """Print a line that the user must see."""
        print(text, flush=True)

    def parting_notice(self, text: str) -> None:
        """Print a notice as a run ends early, to standard error if standard output has failed."""
        if not is_output_lost():
            with suppress(OutputError, OSError):
                self.notice(text)
                return
        print_to_stderr(text)

    def warn(self, text: str) -> None:
        print_to_stderr(f"Warning: {text}")

    @contextmanager
    def showing_phases(self) -> Iterator[None]:
        """Within this block, long phases and progress are shown."""
        if not self._shows_phases:
            yield
            return
        with heartbeat.heartbeat() as self._heartbeat:
            yield

    def showing_progress(self, describe: heartbeat.DescribePhase) -> AbstractContextManager[None]:
        """Enter a phase whose figures `describe` gives."""
        return heartbeat.progress(describe, with_bar=self._may_draw_bar)

    # The training thread calls these three, so a subclass can tell a run that works from one that
    # hangs. What the user sees comes from the heartbeat's thread, which cannot.

    @contextmanager
    def training(self, budget: Budget) -> Iterator[None]:
        """Surrounds the training loop and the final evaluation."""
        yield

    def progress(self, counters: Counters, metrics: dict[str, float]) -> None:
        """Called after each pass of the training loop, with the latest value of each metric."""
        if self._heartbeat and self._heartbeat.failure_to_write:
            raise self._heartbeat.failure_to_write  # so that `coach ... | head` saves and ends

    def tick(self) -> None:
        """Called before each step of an evaluation."""
