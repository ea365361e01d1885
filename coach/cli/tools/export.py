"""`coach export`: a run's policy as a file that needs no Coach."""

from argparse import Namespace
from dataclasses import asdict

from coach.cli.parsing import CommandResult, Parser, Tool
from coach.export import Export, export_policy
from coach.export.signature import MASK, NEXT_STATE, NOISE, SCORES, STATE

_HINTS = {
    MASK: "true for each legal option",
    NOISE: "standard normal, as this policy evaluates with chance; --greedy leaves it out",
    STATE: f"zeros to start an episode, then {NEXT_STATE}",
    SCORES: "what the action was chosen by",
}


def _add_flags(parser: Parser) -> None:
    parser.usage = "coach export RUN -o FILE [options]"
    # fmt: off
    add = parser.add_argument
    add("run", metavar="RUN", help="the run folder")
    add("-o", "--output", required=True, metavar="FILE",
        help="NAME.onnx, NAME.tflite; or for a SavedModel folder, NAME.savedmodel or NAME")
    add("--checkpoint", choices=("latest", "best"), default="latest",
        help="the run's weights (default: latest)")
    add("--agent", metavar="AGENT",
        help="in a game, the one to play; not needed if one policy plays all its agents alike")
    add("--greedy", action="store_true", help="take the best action, however the run evaluates")
    add("--force", action="store_true", help="replace FILE, once the new one has passed its check")
    add("-p", "--preset", action="append", metavar="PRESET",
        help="the run's preset, if it has classes of yours that cannot be imported again")
    # fmt: on


def export(flags: Namespace) -> CommandResult:
    exported = export_policy(
        flags.run,
        flags.output,
        flags.checkpoint,
        agent=flags.agent,
        preset=flags.preset[0] if flags.preset else None,
        greedy=flags.greedy,
        replace=flags.force,
    )
    files = exported.path.rglob("*") if exported.path.is_dir() else [exported.path]
    size = sum(file.stat().st_size for file in files if file.is_file())
    _report(exported, size)
    facts = {"path": str(exported.path.resolve()), "format": exported.format.name, "bytes": size}
    return 0, facts | exported.signature.describe() | {"check": asdict(exported.agreement)}


def _report(exported: Export, size: int) -> None:
    """Print the file's size, its inputs and outputs, and the result of its check."""
    signature = exported.signature
    agreement = exported.agreement
    amount = f"{size / 1e6:,.1f} MB" if size >= 1e6 else f"{size / 1e3:.0f} kB"
    print(f"Wrote {exported.path}: {exported.format.name}, {amount}.")
    batch = signature.batch or "batch"
    rows = [
        (side, name, f"{port.dtype} [{', '.join(map(str, (batch, *port.shape)))}]")
        for side, ports in (("in", signature.inputs), ("out", signature.outputs))
        for name, port in ports.items()
    ]
    name_width = max(len(name) for _, name, _ in rows)
    form_width = max(len(form) for _, _, form in rows)
    for side, name, form in rows:
        hint = _HINTS.get(name, "")
        print(f"  {side:3}  {name:{name_width}}  {form:{form_width}}  {hint}".rstrip())
    if signature.frame_skip > 1:
        print(f"It was trained to hold each action for {signature.frame_skip} frames.")
    ties = f" but for near ties in {agreement.ties}" if agreement.ties else ""
    print(
        f"Checked in {exported.format.runtime} against the live policy: the same actions in "
        f"{agreement.steps} steps{ties}, and scores within {agreement.score_difference:.0e}."
    )


TOOL = Tool("write a run's policy as ONNX, TFLite or a SavedModel", _add_flags, export)
