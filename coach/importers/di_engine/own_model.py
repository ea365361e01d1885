"""A model class that a config defines, where it is a plain stack of known layers."""

import ast
from dataclasses import dataclass, field, replace
from typing import Any

from coach.importers.common_settings import activation_name
from coach.importers.documents import SourceDict, UnevaluatedCode, brief
from coach.importers.python_reader import ModuleReader

_INPUT = UnevaluatedCode("the input", 0)
_RESHAPING = ("flatten", "Flatten", "view", "reshape", "squeeze", "float", "__getitem__")
_SIGNATURES: dict[str, dict[str, Any]] = {
    "Linear": {"in_features": None, "out_features": None},
    "Conv2d": {"in_channels": None, "out_channels": None, "kernel_size": None, "stride": 1},
    "FCEncoder": {"obs_shape": None, "hidden_size_list": None, "activation": "relu"},
    "ConvEncoder": {"obs_shape": None, "hidden_size_list": [32, 64, 64, 128], "activation": "relu"},
    "DiscreteHead": {
        "hidden_size": None,
        "output_size": None,
        "layer_num": 1,
        "activation": "relu",
    },
    "DuelingHead": {"hidden_size": None, "output_size": None, "layer_num": 1, "activation": "relu"},
    "RegressionHead": {
        **{"input_size": None, "output_size": None, "layer_num": 2},
        **{"activation": "relu", "hidden_size": None},
    },
    "ReparameterizationHead": {
        **{"input_size": None, "output_size": None, "layer_num": 2, "sigma_type": None},
        **{"activation": "relu", "bound_type": None, "hidden_size": None},
    },
}
_MOST_LAYERS = 100


@dataclass(frozen=True)
class OwnModel:
    name: str
    obstacle: str = ""
    """Why it cannot be read, if so."""
    embedder: list[Any] = field(default_factory=list)
    head: list[Any] = field(default_factory=list)
    activation: str = "relu"
    ends_linear: bool = False
    outputs: int = 1
    separate: bool = False
    last: str = "Linear"
    """The class of the first output's last part, and `options` its arguments."""
    options: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class _ModelLayer:
    size: Any
    activation: str | None
    part: UnevaluatedCode
    """The call that made it. The same one in two outputs is shared."""


class _UnreadableError(Exception):
    """The model is more than a plain stack."""


def convolutional(sizes: list[Any]) -> list[Any]:
    """The layers of DI-engine's `ConvEncoder`, of which the dense one has no activation."""
    return [*zip(sizes, (8, 4, 3), (4, 2, 1), strict=False), sizes[-1]]


def read_own_model(module: ModuleReader, model: object) -> OwnModel:
    if not (isinstance(model, UnevaluatedCode) and model.name in module.classes):
        return OwnModel(brief(model), obstacle="this file does not define it")
    try:
        return _assembled(model.name, [_stack(each) for each in _outputs(module, model)])
    except _UnreadableError as error:
        return OwnModel(model.name, obstacle=str(error))


def _outputs(module: ModuleReader, model: UnevaluatedCode) -> list[Any]:
    """Follow `__init__`, and then the forward pass, which gives a tree of calls for each output."""
    body = module.classes[model.name].body
    methods = {each.name: each for each in body if isinstance(each, ast.FunctionDef)}
    forward = methods.get("compute_actor_critic") or methods.get("forward")
    if not forward or "__init__" not in methods:
        raise _UnreadableError("it lacks an __init__ or a forward of its own")
    this, skipped = SourceDict(), len(module.skipped)
    module.enter(methods["__init__"], replace(model, arguments=[this, *model.arguments]))
    result = module.enter(forward, UnevaluatedCode("forward", forward.lineno, [this, _INPUT]))
    if module.skipped[skipped:]:
        raise _UnreadableError(f"line {module.skipped[skipped]} cannot be followed")
    if not isinstance(result, SourceDict):
        return [result]
    if not result.keys() <= {"logit", "value"} or "logit" not in result:
        raise _UnreadableError("its outputs are not `logit` and perhaps `value`")
    return [result[name] for name in ("logit", "value") if name in result]


def _stack(output: Any) -> list[_ModelLayer]:
    """The layers from the input to this output."""
    parts: list[Any] = []
    while output is not _INPUT:
        if not isinstance(output, UnevaluatedCode) or len(parts) > _MOST_LAYERS:
            raise _UnreadableError("its forward pass is not one layer after another")
        if isinstance(output.owner, SourceDict):
            parts.append(output.owner.get(output.name, output.name))
        else:
            parts.append(output)
        is_method = isinstance(output.owner, UnevaluatedCode) and _is_tensor(output.owner)
        output = output.owner if is_method else next(iter(output.arguments), None)
    layers: list[_ModelLayer] = []
    for _ in range(_MOST_LAYERS):
        if not isinstance(part := parts.pop() if parts else None, UnevaluatedCode):
            break
        if part.last_name == "Sequential":
            parts += reversed(part.arguments)
        else:
            _append(layers, part)
    if parts or part is not None:
        raise _UnreadableError("its forward pass is not one layer after another")
    if not layers or layers[-1].activation:
        raise _UnreadableError("it does not end in a linear layer")
    return layers


def _is_tensor(code: UnevaluatedCode) -> bool:
    """As against a module, such as `torch`."""
    return code is _INPUT or bool(code.arguments) or code.last_name in _RESHAPING


def _append(layers: list[_ModelLayer], part: UnevaluatedCode) -> None:
    if activation_name(part) not in (None, "none") and layers and not layers[-1].activation:
        layers[-1] = replace(layers[-1], activation=activation_name(part))
    elif part.last_name not in _RESHAPING:
        layers += [_ModelLayer(size, activation, part) for size, activation in _layers_of(part)]


def _layers_of(part: UnevaluatedCode) -> list[tuple[Any, str | None]]:
    options = _options(part)
    activation = activation_name(options.get("activation"))
    match part.last_name, options:
        case "Linear", {"out_features": size}:
            return [(size, None)]
        case "Conv2d", {"out_channels": size, "kernel_size": int(side), "stride": int(stride)}:
            return [((size, side, stride), None)]
        case "FCEncoder", {"hidden_size_list": [*sizes]} if activation:
            return [(size, activation) for size in sizes]
        case "ConvEncoder", {"hidden_size_list": [_, _, _] | [_, _, _, _] as sizes} if activation:
            *convolutions, dense = convolutional(sizes)
            return [*((size, activation) for size in convolutions), (dense, None)]
        case _, {"layer_num": int(count)} if activation and count <= _MOST_LAYERS:
            width = options.get("hidden_size") or options.get("input_size")
            return [(width, activation)] * count + [(options["output_size"], None)]
    raise _UnreadableError(f"the {part.last_name} in line {part.line} cannot be read")


def _options(part: UnevaluatedCode) -> dict[str, Any]:
    """A known class's arguments by name. Only the first few may be given by position."""
    signature = _SIGNATURES.get(part.last_name)
    positional = {"Conv2d": 4, "FCEncoder": 2, "ReparameterizationHead": 4}.get(part.last_name, 3)
    if signature is None:
        raise _UnreadableError(f"Coach has no layer like the {part.last_name} in line {part.line}")
    others = [name for name, value in part.keywords.items() if _matters(name, value, signature)]
    if others or len(part.arguments) > min(positional, len(signature)):
        raise _UnreadableError(f"the {part.last_name} in line {part.line} has further arguments")
    return signature | dict(zip(signature, part.arguments, strict=False)) | part.keywords


def _matters(name: str, value: Any, signature: dict[str, Any]) -> bool:
    """Further arguments are off by default, but for the bias."""
    return name not in signature and bool(value) != (name == "bias")


def _assembled(name: str, stacks: list[list[_ModelLayer]]) -> OwnModel:
    """What the outputs share is the embedder, and the rest their heads."""
    hidden, *others = (stack[:-1] for stack in stacks)
    shared = sum(a == b for a, b in zip(hidden, others[0], strict=False)) if others else 0
    if any(
        [(a.size, a.activation) for a in hidden] != [(b.size, b.activation) for b in other]
        for other in others
    ):
        raise _UnreadableError("its actor and its critic have different layers")
    cut = shared or sum(not layer.part.last_name.endswith("Head") for layer in hidden)
    activations = {layer.activation for layer in hidden[: cut - 1] + hidden[cut:]}
    ends_linear = bool(cut) and not hidden[cut - 1].activation
    if cut and not ends_linear:
        activations.add(hidden[cut - 1].activation)
    if len(activations) > 1:
        raise _UnreadableError("its layers have different activations")
    last = stacks[0][-1].part
    return OwnModel(
        name,
        embedder=[layer.size for layer in hidden[:cut]],
        head=[layer.size for layer in hidden[cut:]],
        activation=next(iter(activations), None) or "none",
        ends_linear=ends_linear,
        outputs=len(stacks),
        separate=bool(others) and not shared,
        last=last.last_name,
        options=_options(last),
    )
