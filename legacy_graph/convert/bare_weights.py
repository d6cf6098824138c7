"""Finding a dense stack in a checkpoint that has no graph, from shapes and names alone."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise

import numpy as np

from kerasmlp.errors import InputError, listed, suggest
from legacy_graph.convert.artefact import Variables
from legacy_graph.convert.network import Activation, Dense, Layer, Network, Step

MAX_TRIALS = 100_000
ORDER_HINT = "Give the order with --layers, such as --layers fc1/W:fc1/b out/W:out/b."

_SLOT = re.compile(
    r"/(Adam|AdamW|Adamax|Nadam|Momentum|RMSProp|Adagrad|Adadelta|Ftrl|ProximalAdagrad|"
    r"ExponentialMovingAverage|adam_[mv]|m|v|vhat|momentum|rms|accumulator)(_\d+)?$"
)
_ROLE = re.compile(r"weights?|kernels?|bias(es)?|(?<![a-z])[wbh](?![a-z])|^[wb]|[wb]$", re.I)
_NORMALISATION = re.compile(r"(gamma|beta|moving_mean|moving_variance)(_\d+)?$")


def plain_stack(
    variables: Variables, layers: Sequence[Layer] | None, activation: str, output_activation: str
) -> Network:
    layers = layers or _find_layers(variables)
    _check_chain(layers, variables)
    steps: list[Step] = []
    for depth, layer in enumerate(layers, start=1):
        bias = variables[layer.bias].ravel() if layer.bias else None
        steps.append(Dense(variables[layer.kernel], bias, layer))
        steps.append(Activation(activation if depth < len(layers) else output_activation))
    return Network(variables[layers[0].kernel].shape[:1], steps)


def model_variables(variables: Variables) -> Variables:
    """Without step counters and optimizer slots."""

    def is_slot(name: str) -> bool:
        return bool(_SLOT.search(name)) and any(f"/{other}/" in f"/{name}" for other in variables)

    return {name: value for name, value in variables.items() if value.ndim and not is_slot(name)}


def _check_dense(variables: Variables) -> None:
    for name, value in variables.items():
        if _NORMALISATION.search(name):
            raise InputError(
                f"{name} belongs to a batch normalisation, whose place and epsilon only the graph "
                "holds. Put the checkpoint's .meta file beside it."
            )
        if value.ndim > 2:
            raise InputError(
                f"This is not a dense stack: {name}, of shape {value.shape}, is neither a dense "
                "layer's weights nor its biases."
            )
    if not any(value.ndim == 2 for value in variables.values()):
        raise InputError("This is not a dense stack: it holds no weight matrix.")


def _find_layers(variables: Variables) -> list[Layer]:
    _check_dense(variables)
    kernels, biases = _kernels_and_biases(variables)
    order = _only_order(kernels, variables, numbered=False) or _only_order(kernels, variables, True)
    if not order:
        shapes = listed((f"{name} {variables[name].shape}" for name in kernels), most=12)
        if next(_orders(kernels, variables, numbered=False), None):
            raise InputError(f"The order of the layers is ambiguous: {shapes}. {ORDER_HINT}")
        raise InputError(f"This is not a dense stack: the shapes form no chain: {shapes}.")
    paired = _pair_biases(kernels, biases, variables)
    return [Layer(kernel, paired.get(kernel)) for kernel in order]


def given_layers(entries: Sequence[str], variables: Variables) -> list[Layer]:
    """Each entry is `WEIGHTS:BIASES`, the weights' name alone, or a scope that holds both."""
    layers = []
    for entry in (part for text in entries for part in text.split(",") if part):
        name, _, bias = re.sub(r":0\b", "", entry).partition(":")
        inside = [other for other in variables if other.startswith(name.rstrip("/") + "/")]
        kernels = [
            n for n in ([name] if name in variables else inside) if _is_kernel(n, variables[n])
        ]
        if len(kernels) != 1 or (bias and bias not in variables):
            wrong = bias if len(kernels) == 1 else name
            raise InputError(f"--layers: '{wrong}' names no one layer. {suggest(wrong, variables)}")
        layers.append(Layer(kernels[0], bias or None))
    if all(layer.bias for layer in layers):
        return layers
    settled = {name for layer in layers if layer.bias for name in layer}
    rest = {name: value for name, value in variables.items() if name not in settled}
    paired = _pair_biases(*_kernels_and_biases(rest), variables)
    return [Layer(kernel, bias or paired.get(kernel)) for kernel, bias in layers]


def _check_chain(layers: Sequence[Layer], variables: Variables) -> None:
    for kernel, bias in layers:
        if bias and variables[bias].size != variables[kernel].shape[1]:
            raise InputError(
                f"{bias} {variables[bias].shape} does not fit {kernel} {variables[kernel].shape}."
            )
    for (first, _), (second, _) in pairwise(layers):
        if variables[first].shape[1] != variables[second].shape[0]:
            raise InputError(
                f"{second} {variables[second].shape} cannot follow {first} "
                f"{variables[first].shape}. {ORDER_HINT}"
            )


def _is_kernel(name: str, value: np.ndarray) -> bool:
    # Biases are sometimes stored as one row.
    is_row_of_biases = value.shape[0] == 1 and not re.search(
        "weight|kernel|(?<![a-z])w", name, re.I
    )
    return value.ndim == 2 and not is_row_of_biases


def _kernels_and_biases(variables: Variables) -> tuple[list[str], list[str]]:
    names = sorted(variables, key=_place)
    kernels = [name for name in names if _is_kernel(name, variables[name])]
    return kernels, [name for name in names if name not in kernels]


def _family(name: str) -> str:
    return re.sub(r"_?\d+", "", name)


def _place(name: str) -> tuple[str, list[int]]:
    # TF1 leaves the first of a kind unnumbered: dense, dense_1, ...
    return _family(name), [int(number) for number in re.findall(r"\d+", name)]


def _only_order(kernels: list[str], variables: Variables, numbered: bool) -> list[str] | None:
    orders = list(islice(_orders(kernels, variables, numbered), 2))
    return orders[0] if len(orders) == 1 else None


def _orders(kernels: list[str], variables: Variables, numbered: bool) -> Iterator[list[str]]:
    """Chains whose shapes fit. If `numbered`, names that differ only in a number keep its order."""
    paths: list[list[str]] = [[]]
    for _ in range(MAX_TRIALS):
        if not paths:
            return
        path = paths.pop()
        rest = [name for name in kernels if name not in path]
        if not rest:
            yield path
        if numbered:
            rest = list({_family(name): name for name in reversed(rest)}.values())
        paths += [
            [*path, name]
            for name in reversed(rest)
            if not path or variables[path[-1]].shape[1] == variables[name].shape[0]
        ]
    yield from (kernels, kernels)  # too many to search counts as ambiguous


def _pair_biases(kernels: list[str], biases: list[str], variables: Variables) -> dict[str, str]:
    paired: dict[str, str] = {}
    for size in {variables[bias].size for bias in biases}:
        own = [bias for bias in biases if variables[bias].size == size]
        takers = [kernel for kernel in kernels if variables[kernel].shape[1] == size]
        if len(own) > len(takers):
            raise InputError(
                f"This is not a dense stack: no layer is left for one of {listed(own)}."
            )
        by_name = {_ROLE.sub("", bias): bias for bias in own}
        pairs = {k: by_name[_ROLE.sub("", k)] for k in takers if _ROLE.sub("", k) in by_name}
        if len(set(pairs.values())) < len(own) or len(pairs) > len(own):
            # Names such as Variable_3 only tell the order in which they were made.
            in_order = len({*map(_family, own)}) == len({*map(_family, takers)}) == 1
            if len(own) != len(takers) or not in_order:
                raise InputError(
                    f"It is ambiguous which of {listed(own)} belongs to which of "
                    f"{listed(takers)}. {ORDER_HINT}"
                )
            pairs = dict(zip(takers, own, strict=True))
        paired |= pairs
    return paired
