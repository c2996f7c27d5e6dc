"""What no server could know. Only the `client` policy and oracles are given this view."""

import numpy as np

from hetersim.arrays import Bools, Floats, Ints
from hetersim.fleet.channel import NEVER
from hetersim.fleet.costs import TASK, quote
from hetersim.fleet.traces import SECOND_US
from hetersim.policies.forecast import rehearse
from hetersim.policies.view import Devices, ServerView
from hetersim.widths import FLOAT_BITS, UPLOAD

_PRESENT_US = 4 * SECOND_US


class InsideView(ServerView):
    def own_chance(self, devices: Devices, bits: Ints) -> Floats:
        """The chance of being on time as a device sees it, once the model has come.

        By then it has met this task's download rate and load, but not yet its upload rate.
        """
        count = len(devices)
        tasks, first = np.zeros(count, TASK), np.zeros(count, np.int64)
        quote(
            self._hardware,
            tasks,
            np.arange(count),
            self.round,
            devices.ids,
            first,
            first + FLOAT_BITS,
        )
        rates, cvs = self._speeds(devices, _PRESENT_US)
        rates[:, :UPLOAD] *= tasks["luck"][:, :UPLOAD]
        cvs[:, :UPLOAD] = 0
        return self._chances(devices, bits, rates, cvs, noise=0.0)

    def will_be_on_time(self, devices: Devices, bits: Ints) -> Bools:
        """Whether each device's task would arrive whole and on time at each column of `bits`."""
        bits = np.array(
            np.broadcast_to(bits, (len(devices), np.shape(bits)[1])), np.int64, order="C"
        )
        on_time = np.empty(bits.shape, np.bool_)
        rehearse(
            self._hardware,
            np.zeros(1, TASK),
            self.round,
            devices.ids,
            bits,
            self._work(devices, bits),
            self.now_us,
            min(self.now_us + self.allowed_us, NEVER),
            on_time,
        )
        return on_time
