"""Finding devices that are online, at a cost that does not grow with the fleet."""

from hetersim.arrays import Bools, Ints
from hetersim.fleet.channel import Channel, holding, place
from hetersim.jit import leaf_kernel
from hetersim.luck import fork, permuted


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

    Gives the position reached and the number found. `busy` is empty where no device is.
    """
    key, count = fork(key, turn), 0
    while count < len(found) and position < len(samples):
        device = permuted(key, position, len(samples))
        position += 1
        trace, shift_us = place(online, device)
        if holding(online, trace, shift_us, now_us)[0] and samples[device]:
            found[count] = device
            count += not (len(busy) and busy[device])
    return position, count
