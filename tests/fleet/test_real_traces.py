"""The field's public traces: their published averages, and a training run on each."""

import numpy as np
import pytest
from traces_support import availability, links

from hetersim.fleet.statistics import spells

from support import run, shared

IRISH = {
    "columns": {"time_s": "Timestamp", "down_mbps": "DL_bitrate", "up_mbps": "UL_bitrate"},
    "rate_unit": "kbit/s",
}


def test_mahimahi():
    att = links(shared("data/links/mahimahi/ATT-LTE-driving-2016.down"), format="mahimahi")
    assert [round(channel.means[0], 3) for channel in att.channels] == [4.560, 1.910]
    every = links(shared("data/links/mahimahi"), format="mahimahi")
    assert int(max(spells(channel, 0).length_s.max() for channel in every.channels)) == 78


def test_flash_links():
    down, up = links(shared("data/links/flash"), format="flash").channels
    assert np.quantile(down.means, [0, 0.5, 1]).round(1).tolist() == [19.0, 34.5, 138.7]
    assert np.quantile(up.means, [0, 0.5, 1]).round(1).tolist() == [3.4, 26.3, 53.1]


def test_availability():
    flash = availability(shared("data/availability/flash"), format="flash")
    assert (len(flash.names), round(flash.channels[0].means.mean(), 3)) == (710, 0.095)
    assert "unusable devices: 290" in flash.notes[0]
    fedscale = availability(shared("data/availability/fedscale"), format="fedscale")
    assert (len(fedscale.names), round(fedscale.channels[0].means.mean(), 2)) == (100, 0.75)


@pytest.mark.parametrize(
    ("folder", "keys"),
    [
        ("links/flash", {"format": "flash"}),
        ("links/mahimahi", {"format": "mahimahi"}),
        ("links/two-column", {"format": "two-column"}),
        ("links/irish-5g", IRISH),
        ("availability/flash", {"format": "flash"}),
        ("availability/fedscale", {"format": "fedscale"}),
        ("devices/fedscale", {"format": "fedscale"}),
    ],
)
def test_every_file_replays_in_a_training_run(folder, keys):
    document = {
        "rounds": 40,
        "data": {"kind": "synthetic", "clients": 300},
        "model": {"kind": "logistic"},
        "round": {"select": 20, "deadline_s": 300},
    }
    file = {"path": str(shared(f"data/{folder}")), **keys}
    results = run(**document, fleet={folder.partition("/")[0]: file})
    losses = results.evals.query("split == 'test'").loss
    assert losses.iloc[-1] < 0.9 * losses.iloc[0]
    assert (results.rounds.outcome == "committed").mean() > 0.8
    assert not results.tasks.end_s.equals(run(timing_only=True, **document).tasks.end_s)
