"""Write `mobile.csv` and `median.csv`: `python traces/make_links.py`.

The 20 `mobile` profiles are built from summary figures of the 19 networks that FLASH measured
(Yang et al., WWW 2021). Each direction takes evenly spaced quantiles, and the two are paired so
that their logarithms correlate as the measured ones do.
"""

from itertools import combinations
from pathlib import Path

import numpy as np

PROFILES = 20
QUANTILES = [0, 0.05, 0.10, 0.25, 0.50, 0.75, 0.90, 1]
DOWN_MBPS = [19.0, 24.8, 26.2, 29.7, 34.5, 57.9, 72.7, 138.7]
UP_MBPS = [3.4, 5.1, 16.0, 21.6, 26.3, 40.3, 46.8, 53.1]
DOWN_CV, UP_CV = 0.37, 0.40
LOG_CORRELATION = 0.45
HEADER = "profile,down_mbps,down_sd_mbps,up_mbps,up_sd_mbps\n"


def mobile() -> str:
    places = (np.arange(PROFILES) + 0.5) / PROFILES
    down, up = (np.interp(places, QUANTILES, np.log(mbps)) for mbps in (DOWN_MBPS, UP_MBPS))

    def miss(order: list[int]) -> float:
        return float(abs(np.corrcoef(down, up[order])[0, 1] - LOG_CORRELATION))

    # Start from a well-mixed pairing, and make the best swap for as long as one helps.
    order = [7 * place % PROFILES for place in range(PROFILES)]
    while True:
        best = min((_swapped(order, *pair) for pair in combinations(range(PROFILES), 2)), key=miss)
        if miss(best) >= miss(order):
            break
        order = best
    return HEADER + "".join(
        f"{number},{d:.1f},{d * DOWN_CV:.2f},{u:.1f},{u * UP_CV:.2f}\n"
        for number, (d, u) in enumerate(zip(np.exp(down), np.exp(up[order]), strict=True), 1)
    )


def median() -> str:
    middle = QUANTILES.index(0.5)
    return HEADER + f"1,{DOWN_MBPS[middle]},0,{UP_MBPS[middle]},0\n"


def _swapped(order: list[int], first: int, second: int) -> list[int]:
    swapped = order.copy()
    swapped[first], swapped[second] = order[second], order[first]
    return swapped


if __name__ == "__main__":
    for table in (mobile, median):
        Path(__file__).with_name(f"{table.__name__}.csv").write_text(table(), encoding="utf-8")
