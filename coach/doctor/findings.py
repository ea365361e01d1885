"""The faults and notes that the doctor reports, and their text."""

import textwrap
from dataclasses import dataclass, field, replace

from coach.console.formats import counted

_WIDTH = 100


@dataclass(frozen=True)
class Fault:
    """A problem that spoils a run. The field names are keys of `--json`."""

    kind: str
    """The fault's name in the manual, such as `input-scale`."""
    symptom: str
    field: str
    """The first field to change."""
    fix: str
    """What to do, in a sentence that names `field`."""


@dataclass(frozen=True)
class Note:
    """An observation that need not be a fault, and does not change the exit status."""

    text: str


Remark = Fault | Note


def about(policy: str, remark: Remark) -> Remark:
    """The same remark, said of one of a game's policies."""
    lead = f"For the policy {policy!r}: "
    if isinstance(remark, Note):
        return Note(lead + remark.text)
    return replace(remark, symptom=lead + remark.symptom)


def endless_episode(steps: int, *, is_game: bool = False) -> Fault:
    field = "env.arguments"
    fix = 'Give it a time limit, as with -cp "env.arguments.max_episode_steps=1000".'
    if is_game:
        field = "env.level"
        fix = "Have the game that env.level names terminate or truncate every agent in the end."
    return Fault(
        "endless-episode",
        f"An episode had not ended after {steps:,} steps. No return is logged for it, and an agent "
        "that learns from whole episodes waits for ever.",
        field,
        f"{fix} If it does end later, raise max_evaluation_steps.",
    )


@dataclass
class Diagnosis:
    """All that the doctor found about one preset or run."""

    subject: str
    notes: list[str] = field(default_factory=list)
    findings: list[Fault] = field(default_factory=list)

    def add(self, *remarks: Remark) -> None:
        for remark in remarks:
            if isinstance(remark, Note):
                self.notes.append(remark.text)
            else:
                self.findings.append(remark)

    def __str__(self) -> str:
        lines = [self.subject, *(_wrapped("  - ", note) for note in self.notes)]
        for each in self.findings:
            lines += ["", f"FAULT {each.kind}", _wrapped("  ", each.symptom)]
            lines.append(_wrapped("  Fix: ", each.fix))
        verdict = counted(len(self.findings), "fault") if self.findings else "No fault"
        return "\n".join([*lines, "", f"{verdict} found."])


def _wrapped(lead: str, text: str) -> str:
    """Wrap and indent a text. Control characters, which may come from user code, are removed."""
    plain = "".join(c if c.isprintable() else " " for c in text)
    return textwrap.fill(
        plain,
        _WIDTH,
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_long_words=False,
        break_on_hyphens=False,
    )
