"""Finding devices that are online, at a cost that does not grow with the fleet."""

from hetersim.arrays import Bools, Ints
from hetersim.fleet.channel import Channel, holding, place
from hetersim.jit import inner_kernel, leaf_kernel
from hetersim.luck import fork, permuted


@inner_kernel
def _is_candidate(online: Channel, samples: Ints, busy: Bools, now_us: int, device: int) -> bool:
    """`busy` is empty where no device is."""
    trace, shift_us = place(online, device)
    able = holding(online, trace, shift_us, now_us)[0] > 0 and samples[device] > 0
    return bool(able and not (len(busy) and busy[device]))


@leaf_kernel
def poll(
    online: Channel, samples: Ints, busy: Bools, now_us: int, devices: Ints, answers: Bools
) -> None:
    """Ask these devices whether they could be selected."""
    for index in range(len(devices)):
        answers[index] = _is_candidate(online, samples, busy, now_us, devices[index])


@leaf_kernel
def scan(
    online: Channel,
    samples: Ints,
    busy: Bools,
    now_us: int,
    key: int,
    turn: int,
    position: int,
    found: Ints,
) -> tuple[int, int]:
    """Fill `found` with candidates, going on from `position` along a keyed permutation.

    Gives the position reached and the number found.
    """
    key, count = fork(key, turn), 0
    while count < len(found) and position < len(samples):
        device = permuted(key, position, len(samples))
        position += 1
        if _is_candidate(online, samples, busy, now_us, device):
            found[count] = device
            count += 1
    return position, count
