"""`coach dashboard`: a web page for the runs in a folder."""

import ipaddress
import os
import socket
from argparse import Namespace
from pathlib import Path

from coach.cli.parsing import CommandResult, Parser, Tool, whole_number
from coach.console.console import Console
from coach.errors import InputError

DEFAULT_FOLDER = "experiments"


def _add_flags(parser: Parser) -> None:
    parser.usage = "coach dashboard [FOLDER] [options]"
    # fmt: off
    add = parser.add_argument
    add("folder", nargs="?", metavar="FOLDER",
        help=f"a run, or a folder with runs in it (default: {DEFAULT_FOLDER})")
    add("--port", type=whole_number, metavar="N", help="default: the first free one from 8600")
    add("--host", default="127.0.0.1", metavar="ADDRESS",
        help="where to listen (default: 127.0.0.1, this machine only)")
    # fmt: on


def dashboard(flags: Namespace) -> CommandResult:
    from coach.dashboard.server import open_server

    if "" in (flags.folder, flags.host):  # as from a shell variable that is not set
        raise InputError("The folder or --host is empty. Leave it out to get the default.")
    folder = Path(flags.folder or DEFAULT_FOLDER).expanduser()
    if flags.folder and not os.path.isdir(folder):  # noqa: PTH112 - never raises
        raise InputError(f"{folder} is not a folder. Give a run's folder, or one with runs in it.")
    if flags.port is not None and not 0 <= flags.port < 2**16:
        raise InputError(f"--port is {flags.port}, but ports go from 0 to 65535.")
    server = open_server(folder, flags.host, flags.port)
    console = Console()
    address = ipaddress.ip_address(server.host)
    name = socket.gethostname() if address.is_unspecified else flags.host
    if ":" in name:  # an IPv6 address
        name = f"[{name}]"
    url = f"http://{name}:{server.port}/"
    if not address.is_loopback:
        console.warn("There is no password: whoever can reach this port can see these runs.")
    console.say(f"The runs in {folder} are at {url} (Ctrl-C stops)")
    server.serve_forever()  # returns on Ctrl-C
    return 0, {"url": url}


TOOL = Tool("show runs in a web page", _add_flags, dashboard)
