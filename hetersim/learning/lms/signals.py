"""What a scenario's devices measure, and the weights that they should find."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from hetersim.arrays import Array, Floats, Ints
from hetersim.data.dataset import Dataset, Split
from hetersim.learning.lms.adc import Adc, AdcBits, adc_widths
from hetersim.learning.lms.compensation import settled_beta
from hetersim.learning.lms.sources import Rows, Stream, variances_of
from hetersim.learning.lms.theory import RANK_TOLERANCE, Network, StepBounds, measured_bounds
from hetersim.luck import Luck, Purpose
from hetersim.scenario.schema import Scenario
from hetersim.scenario.schema.data import Gaussian

_BATCH_VALUES = 2**22
"""The most numbers that a statistic holds at a time."""
_SURVEYED_DEVICES = 4096
"""Means over a larger population are taken over this many of its devices."""
_SURVEYED_VALUES = 2**15
"""Theory takes as many trials as keep devices × trials within this."""
_TAPS_FOR_THEORY = 16
"""With fewer, an ADC's distortion depends too much on the signal for the closed form to hold."""


class Signals(ABC):
    parts = 1
    """The real numbers in one value: 2 for complex signals."""
    targets: Floats
    """w_opt in each trial."""
    scale: float
    """The squared norm that weights can be expected to have."""

    def __init__(self, scenario: Scenario) -> None:
        self._model = scenario.model

    @abstractmethod
    def source(self, split: str) -> tuple[Stream | None, Rows | None]:
        """What kernels draw the split's samples from."""

    def samples(self, split: str, clients: Ints) -> Ints | None:
        """How many each client has in the split, unless they never end."""
        return None

    @abstractmethod
    def errors(self, params: Floats, split: str, clients: Ints) -> dict[str, Floats]:
        """Each client's `emse_global`, E|(w_opt − w)*x|², and perhaps its `mse`, E|y − w*x|²."""

    @abstractmethod
    def step_bounds(self, adc_bits: int | None, reporting: int) -> StepBounds:
        """The bounds on μ if every device has this ADC."""

    def steady_msd(
        self, step: float, devices: Ints, adc_bits: AdcBits, reporting: float
    ) -> float | None:
        """The predicted MSD where the updates come from these devices, if it has a closed form."""
        return None


def signals_of(scenario: Scenario, data: Dataset) -> Signals:
    if isinstance(scenario.data, Gaussian):
        return GaussianSignals(scenario, scenario.data)
    return TableSignals(scenario, data)


class GaussianSignals(Signals):
    """The paper's stream. `data.seed` fixes each trial's target and its devices' variances."""

    def __init__(self, scenario: Scenario, data: Gaussian) -> None:
        super().__init__(scenario)
        self._data, self.parts = data, 2 if data.complex else 1
        luck, trials = Luck(data.seed).of(Purpose.DATA), scenario.model.trials
        draws = luck.of(0).generator().standard_normal((trials, self.parts * data.features))
        self.targets = data.target_norm * draws / np.linalg.norm(draws, axis=1, keepdims=True)
        self._surveyed = np.arange(min(data.clients, _SURVEYED_DEVICES))

        (input_low, input_high), (noise_low, noise_high) = data.input_variance, data.noise_variance
        ranges = (float(input_low), float(input_high)), (float(noise_low), float(noise_high))
        self._stream = Stream(luck.of(1).key, *ranges, np.ones(trials, np.float32))
        if data.snr_db is not None:
            ratios = sum(
                (inputs / noises).sum(0) for inputs, noises in self._variances(self._surveyed)
            )
            snr = data.target_norm**2 * ratios / len(self._surveyed)
            self._stream.noise_scales[:] = snr / 10 ** (data.snr_db / 10)
        noise = noise_high * float(self._stream.noise_scales.max())
        self.scale = max(1, data.target_norm**2 + noise / input_high)

    def source(self, split: str) -> tuple[Stream, None]:
        return self._stream, None

    def errors(self, params: Floats, split: str, clients: Ints) -> dict[str, Floats]:
        deviations = ((self.targets - params) ** 2).sum(1) / len(params)
        excess = [inputs @ deviations for inputs, _ in self._variances(clients)]
        return {"emse_global": np.concatenate(excess)}

    def step_bounds(self, adc_bits: int | None, reporting: int) -> StepBounds:
        return self._network(self._surveyed, adc_bits).step_bounds(reporting)

    def steady_msd(
        self, step: float, devices: Ints, adc_bits: AdcBits, reporting: float
    ) -> float | None:
        if adc_widths(adc_bits).any() and self._data.features < _TAPS_FOR_THEORY:
            return None
        msd = self._network(devices, adc_bits).steady_msd(step, reporting)
        return msd if math.isfinite(msd) else None

    def _variances(self, devices: Ints) -> Iterator[Floats]:
        trials = len(self.targets)
        for batch in _batches(len(devices), trials):
            yield variances_of(self._stream, devices[batch], trials)

    def _network(self, devices: Ints, adc_bits: AdcBits) -> Network:
        data, compensation = self._data, self._model.compensation
        trials = min(len(self.targets), _SURVEYED_VALUES // len(devices))
        inputs, noises = variances_of(self._stream, devices, trials)
        inputs = np.maximum(inputs, np.finfo(np.float32).tiny)
        return Network(
            data.features,
            inputs.T,
            noises.T,
            adc_bits,
            compensation,
            data.target_norm,
            data.complex,
        )


class TableSignals(Signals):
    """Rows of a table. w_opt is the least-squares fit to all the unquantized training rows."""

    def __init__(self, scenario: Scenario, data: Dataset) -> None:
        super().__init__(scenario)
        self._splits = data.splits
        self._factors: dict[tuple[str, int], Floats] = {}
        train = data.splits["train"]
        batches = (_joined(train, batch) for batch in _batches(*train.x.shape))
        moments = np.add.reduce([rows.T @ rows for rows in batches])
        self._fit = _least_squares(moments[:-1, :-1], moments[:-1, -1])
        self.targets = np.tile(self._fit, (scenario.model.trials, 1))
        input_power = max(np.trace(moments[:-1, :-1]) / len(self._fit), np.finfo(np.float32).tiny)
        self.scale = max(1.0, float(self._fit @ self._fit), float(moments[-1, -1] / input_power))

    def source(self, split: str) -> tuple[None, Rows]:
        rows = self._splits[split]
        return None, Rows(*map(_read_only, (rows.x, rows.y, rows.offsets)))

    def samples(self, split: str, clients: Ints) -> Ints:
        offsets = self._splits[split].offsets
        return offsets[clients + 1] - offsets[clients]

    def errors(self, params: Floats, split: str, clients: Ints) -> dict[str, Floats]:
        factors = [self._factor(split, client) for client in clients.tolist()]
        starts = np.cumsum([0, *map(len, factors[:-1])])
        rows = np.concatenate(factors)
        mean = params.mean(0)
        spread = _compressed(params - mean)
        scatter = ((rows[:, :-1] @ spread.T) ** 2).sum(1)  # of the trials around their mean
        misses = {
            "emse_global": rows[:, :-1] @ (self._fit - mean),
            "mse": rows[:, -1] - rows[:, :-1] @ mean,
        }
        return {name: np.add.reduceat(miss**2 + scatter, starts) for name, miss in misses.items()}

    def step_bounds(self, adc_bits: int | None, reporting: int) -> StepBounds:
        train = self._splits["train"]
        taken = np.arange(0, len(train.y), -(-train.x.size // _BATCH_VALUES))
        shares = 1 / train.sizes[np.searchsorted(train.offsets, taken, "right") - 1]
        x = train.x[taken].astype(np.float64)
        if adc_bits is not None:
            adc = Adc(adc_bits)
            x, y = adc.quantize(x), adc.quantize(train.y[taken])
            powers = np.mean(x**2, keepdims=True), np.mean(y**2, keepdims=True)
            x *= settled_beta(adc, self._model.compensation, *powers, complex_signal=False)
        return measured_bounds(x, shares / shares.sum(), reporting)

    def _factor(self, split: str, client: int) -> Floats:
        """The client's rows of [x, y], compressed once."""
        if (split, client) not in self._factors:
            data = self._splits[split]
            rows = _joined(data, slice(data.offsets[client], data.offsets[client + 1]))
            self._factors[split, client] = _compressed(rows)
        return self._factors[split, client]


def _batches(count: int, width: int) -> Iterator[slice]:
    size = max(1, _BATCH_VALUES // width)
    return (slice(start, start + size) for start in range(0, count, size))


def _joined(split: Split, rows: slice) -> Floats:
    return np.column_stack([split.x[rows], split.y[rows]]).astype(np.float64)


def _compressed(rows: Floats) -> Floats:
    """No more rows than columns, whose sums of products are the mean products of all the rows."""
    return np.asarray(np.linalg.qr(rows / math.sqrt(len(rows)), mode="r"))


def _least_squares(products: Floats, correlations: Floats) -> Floats:
    """Solve the normal equations with each feature at unit power, so that none counts as zero."""
    sizes = np.sqrt(np.diag(products))
    sizes[sizes == 0] = 1
    scaled = products / np.outer(sizes, sizes)
    fit: Floats = np.linalg.lstsq(scaled, correlations / sizes, RANK_TOLERANCE)[0] / sizes
    return fit


def _read_only(array: Array) -> Array:
    """Kernels are compiled apart for writable arrays, so they are only ever given this kind."""
    view = array.view()
    view.flags.writeable = False
    return view
