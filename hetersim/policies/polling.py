"""The kernel that asks named devices whether they could be selected."""

from hetersim.arrays import Bools, Ints
from hetersim.fleet.channel import Channel, holding, place
from hetersim.jit import leaf_kernel


@leaf_kernel
def poll(
    online: Channel, samples: Ints, busy: Bools, now_us: int, devices: Ints, answers: Bools
) -> None:
    """`busy` is empty where no device is."""
    for index in range(len(devices)):
        device = devices[index]
        trace, shift_us = place(online, device)
        able = holding(online, trace, shift_us, now_us)[0] > 0 and samples[device] > 0
        answers[index] = able and not (len(busy) and busy[device])
