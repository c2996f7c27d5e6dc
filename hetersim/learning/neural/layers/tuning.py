"""Which layers of a module get a faster twin.

Only a layer of exactly PyTorch's type is changed, and only its `forward`, so its hooks, parameters
and place stay as they were. A twin hands any input that it was not made for back to the original.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from torch import Tensor, nn

from hetersim.learning.neural.layers import convolution, dense, lstm, pooling
from hetersim.learning.neural.layers.dense import Factors

_FEWEST_SPARSE_WEIGHTS = 1 << 18
_POOLED_RUNS: tuple[tuple[type, ...], ...] = (
    (nn.BatchNorm2d, nn.MaxPool2d, nn.ReLU),
    (nn.BatchNorm2d, nn.ReLU, nn.MaxPool2d),
    (nn.BatchNorm2d, nn.MaxPool2d),
    (nn.MaxPool2d, nn.ReLU),
    (nn.ReLU, nn.MaxPool2d),
    (nn.MaxPool2d,),
)
"""ReLU and max pooling give the same in either order."""


def tune(module: nn.Module, pending: list[Factors] | None, channels_last: bool) -> None:
    """For one client at a time on a CPU. The twins for images give `channels_last` outputs."""
    for layer in _untouched(module):
        if type(layer) is nn.Linear and dense.suits(layer):
            _replace(layer, partial(dense.forward, layer, pending))
        elif type(layer) is nn.LSTM and lstm.suits(layer):
            _replace(layer, partial(lstm.forward, layer, lstm.compiled))
        elif type(layer) is nn.Embedding and layer.weight.numel() >= _FEWEST_SPARSE_WEIGHTS:
            layer.sparse = not layer.scale_grad_by_freq
        elif type(layer) is nn.Conv2d and channels_last and convolution.suits(layer):
            _replace(layer, partial(convolution.forward, layer))
        elif type(layer) is nn.Sequential and channels_last:
            _replace(layer, partial(_in_turn, _fused(list(layer))))


def make_batchable(module: nn.Module, unroll: bool) -> None:
    """For many clients at once under `torch.vmap`."""
    for layer in _untouched(module):
        if type(layer) is nn.LSTM and unroll:
            _replace(layer, partial(lstm.forward, layer, lstm.unrolled))
        elif isinstance(layer, nn.Embedding | nn.EmbeddingBag):
            layer.sparse = False


def _untouched(module: nn.Module) -> list[nn.Module]:
    """A hook such as `weight_norm`'s may replace a layer's weights before each call."""
    return [m for m in module.modules() if "forward" not in vars(m) and not m._forward_pre_hooks]


def _replace(layer: nn.Module, forward: Callable[..., Any]) -> None:
    vars(layer)["forward"] = forward


def _in_turn(stages: list[Callable[..., Any]], input: Any) -> Tensor:
    for stage in stages:
        input = stage(input)
    return input  # type: ignore[no-any-return]


def _fused(layers: list[Any]) -> list[Callable[..., Any]]:
    """Join each 2×2 max pooling with the batch normalisation and ReLU beside it."""
    stages: list[Callable[..., Any]] = []
    while layers:
        stage, taken = layers[0], 1
        for kinds in _POOLED_RUNS:
            run: dict[type, Any] = dict(zip(kinds, layers, strict=False))
            pool, norm = run.get(nn.MaxPool2d), run.get(nn.BatchNorm2d)
            if _are(layers[: len(kinds)], *kinds) and pooling.suits(pool, norm):
                stage, taken = partial(pooling.forward, pool, norm, nn.ReLU in run), len(kinds)
                break
        stages.append(stage)
        layers = layers[taken:]
    return stages


def _are(layers: list[Any], *kinds: type) -> bool:
    """Whether the layers are of exactly these types, with nothing watching or replacing them."""
    return [type(layer) for layer in layers] == list(kinds) and not any(
        layer._forward_hooks
        or layer._forward_pre_hooks
        or layer._backward_hooks
        or layer._backward_pre_hooks
        or "forward" in vars(layer)
        for layer in layers
    )
