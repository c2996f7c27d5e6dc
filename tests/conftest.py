import pytest

from support import run, write_csv

MEGABYTE_MODEL = {"kind": "sized", "parameters": 250_000}


@pytest.fixture
def play(tmp_path):
    """Run a hand-made fleet of devices a, b, c, ... and give its results.

    The model is 8 Mbit and the links 8 Mbit/s, so each transfer takes 1 s. Device k computes one
    batch, for `compute_s[k]` seconds. `online` gives some devices' intervals, repeating at 1,000 s,
    and `links` every device's rows of (time_s, down_mbps, up_mbps).
    """

    def play(compute_s, online=None, links=None, period_s=1000, fleet=None, **document):
        names = [chr(ord("a") + k) if k < 26 else f"d{k}" for k in range(len(compute_s))]
        rows = [(name, "M", seconds, 8, 8) for name, seconds in zip(names, compute_s, strict=True)]
        header = "device,device_class,batch_s,down_mbps,up_mbps"
        fleet = {"devices": write_csv(tmp_path / "devices.csv", header, rows)} | (fleet or {})
        if online is not None:
            rows = [(name, *spell) for name in names for spell in online.get(name, [(0, period_s)])]
            file = write_csv(tmp_path / "online.csv", "trace,start_s,end_s", rows)
            fleet["availability"] = file | {"period_s": period_s}
        if links is not None:
            rows = [(name, *step) for name in names for step in links]
            file = write_csv(tmp_path / "links.csv", "trace,time_s,down_mbps,up_mbps", rows)
            fleet["links"] = file | {"period_s": period_s}
        document["round"] = {"selection_window_s": 0} | document.get("round", {})
        defaults = {
            "rounds": 1,
            "data": {"kind": "counts", "clients": len(names), "samples": 10},
            "model": MEGABYTE_MODEL,
        }
        return run(timing_only=True, fleet=fleet, **defaults | document)

    return play
