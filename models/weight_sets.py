"""Finding a network's weights in a checkpoint, wherever its trainer put them, and loading them strictly.

A checkpoint is flattened to dotted keys, such as `state_dict.model.conv.weight`. A set of weights is then whatever
lies under one prefix, whether that came from a dict around the weights or from a module around the network.
"""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

from torch import Tensor, nn

from panoexport.runtime import InputError

#: What DataParallel and torch.compile add to keys, at any depth.
_WRAPPERS = {"module", "_orig_mod"}
#: How deep dicts and prefixes are searched.
_DEPTH = 4
Tensors = dict[str, Tensor]


def flatten(contents: Mapping[Any, Any], depth: int = _DEPTH) -> Tensors:
    """Every tensor by its dotted key. An optimiser's are left out, as it keeps them by number."""
    tensors: Tensors = {}
    for key, value in contents.items():
        if isinstance(key, str) and isinstance(value, Tensor):
            tensors[key] = value
        elif isinstance(key, str) and isinstance(value, Mapping) and depth > 1:
            tensors |= {f"{key}.{inner}": tensor for inner, tensor in flatten(value, depth - 1).items()}
    return tensors


def unwrapped(key: str) -> str:
    *modules, name = key.split(".")
    return ".".join([*(module for module in modules if module not in _WRAPPERS), name])


def by_prefix(tensors: Tensors, key: str | None, source: object) -> dict[str, Tensors]:
    """Everything that could be a set of weights, or only those that `--key` names. Keys lose their prefix."""
    sets: dict[str, Tensors] = {}
    for name, tensor in tensors.items():
        parts = unwrapped(name).split(".")
        for cut in range(min(len(parts), _DEPTH + 1)):
            sets.setdefault(".".join(parts[:cut]), {})[".".join(parts[cut:])] = tensor
    if key is None:
        return sets
    if key in (".", ""):
        return {"": sets.get("", {})}
    wanted = unwrapped(f"{key.strip('.')}.")
    if not (named := {prefix: found for prefix, found in sets.items() if f".{wanted}" in f".{prefix}."}):
        outermost = [prefix for prefix in sets if prefix and "." not in prefix]
        raise InputError(f"{source} has no weights under {key!r}; pass --key with one of {some(outermost)}")
    exact = {prefix: found for prefix, found in named.items() if f"{prefix}.".startswith(wanted)}
    return exact or named


def only(prefixes: Collection[str], source: object) -> str:
    if len(prefixes) > 1:
        shown = [prefix or "." for prefix in prefixes]
        raise InputError(f"{source} holds several sets of weights, so pass --key with one of {some(shown)}")
    return next(iter(prefixes))


def best_for(network: nn.Module, sets: Mapping[str, Tensors], source: object) -> Tensors:
    """The one set that has all of the network's keys or, for `fill` to explain, the set that has most."""
    wanted = {unwrapped(key) for key in network.state_dict() if not _is_counter(key)}
    counts = Counter({prefix: len(wanted & found.keys()) for prefix, found in sets.items()})
    if wanted and (whole := [prefix for prefix, count in counts.items() if count == len(wanted)]):
        return sets[only(whole, source)]
    return sets[counts.most_common(1)[0][0]] if sets else {}


def fill(network: nn.Module, tensors: Tensors, name: str, source: object) -> None:
    """Give every one of the network's tensors its value, or say which cannot have one."""
    own = network.state_dict()
    if clashing := [key for key in own if unwrapped(key) != key and unwrapped(key) in own]:
        raise InputError(f"in {name}, {some(clashing)} could be taken for DataParallel's keys: rename that module")
    if missing := [key for key in own if unwrapped(key) not in tensors and not _is_counter(key)]:
        raise InputError(f"{source} lacks tensors that {name} needs: {some(missing)}")
    found = {key: tensors.get(unwrapped(key), value) for key, value in own.items()}
    if misshapen := [
        f"{key} is {list(found[key].shape)}, not {list(value.shape)}"
        for key, value in own.items()
        if not nn.parameter.is_lazy(value) and found[key].shape != value.shape
    ]:
        raise InputError(f"{source} does not fit {name}: {some(misshapen)}")
    parameters = dict(network.named_parameters())  # a buffer may hold infinities, as an attention mask does
    if broken := [
        key for key, value in found.items() if value.isnan().any() or (key in parameters and value.isinf().any())
    ]:
        raise InputError(f"{source} holds NaN or infinite weights: {some(broken)}")
    network.load_state_dict(found)


def unused(network: nn.Module, tensors: Tensors) -> list[str]:
    own = {unwrapped(key) for key in network.state_dict()}
    return [key for key in tensors if key not in own]


def _is_counter(key: str) -> bool:
    """BatchNorm's, which older checkpoints lack."""
    return key.endswith("num_batches_tracked")


def some(names: Collection[str]) -> str:
    shown = "; ".join(list(names)[:4]) or "no tensors"
    return shown + (f" and {len(names) - 4} more" if len(names) > 4 else "")
