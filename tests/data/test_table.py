import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from data_support import assert_same, load, of_client, write_csv

from hetersim.errors import InputError

from support import shared


def table(path, **keys):
    return load("table", path, **{"target": "y"} | keys)


def write(file, **columns):
    if file.suffix == ".csv":
        return write_csv(file, **columns)
    if file.suffix == ".npz":
        np.savez(file, **columns)
    else:
        pq.write_table(pa.table(columns), file)
    return file


@pytest.fixture(params=["csv", "parquet", "npz"])
def file(request, tmp_path):
    return tmp_path / f"t.{request.param}"


def test_rows_go_to_their_clients_in_every_format(file):
    write(file, who=["b", "007", "b", "NA"], a=[1, 2, 3, 4], b=[0.5, 0, 0, 1], y=list("xzxy"))
    data = table(file, client="WHO", scale="none", test_fraction=0)
    train = data.splits["train"]
    assert (data.names.tolist(), data.sizes.tolist()) == (["b", "007", "NA"], [2, 1, 1])
    assert train.x.tolist() == [[1, 0.5], [3, 0], [2, 0], [4, 1]]
    assert (train.y.tolist(), data.classes) == ([0, 0, 2, 1], 3)
    assert (train.x.dtype, train.y.dtype) == (np.float32, np.int64)
    assert "numbered from 0: 'x', 'y', 'z'" in " ".join(data.notes)


@pytest.mark.parametrize(
    ("labels", "expected"),
    [([0, 3, 1], [0, 3, 1]), ([10, -1, 9], [2, 0, 1]), ([True, False, True], [1, 0, 1])],
)
def test_labels(file, labels, expected):
    data = table(write(file, a=[1, 2, 3], y=labels), clients=1, test_fraction=0)
    assert data.splits["train"].y.tolist() == expected


def test_missing_values_are_left_out_and_counted(file):
    write(file, a=[1, np.nan, -200, 4, 5, 6], y=[1, 2, 3, np.nan, 5, 6], unused=[np.nan] * 6)
    data = table(file, model="lms", clients=1, missing=[-200], scale="none", features=["a"])
    assert (data.splits["train"].y.tolist(), data.splits["test"].y.tolist()) == ([1, 5], [6])
    assert data.notes == (
        f"{file.name}: left out 3 of 6 rows with missing values; 'a' lacks the most (2).",
    )


def test_a_marker_that_was_not_declared_is_pointed_out(tmp_path):
    file = write_csv(tmp_path / "t.csv", a=[-200, 3, 4, -200, 6], y=[-20, -20, 1, 30, -10])
    assert table(file, model="lms", clients=1, features=["a"]).notes == (
        "t.csv: -200 lies far below all other values of 'a'. "
        "If it means missing, set data.missing = [-200].",
    )


def test_gain_control_is_fitted_on_training_rows_alone(tmp_path):
    values = np.array([1, 3, 100, -50, 11, 13, 14, 10])
    file = write_csv(tmp_path / "t.csv", c=list("aaaabbbb"), a=values + 1e9, y=-2 * values)
    keys = {"model": "lms", "client": "c", "test_fraction": 0.25, "validation_fraction": 0.3}
    pooled = table(file, **keys)  # The training values 1, 3, 11, 13 have mean 7 and variance 26.
    for name, raw in (("train", [1, 3, 11, 13]), ("validation", [100, 14]), ("test", [-50, 10])):
        split = pooled.splits[name]
        np.testing.assert_allclose(split.x[:, 0], (np.array(raw) - 7) / 26**0.5, rtol=1e-6)
        np.testing.assert_allclose(split.y, -split.x[:, 0], rtol=1e-6)
    own = table(file, scale="client", **keys)
    assert own.splits["train"].x[:, 0].tolist() == [-1, 1, -1, 1]
    assert own.splits["test"].x[:, 0].tolist() == [-52, -2]
    assert (own.classes, own.splits["test"].y.dtype) == (None, np.float32)


def test_a_time_series_is_cut_by_position_and_sorted_labels_are_not(tmp_path):
    hours, noise = np.arange(200), np.random.default_rng(0).normal(size=200)

    def held_out(**columns):
        data = table(write_csv(tmp_path / "t.csv", **columns), clients=4, scale="none")
        return sorted(data.splits["test"].x[:, 0].tolist()), data.splits["test"].y

    assert held_out(t=hours, y=hours // 12 % 2)[0] == list(range(160, 200))
    assert set(held_out(t=hours, y=hours // 100)[1]) == {0, 1}
    assert held_out(t=noise, y=hours // 12 % 2)[0] != sorted(noise[160:].astype(np.float32))


def test_a_model_of_your_own_may_estimate_a_number(file):
    write(file, a=np.arange(100), y=3 * np.arange(100) + 0.5)
    with pytest.raises(InputError, match=r"0\.5 is no label.*data\.regression = true"):
        table(file, model="net:build")
    data = table(file, model="net:build", regression=True, clients=1)
    assert data.classes is None
    for split in data.splits.values():
        np.testing.assert_allclose(split.y, split.x[:, 0], atol=1e-6)
    assert data.splits["test"].y.min() < 0  # Sorted rows are no time series.


def test_true_and_false_are_features(file):
    data = table(write(file, a=[True, False], y=[0, 1]), clients=1, scale="none", test_fraction=0)
    assert data.splits["train"].x.tolist() == [[1], [0]]


def test_default_features_do_not_depend_on_the_order_of_files(tmp_path):
    write_csv(tmp_path / "1.csv", a=[1, 2], b=["", ""], y=[0, 1])
    write_csv(tmp_path / "2.csv", a=[3, 4], b=[5, 6], y=[0, 1])
    assert table(tmp_path, clients=1).shape == (2,)


def test_partitions(tmp_path):
    labels = np.random.default_rng(0).integers(5, size=2000)
    file = write_csv(tmp_path / "t.csv", row=range(2000), y=labels)

    def dealt(**keys):
        data = table(file, clients=8, scale="none", test_fraction=0, **keys)
        assert sorted(data.splits["train"].x[:, 0]) == list(range(2000))
        return [of_client(data.splits["train"], client) for client in range(8)]

    def dominance(clients):
        return sum(np.bincount(y, minlength=1).max() for _, y in clients) / 2000

    assert [len(y) for _, y in dealt()] == [250] * 8
    assert dominance(dealt()) < 0.3
    assert dominance(dealt(partition="dirichlet", alpha=1000)) < 0.3
    assert dominance(dealt(partition="dirichlet", alpha=0.05)) > 0.55
    assert dealt(partition="blocks")[1][0][:, 0].tolist() == list(range(250, 500))
    with pytest.raises(InputError, match="2,000 rows are too few for 2,001 clients"):
        table(file, clients=2001)


def test_a_folder_of_mixed_files(tmp_path):
    write(tmp_path / "north.csv", a=[1, 2], y=["u", "v"])
    write(tmp_path / "south.parquet", Y=["w", "u"], A=[3, 4])
    (tmp_path / "README.md").write_text("Not a table.")
    data = table(tmp_path, partition="files", scale="none", test_fraction=0)
    assert data.names.tolist() == ["north", "south"]
    assert data.splits["train"].x[:, 0].tolist() == [1, 2, 3, 4]
    assert data.splits["train"].y.tolist() == [0, 1, 2, 0]
    write(tmp_path / "west.csv", b=[1], y=["u"])
    with pytest.raises(InputError, match=r"west\.csv.*no column 'a'"):
        table(tmp_path)


def test_arrays_as_features(tmp_path):
    x, y = np.arange(24.0).reshape(4, 2, 3), [0, 1, 0, 1]
    keys = {"clients": 1, "scale": "none", "test_fraction": 0}
    archive = table(write(tmp_path / "t.npz", x=x, y=y, names=["cat", "dog"]), **keys)
    np.testing.assert_array_equal(archive.splits["train"].x, x)
    lists = write(tmp_path / "t.parquet", x=[*x.tolist(), None], y=[*y, 0])
    assert_same(table(lists, **keys), archive)
    with pytest.raises(InputError, match=r"column 'x': its lists differ in length"):
        table(write(lists, x=[[1], [1, 2]], y=[0, 1]))


def test_long_client_ids_stay_apart(tmp_path):
    file = write(tmp_path / "t.parquet", c=[2**60, 2**60 + 1, None], a=[1, 2, 3], y=[0, 1, 0])
    assert table(file, client="c", test_fraction=0).names.tolist() == [f"{2**60}", f"{2**60 + 1}"]


def test_default_features_leave_out_what_cannot_be_one(file):
    data = table(write(file, a=[1, 2], wind=["N", "S"], same=[7, 7], y=[0, 1]), clients=1)
    assert data.shape == (1,)
    assert data.notes == (
        f"{file.name}: left out as constant: 'same'.",
        f"{file.name}: left out as not numbers: 'wind'.",
        f"{file.name}: the features are 'a'.",
    )


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"features": ["tmep"]}, "no column 'tmep'. Did you mean 'temp'"),
        ({"target": "absent"}, "no column 'absent'"),
        ({"client": "absent"}, "no column 'absent'"),
        ({"features": ["temp", "wind"]}, "column 'wind': it holds text such as 'N'"),
        ({"features": ["wind"]}, "column 'wind': it holds text"),
        ({"features": ["temp", "same"]}, "column 'same': it is constant"),
        ({"features": ["temp", "gaps"]}, "column 'gaps': it lacks 3 of 3 values"),
        ({"features": ["temp", "y"]}, "column 'y': it is already in data.target"),
        ({"features": ["temp", "huge"]}, "column 'huge'.*infinite"),
        ({"target": "same"}, "column 'same': it is constant"),
        ({"target": "wind", "model": "lms"}, "column 'wind': it holds text"),
        ({"target": "temp", "features": ["y"]}, r"column 'temp': 2.5 is no label.*\"lms\""),
        ({"model": "celeba-cnn"}, "(line 4|row 3), column 'y': the label 2 is out of range"),
    ],
)
def test_bad_columns_name_the_file_and_column(file, keys, message):
    columns = {"temp": [1, 2.5, 3], "wind": list("NSN"), "same": [7] * 3, "gaps": [np.nan] * 3}
    write(file, **columns, huge=[1, 2, np.inf], y=[0, 1, 2])
    with pytest.raises(InputError, match=f"{file.name}.*{message}"):
        table(file, **{"features": ["temp"], "clients": 1} | keys)


def test_empty_and_damaged_files(file):
    with pytest.raises(InputError, match=f"{file.name}: .*(no rows|empty)"):
        table(write(file, a=[], y=[]))
    for content in (b"", write(file, a=[1, 2], y=[0, 1]).read_bytes()[:-3]):
        file.write_bytes(content)
        with pytest.raises(InputError, match=file.name):
            table(file)


def test_an_archive_is_never_unpickled(tmp_path):
    file = write(tmp_path / "t.npz", a=np.array([{}, {}]), y=[0, 1])
    with pytest.raises(InputError, match=r"column 'a'.*not of objects"):
        table(file)


def test_a_spreadsheets_csv_reads_the_same(tmp_path):
    clean = write_csv(tmp_path / "a.csv", c=list("aabb"), t=[1.5, 2.25, "", 4], y=[0.5, 1, 2, 3])
    saved = tmp_path / "relevés.CSV"
    text = "Readings;;\r\n\r\nC;T;Y\r\na;1,5;0,5\r\na;2,25;1\r\n;;\r\nb;NA;2\r\nb;4;3\r\n"
    saved.write_bytes(text.encode("utf-8-sig"))
    assert_same(*(table(path, model="lms", client="c") for path in (clean, saved)))


def test_numbers_grouped_by_spaces_are_features_too(tmp_path):
    (file := tmp_path / "t.csv").write_text("p;t;y\n1 023,5;1;a\n1 011;2;b\n")
    x = table(file, clients=1, scale="none", test_fraction=0).splits["train"].x
    assert x.tolist() == [[1023.5, 1], [1011, 2]]


def test_names_that_look_alike_are_pointed_out(tmp_path):
    file = write_csv(tmp_path / "t.csv", c=["North", "NORTH."], a=[1, 2], y=["a", "A"])
    notes = table(file, client="c", test_fraction=0).notes
    assert [note for note in notes if "alike" in note] == [
        "t.csv: 'North' and 'NORTH.' in 'c' look alike, but are kept apart."
    ]


def test_lists_past_the_limit_are_refused_unread(tmp_path, monkeypatch):
    monkeypatch.setattr("hetersim.data.dataset.MAX_DATA_BYTES", 1000)
    with pytest.raises(InputError, match=r"column 'x': its lists would take .* over the limit"):
        table(write(tmp_path / "t.parquet", x=[[0] * 100] * 2, y=[0, 1]))


def test_public_sensor_data():
    keys = {"model": "lms", "features": ["PM10", "SO2", "NO2", "CO", "TEMP", "PRES"]}
    data = table(shared("data/sensors/beijing"), target="PM2.5", client="station", **keys)
    assert (data.clients, data.names[0]) == (6, "Aotizhongxin")
    np.testing.assert_allclose(np.mean(data.splits["train"].x ** 2, 0, np.float64), 1, rtol=1e-5)
    keys = {"model": "lms", "features": ["PT08.S2(NMHC)", "T"], "missing": [-200]}
    data = table(shared("data/sensors/AirQualityUCI.csv"), target="C6H6(GT)", **keys)
    assert "left out 366 of 9,357 rows" in data.notes[0]
    train = data.splits["train"]
    assert np.mean(train.x[:, 0] * train.y) > 0.97
