"""Calling a method of an environment by its name, in the worker that holds the environment."""

from typing import Any

import cloudpickle

from coach.errors import CoachError, InputError, did_you_mean
from coach.simulator import Env
from coach.workers.boundary.failures import EnvCallError, format_traceback
from coach.workers.call_log import decode_call


def call_env(env: Env, call: str) -> Any:
    """Make a call from `encode_call` on the outermost wrapper that has the method."""
    name, args, kwargs = decode_call(call)
    if not env.has_wrapper_attr(name):
        public = [each for each in {*dir(env), *dir(env.unwrapped)} if not each.startswith("_")]
        raise InputError(
            f"call_envs names {name!r}, but neither {type(env.unwrapped).__name__} nor a wrapper "
            f"around it has such a method.{did_you_mean(name, public)}"
        )
    method = env.get_wrapper_attr(name)
    if not callable(method):
        raise InputError(
            f"call_envs names {name!r}, which is an attribute and no method. Read it with "
            f"call_envs('get_wrapper_attr', {name!r}), and set it with 'set_wrapper_attr'."
        )
    return _run(name, method, args, kwargs)


def call_batch(batch: Any, call: str) -> list[Any]:
    """Make a call on a `VectorEnv`, and return a result for each of its environments."""
    name, args, kwargs = decode_call(call)
    for layer in (batch, batch.unwrapped):
        if callable(getattr(layer, name, None)):
            return [_run(name, getattr(layer, name), args, kwargs)] * int(batch.num_envs)
        if hasattr(layer, "call"):
            return list(_run(name, layer.call, [name, *args], kwargs))
    raise InputError(
        f"call_envs names {name!r}, but the environments step as one batch, which has no such "
        "method. Set env.use_native_batch = False."
    )


def pickle_results(call: str, results: list[Any]) -> bytes:
    """Copy a call's results for the learner, so that they are the same wherever a worker runs."""
    try:
        return bytes(cloudpickle.dumps(results))
    except Exception as error:
        raise InputError(
            f"The result of call_envs({decode_call(call)[0]!r}) cannot be copied out of the "
            f"environment: {error}. Return plain data."
        ) from error


def _run(name: str, method: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
    try:
        return method(*args, **kwargs)
    except CoachError:
        raise
    except Exception as error:
        details = format_traceback(error)
        raise EnvCallError(
            f"The environment failed in call_envs({name!r}):\n\n{details}"
        ) from error
