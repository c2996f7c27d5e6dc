"""The four models of the AQFL paper, which follow LEAF's."""

from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from torch import Tensor, nn


def _glorot(module: nn.Module) -> nn.Module:
    for layer in module.modules():
        if isinstance(layer, nn.Linear | nn.Conv2d) and layer.bias is not None:
            nn.init.xavier_uniform_(layer.weight)
            nn.init.zeros_(layer.bias)
    return module


class Square(nn.Module):
    """Takes square images with their channels first or last, or as flat rows of pixels."""

    def __init__(self, channels: int, side: int) -> None:
        super().__init__()
        self.shape = channels, side, side

    def forward(self, x: Tensor) -> Tensor:
        channels, side, _ = self.shape
        if x.shape[1:] in ((side, side, channels), (side * side * channels,)):
            return x.reshape(-1, side, side, channels).permute(0, 3, 1, 2)
        return x


def femnist_cnn() -> nn.Module:
    layers: OrderedDict[str, nn.Module] = OrderedDict(image=Square(1, 28))
    for number, channels in enumerate([(1, 32), (32, 64)], 1):
        layers[f"conv{number}"] = nn.Conv2d(*channels, 5, padding=2)
        layers[f"pool{number}"] = nn.MaxPool2d(2)
        layers[f"relu{number}"] = nn.ReLU()
    layers.update(flat=nn.Flatten(), dense=nn.Linear(3136, 2048), relu=nn.ReLU())
    layers.update(out=nn.Linear(2048, 62))
    return _glorot(nn.Sequential(layers))


def celeba_cnn() -> nn.Module:
    layers: OrderedDict[str, nn.Module] = OrderedDict(image=Square(3, 84))
    for number, channels in enumerate([3, 32, 32, 32], 1):
        layers[f"conv{number}"] = nn.Conv2d(channels, 32, 3, padding=1)
        layers[f"norm{number}"] = nn.BatchNorm2d(32, track_running_stats=False)
        layers[f"pool{number}"] = nn.MaxPool2d(2, ceil_mode=True)
        layers[f"relu{number}"] = nn.ReLU()
    layers.update(flat=nn.Flatten(), out=nn.Linear(1152, 2))
    return _glorot(nn.Sequential(layers))


class LanguageModel(nn.Module):
    """Predicts the token after each token, or only the one after the last."""

    def __init__(self, tokens: int, width: int, last_only: bool) -> None:
        super().__init__()
        self.last_only = last_only
        self.embedding = nn.Embedding(tokens, width)
        self.lstm1 = _lstm(width)
        self.lstm2 = _lstm(256)
        self.out = _glorot(nn.Linear(256, tokens))

    def forward(self, tokens: Tensor) -> Tensor:
        hidden = self.lstm2(self.lstm1(self.embedding(tokens))[0])[0]
        scores: Tensor = self.out(hidden[:, -1] if self.last_only else hidden)
        return scores


def _lstm(inputs: int) -> nn.LSTM:
    """A layer with one bias vector, as in the paper. PyTorch's second is frozen at zero."""
    layer = nn.LSTM(inputs, 256, batch_first=True)
    nn.init.zeros_(layer.get_parameter("bias_hh_l0")).requires_grad_(False)
    return layer


class Benchmark(NamedTuple):
    build: Callable[[], nn.Module]
    reads: str
    clip_norm: float | None = None


BENCHMARKS = {
    "femnist-cnn": Benchmark(femnist_cnn, "grey images of 28 × 28 pixels, with up to 62 labels"),
    "celeba-cnn": Benchmark(celeba_cnn, "colour images of 84 × 84 pixels, with two labels"),
    "shakespeare-lstm": Benchmark(
        partial(LanguageModel, 80, 8, last_only=True),
        "rows of up to 80 distinct characters, each row labelled with the next",
    ),
    "reddit-lstm": Benchmark(
        partial(LanguageModel, 10_000, 256, last_only=False),
        "rows of up to 10,000 distinct tokens, each token labelled with the next",
        clip_norm=5.0,
    ),
}
