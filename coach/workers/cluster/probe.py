"""A program that prints, as JSON, how this machine joins a cluster, or why it cannot."""

import json
import os
import socket
import sys
from urllib.parse import urlsplit

from coach.errors import InputError

DEFAULT_PORT = 6379
SECONDS_TO_CONNECT = 5
_WHICH_ADDRESS = "Give the address that `ray start --head` printed."


def probe(given: str) -> dict[str, str]:
    """Return the head's `address` and the id of this machine's `node`, or raise `InputError`."""
    address = _require_listener(_local_cluster_address() if given == "auto" else given)
    os.environ["RAY_py_gcs_connect_timeout_s"] = str(SECONDS_TO_CONNECT)  # noqa: SIM112
    from ray._private.authentication.authentication_token_setup import ensure_token_if_auth_enabled
    from ray._private.services import find_node_ids
    from ray._raylet import GcsClient
    from ray.exceptions import AuthenticationError

    try:
        ensure_token_if_auth_enabled(create_token_if_missing=False)  # or the next line would abort
        nodes = GcsClient(address=address).get_all_node_info(SECONDS_TO_CONNECT).values()
    except AuthenticationError:
        raise InputError(
            f"The cluster at {address} refuses this machine's token, or there is none. Set "
            "RAY_AUTH_MODE=token, and RAY_AUTH_TOKEN_PATH to a copy of the head's token."
        ) from None
    except Exception as error:
        raise InputError(
            f"Something listens at {address}, but does not answer as the head of a Ray cluster "
            f"({str(error).strip()}). {_WHICH_ADDRESS} If it uses TLS, set RAY_USE_TLS here too."
        ) from None
    alive = [node for node in nodes if node.state == node.ALIVE]
    here = find_node_ids()
    own = [node.node_id.hex() for node in alive if node.node_id.hex() in here]
    if not own:
        raise InputError(
            f"This machine is no node of the cluster at {address}. Run Coach on the head, or join "
            f"first: ray start --address={address} --num-cpus=0 --num-gpus=0"
        )
    # For a loopback address, Ray would look up the route to a public server.
    parts = urlsplit(f"//{address}")
    heads = [node for node in alive if node.is_head_node]
    if parts.hostname in ("localhost", "127.0.0.1", "::1") and heads:
        address = _host_and_port(heads[0].node_manager_address, parts.port)
    return {"address": address, "node": own[0]}


def _local_cluster_address() -> str:
    from ray._private.services import get_ray_address_from_environment

    try:
        return str(get_ray_address_from_environment("auto", None))
    except ConnectionError:
        raise InputError(f"No Ray node runs on this machine. {_WHICH_ADDRESS}") from None


def _require_listener(address: str) -> str:
    """Check that something listens at `address`, and return it with its port."""
    try:
        parts = urlsplit(f"//{address}")
        host = parts.hostname
        port = DEFAULT_PORT if parts.port is None else parts.port
        if not host or not port or parts.netloc != address or "@" in address:
            raise ValueError
        socket.create_connection((host, port), SECONDS_TO_CONNECT).close()
    except ValueError:
        raise InputError(
            f"cluster is {address!r}, but must be the head's host:port, such as "
            f"10.0.0.1:{DEFAULT_PORT}, or 'auto'. Ray Client (ray://) is not supported."
        ) from None
    except OSError as error:
        raise InputError(
            f"The cluster at {address} cannot be reached ({error.strerror or error}). "
            f"{_WHICH_ADDRESS} To train on this machine alone: -cp cluster=None"
        ) from None
    return _host_and_port(host, port)


def _host_and_port(host: str, port: int | None) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


if __name__ == "__main__":
    try:
        print(json.dumps(probe(sys.argv[1])))
    except InputError as refusal:
        print(json.dumps({"error": str(refusal)}))
