"""The page that `scores.py`, `pass_rates.py` and `planted_bugs.py` each write a section of."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"


def table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [f"| {' | '.join(map(str, row))} |" for row in (heading, *rows)]
    return "\n".join([lines[0], "|-" * len(heading) + "|", *lines[1:]])


def publish(section: str, text: str, docs: Path = DOCS) -> None:
    """Print `text`, and put it between that section's two comments in `scores.md`."""
    print(text)
    page, mark = docs / "scores.md", f"<!-- {section} -->"
    new, found = re.subn(
        f"{mark}.*{mark}", lambda _: f"{mark}\n{text}\n{mark}", page.read_text(), flags=re.DOTALL
    )
    if not found:
        raise SystemExit(f"{page} has lost its two {mark} lines.")
    page.write_text(new)


def with_earlier(section: str, rows: list[list[str]], docs: Path = DOCS) -> list[list[str]]:
    """That section's rows, with `rows` in place of those whose first cell is the same."""
    lines = (docs / "scores.md").read_text().split(f"<!-- {section} -->")[1].splitlines()
    earlier = [line[2:-2].split(" | ") for line in lines if line.startswith("| ")][1:]
    return list({row[0]: row for row in [*earlier, *rows]}.values())
