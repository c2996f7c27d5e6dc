"""What each width asks of a device, once the policy's own costs and secure aggregation are in."""

import numpy as np

from hetersim.arrays import Array, Floats, Ints
from hetersim.fleet.fleet import Fleet
from hetersim.scenario.schema import Scenario
from hetersim.widths import COMPUTE, DOWNLOAD, FLOAT_BITS, UPLOAD

_SECRET_BYTES = 32
"""A public key, or a share of a secret."""


class Tariff:
    def __init__(self, fleet: Fleet, scenario: Scenario, cohort: int) -> None:
        self._hardware, self._class_of, self._cohort = fleet.hardware, fleet.class_of, cohort
        self._secure = scenario.aggregation.secure
        self._sends_widest = scenario.precision.policy == "client"
        self.menu = _menu(fleet.widths, scenario.precision.min_bits)
        """The widths that each class may be given, narrowest first."""
        widths = np.tile(np.arange(FLOAT_BITS + 1)[:, None], (len(self.menu), 1, 3))
        if self._sends_widest:
            widths[:, :, DOWNLOAD] = self.menu[:, -1:]
        self.stage_bits: Ints = np.where(fleet.hardware.narrows, widths, FLOAT_BITS)
        """By class, width and stage."""
        widest = scenario.precision.bits if scenario.precision.is_static else int(self.menu.max())
        self._work = self._work_table(max(widest.values()) if isinstance(widest, dict) else widest)

    def work(self, classes: Array, bits: Ints, batches: Ints) -> Floats:
        """By device, width and stage: bits down, float batches and bits up. `bits` has 2 axes."""
        work: Floats = self._work[classes[:, None], bits]
        work[:, :, COMPUTE] *= batches[:, None]
        return work

    def charge(self, tasks: Array, slots: Ints, bits: Ints) -> None:
        """Add to quoted tasks whatever they must move beyond a model of their width each way."""
        if self._sends_widest or self._secure:
            classes = self._class_of[tasks["device"][slots]]
            moved = self._moved(self.stage_bits[classes, bits], len(slots), bits.max())
            tasks["work"][slots, DOWNLOAD], tasks["work"][slots, UPLOAD] = moved

    def _work_table(self, widest: int) -> Floats:
        """Before a cohort is known, its widest width is taken to be the policy's widest."""
        work = np.empty(self.stage_bits.shape)
        work[..., DOWNLOAD], work[..., UPLOAD] = self._moved(self.stage_bits, self._cohort, widest)
        compute_bits = self.stage_bits[..., COMPUTE]
        work[..., COMPUTE] = 1 / np.take_along_axis(self._hardware.speedups, compute_bits, 1)
        return work

    def _moved(self, stage_bits: Ints, cohort: int, widest: int) -> tuple[Ints, Ints]:
        """The bits that go down and up.

        In secure aggregation (Bonawitz et al., 2017) all n uploads are summed in one ring, which
        must hold n times the widest. A device sends its 2 keys, 2(n − 1) shares and then n more,
        and receives 2(n − 1) keys and as many shares.
        """
        payload = self._hardware.payload_bytes
        down, up = payload[stage_bits[..., DOWNLOAD]], payload[stage_bits[..., UPLOAD]]
        if self._secure:
            ring = min(self.stage_bits[0, widest, UPLOAD] + (cohort - 1).bit_length(), FLOAT_BITS)
            down = down + 4 * (cohort - 1) * _SECRET_BYTES
            up = np.full_like(up, payload[ring] + 3 * cohort * _SECRET_BYTES)
        return 8 * down, 8 * up


def _menu(supported: tuple[tuple[int, ...], ...], min_bits: int) -> Ints:
    """A class with fewer widths than another repeats its narrowest."""
    rows = [[bits for bits in widths if bits >= min_bits] or [widths[-1]] for widths in supported]
    longest = max(map(len, rows))
    return np.array([row[:1] * (longest - len(row)) + row for row in rows])
