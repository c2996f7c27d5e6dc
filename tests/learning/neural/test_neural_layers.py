"""Each tuned layer gives PyTorch's outputs and gradients, on shapes that nothing was tuned to."""

import copy

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from torch import nn  # noqa: E402

from hetersim.learning.neural.layers.tuning import tune  # noqa: E402


def nodes(tensor):
    names, waiting = set(), [tensor.grad_fn]
    while waiting:
        if (node := waiting.pop()) is not None:
            names.add(node.name().removesuffix("Backward"))
            waiting += [parent for parent, _ in node.next_functions]
    return names


def flat(value):
    return [value] if isinstance(value, torch.Tensor) else [t for part in value for t in flat(part)]


def check(module, shapes, twin, dtype=torch.float64, tolerance=1e-11, call=None):
    """`twin` names the function that must have served, or is None if none may have."""
    with torch.random.fork_rng():
        torch.manual_seed(0)
        module, results = module.to(dtype), []
        for parameter in module.parameters():
            nn.init.normal_(parameter, std=0.2)
        inputs = [torch.randn(shape, dtype=dtype, requires_grad=True) for shape in shapes]
        tuned = copy.deepcopy(module)
        tune(tuned, None, channels_last=True)
        for layer in (module, tuned):
            torch.manual_seed(1)
            outputs = flat(call(layer, *inputs) if call else layer(*inputs))
            loss = sum((out * torch.randn(out.shape, dtype=dtype)).sum() for out in outputs)
            gradients = torch.autograd.grad(loss, [*inputs, *layer.parameters()])
            results.append([*outputs, *gradients, *layer.buffers()])
    ours = {name for name in nodes(loss) if name.startswith("_")}
    assert twin in ours if twin else not ours
    for expected, found in zip(*results, strict=True):
        scale = max(float(expected.detach().abs().max()), 1)
        torch.testing.assert_close(found, expected, rtol=0, atol=tolerance * scale)


@pytest.mark.parametrize("rows", [1, 4, 10, 13])
def test_dense(rows):
    check(nn.Linear(1312, 101, bias=rows > 4), [(rows, 1312)], "_Product")


@pytest.mark.parametrize(
    ("size", "padding", "shape", "twin"),
    [
        (3, 1, (3, 7, 10), "_ByTiles"),
        (3, 0, (1, 3, 3), "_ByTiles"),
        (3, (2, 0), (11, 8, 9), "_ByTiles"),
        (5, "same", (2, 6, 7), "_ByTiles"),
        (5, (4, 1), (7, 5, 9), "_ByTiles"),
        (7, "same", (2, 8, 7), "_ByPatches"),
        ((1, 4), (0, 3), (1, 5, 4), "_ByPatches"),
        (1, 0, (3, 2, 2), "_ByPatches"),
    ],
)
@pytest.mark.parametrize("pooled", [False, True])
def test_convolution(size, padding, shape, twin, pooled):
    after = [nn.MaxPool2d(2, ceil_mode=True), nn.ReLU()] if pooled else []
    layers = nn.Sequential(nn.Conv2d(16, 48, size, padding=padding), *after)
    check(layers, [(shape[0], 16, *shape[1:])], twin)


@pytest.mark.parametrize(
    "options",
    [
        {"stride": 2},
        {"groups": 2},
        {"dilation": 2},
        {"padding": 3},
        {"padding": 1, "padding_mode": "reflect"},
    ],
)
def test_other_convolutions_are_left_alone(options):
    check(nn.Conv2d(16, 16, 3, **options), [(2, 16, 7, 7)], None)


@pytest.mark.parametrize("ceil_mode", [False, True])
@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("sides", [(4, 6), (5, 7), (2, 3)])
def test_batch_norm_and_pooling(sides, training, ceil_mode):
    layers = nn.Sequential(nn.BatchNorm2d(32), nn.ReLU(), nn.MaxPool2d(2, ceil_mode=ceil_mode))
    check(layers.train(training), [(3, 32, *sides)], "_Pool")


def test_the_first_of_equal_values_wins_its_window():
    layers = nn.Sequential(nn.MaxPool2d(2, ceil_mode=True))
    check(
        layers, [(2, 16, 5, 5)], "_Pool", call=lambda layer, x: layer(x + (x.round() - x).detach())
    )


def test_a_layer_with_a_hook_is_not_fused_away():
    layers = nn.Sequential(nn.MaxPool2d(2))
    layers[0].register_forward_hook(lambda layer, inputs, output: 2 * output)
    check(layers, [(2, 16, 4, 4)], None)


@pytest.mark.parametrize(
    "options",
    [{}, {"batch_first": True, "bias": False}, {"num_layers": 2, "bidirectional": True}],
)
def test_lstm(options):
    check(nn.LSTM(5, 32, **options), [(7, 3, 5)], "_Sweep")


@pytest.mark.parametrize("early", [1, 1e6])
def test_a_gradient_that_fades_through_a_long_sequence(early):
    def call(layer, x):
        return layer(torch.cat([early * x[:1], x[1:]]))[0][-1]

    check(nn.LSTM(16, 16), [(300, 2, 16)], "_Sweep", tolerance=1e-13, call=call)


def test_lstm_from_a_given_state():
    shapes = [(4, 11, 5), (2, 11, 16), (2, 11, 16)]
    check(nn.LSTM(5, 16, 2), shapes, "_Sweep", call=lambda layer, x, h, c: layer(40 * x, (h, c)))


def test_packed_sequences_go_to_pytorch():
    def call(layer, x):
        return layer(nn.utils.rnn.pack_padded_sequence(x, [4, 2]))[1]

    check(nn.LSTM(5, 16), [(4, 2, 5)], None, call=call)


def test_float32_is_within_its_rounding():
    shapes, options = [(9, 10, 8)], {"dtype": torch.float32, "tolerance": 1e-5}
    check(nn.LSTM(8, 32), shapes, "_Sweep", call=lambda layer, x: layer(10 * x), **options)
    layers = nn.Sequential(nn.Conv2d(32, 32, 3, bias=False), nn.BatchNorm2d(32), nn.MaxPool2d(2))
    check(layers, [(4, 32, 9, 9)], "_ByTiles", **options)


def test_an_lstm_passes_nan_on():
    layer = nn.LSTM(2, 32).double()
    tune(layer, None, channels_last=True)
    assert layer(torch.full((3, 1, 2), np.nan, dtype=torch.float64))[0].isnan().all()
