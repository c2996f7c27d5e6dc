"""CSV as people save it."""

import csv
import gzip
import io
import math
import random
import subprocess
import sys
from datetime import datetime, timedelta, timezone
from functools import partial

import numpy as np
import pytest
from traces_support import save

from hetersim.errors import InputError
from hetersim.files.csv import read_bare, read_csv

from support import shared

CLEAN = "name,time_s,rate\n007,0,1200.5\nNA,10,3.25\n"
SAME = {
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'name,time_s,rate\n007,0,"1200,5"\nNA,10,"3,25"\n',
    "thousands": "name;time_s;rate\n007;0;1.200,5\nNA;10;3,25\n",
    "thousands by spaces": "name;time_s;rate\n007;0;1\u00a0200,5\nNA;10;3,25\n",
    "thousands by commas": 'name,time_s,rate\n007,0,"1,200.5"\nNA,10,3.25\n',
    "header as words": CLEAN.replace("name,time_s,rate", " Name ,Time (s),RATE"),
    "title": "Rates of 3 March, all phones\n\n" + CLEAN,
    "padded title": "Rates,,\n,,\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "blank rows": CLEAN.replace("\n", "\n\n  \n,,\n"),
    "spaces": CLEAN.replace(",", ", "),
    "spaces and quotes": 'time_s, name, rate\n0, "007", 1200.5\n10, "NA", 3.25\n',
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "trailing separators in rows only": "name,time_s,rate\n007,0,1200.5,\nNA,10,3.25,\n",
    "index column": ",name,time_s,rate\n0,007,0,1200.5\n1,NA,10,3.25\n",
    "exponents and signs": "name,time_s,rate\n007,0.0,1.2005E+03\nNA,+1e1,+3.25\n",
}


@pytest.fixture
def read(tmp_path):
    def read(text, expect=()):
        save(tmp_path / "my.csv", text)
        return read_csv(tmp_path / "my.csv", expect)

    return read


@pytest.mark.parametrize("expect", [(), ("name", "time_s", "rate")])
@pytest.mark.parametrize("form", SAME)
def test_every_way_of_saving_gives_the_same_table(read, form, expect):
    table = read(SAME[form], expect)
    assert table.labels("name")[1].tolist() == ["007", "NA"]
    assert table.seconds("time_s").tolist() == [0, 10]
    assert table.numbers("rate").tolist() == [1200.5, 3.25]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the file is empty"),
        ("a,b\n\n", "no rows below the header"),
        ("x,c\n1,2\n", "line 1: there is no column 'b'"),
        ("a,B,B\n1,2,3\n", "several columns"),
        ("Title\na,b\n1,2\n\n,\n3,x\n", "line 6, column 'b': 'x' is not a number"),
        ('a,b\n"two\nlines",2\n3,\n', "line 4, column 'b': an empty cell"),
        ("a,b\n1,2\n1,2\n3,4,5\n", "line 4: the row has 3 fields, not 2"),
        ('a,b\n1,"2\n3,4\n', "line 2: .* quotes"),
        ("a,b\n1,inf\n", "infinite"),
        ('a,b\n1,"1,234"\n', "line 2, column 'b': '1,234' could hold a decimal mark"),
        ("a;b\n1;1.234\n", "'1.234' could hold a decimal mark"),
        ("a;b\n1;2,5\n2;2.5\n", "could hold a decimal mark"),
        ("a;b\n" + "1;2,5\n" * 1200 + "2;0.125\n", "could hold a decimal mark"),
        ("a;b\n10.2;1,234\n", "could hold a decimal mark"),
        ("a;b\n3,1;1.234\nx;2.500\n", "could hold a decimal mark"),
        ("a,b\nx,1\ny,2\nTotal,3\n", "line 4.* totals"),
        (b"a,b\n\xe9,1\n", "line 2: not UTF-8"),
    ],
    ids=lambda value: str(value)[-25:],
)
def test_what_is_bad_or_ambiguous_is_named(read, text, message):
    with pytest.raises(InputError, match=f"my.csv.*{message}"):
        read(text, ["a", "b"]).numbers("b")


def test_the_rest_of_the_file_settles_a_doubtful_mark(read):
    assert read("a;b\n2,5;1.234\n").numbers("b").tolist() == [1234]
    assert read("a;b\n2,5;1,234\n").numbers("b").tolist() == [1.234]
    assert read("a\tb\n2.5\t1,234\n").numbers("b").tolist() == [1234]
    assert read("a;b\n1;1.234.567\n1;1.234\n").numbers("b").tolist() == [1_234_567, 1234]
    assert read("ip\tb\n192.168.100.101\t1.234\n").numbers("b").tolist() == [1.234]


def test_missing_values_and_units(read):
    table = read("a,b\n1,NA\n2,-\n3,\n4,-200\n5,oops\n6,7 %\n")
    values = table.numbers("b", optional=True, missing=[-200, "oops"], unit="%")
    np.testing.assert_equal(values, [math.nan] * 5 + [7])


def test_labels_are_one_whichever_way_an_accent_is_stored(read):
    table = read("a,b\nzoe\u0308,1\n zo\u00eb,2\n")
    assert table.labels("a")[0].tolist() == [0, 0]
    assert table.cells("a", exact=True)[1].as_py() == " zo\u00eb"


def test_exact_text_keeps_its_quotes(read):
    table = read('a,b\n1," ""to be"""\n2,"or, ""not"""\n')
    assert table.cells("b", exact=True).tolist() == [' "to be"', 'or, "not"']


@pytest.mark.parametrize(
    "stamp",
    [
        "2024-01-31 13:05:09",
        "2024-01-31T13:05:09Z",
        "2024-01-31T15:05:09+02:00",
        "2024/01/31 07:35:09 -0530",
        "2024.01.31_13.05.09",
        "31/01/2024 13:05:09",
        "31.01.2024 13:05:09.000",
        "1/31/2024 1:05:09 PM",
    ],
)
def test_date_time_stamps(read, stamp):
    assert read(f"a,t\n1,{stamp}\n").seconds("t").tolist() == [19_753 * 86_400 + 47_109]


def test_clock_times_are_durations(read):
    assert read("a,t\n1,0:00:05.5\n1,26:01:00\n").seconds("t").tolist() == [5.5, 93_660]


@pytest.mark.parametrize(
    ("stamp", "message"),
    [("01/02/2024", "day first or month first"), ("2023-02-29", "not a date"), ("x", "a number")],
)
def test_a_doubtful_date_is_refused(read, stamp, message):
    with pytest.raises(InputError, match=f"line 2, column 't'.*{message}"):
        read(f"a,t\n1,{stamp}\n").seconds("t")


@pytest.mark.parametrize(
    "text",
    [
        "0\t1.5\n2\t3\n",
        "  0   1.5 \r\n\r\n 2 3",
        "0,1.5\n2,3\n",
        "0, 1.5\n2, 3\n",
        "0;1,5\n2;3\n",
        "# made by a logger\ntime rate\n0 1.5\n2 3\n",
    ],
)
def test_bare_columns(tmp_path, text):
    save(tmp_path / "bare", text)
    table = read_bare(tmp_path / "bare", ["t", "v"])
    assert (table.numbers("t").tolist(), table.numbers("v").tolist()) == ([0, 2], [1.5, 3])


@pytest.mark.parametrize("seed", range(40))
def test_what_pythons_writer_saves_reads_back(read, seed):
    chance = random.Random(seed)
    separator, mark = chance.choice([",.", ";.", ";,", "\t.", "\t,", ",,", "|."])
    names = ["x" + "".join(chance.choices('ab ,;"\n\té1', k=4)) + "y" for _ in range(30)]
    values = [0.5] + [round(chance.uniform(-2000, 2000), chance.randrange(5)) for _ in range(29)]
    stream = io.StringIO()
    quoting = chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    writer = csv.writer(stream, delimiter=separator, quoting=quoting)
    texts = [str(value).replace(".", mark) for value in values]
    writer.writerows([("name", "value"), *zip(names, texts, strict=True)])
    table = read(stream.getvalue(), ["name", "value"])
    codes, distinct = table.labels("name")
    assert (distinct[codes].tolist(), table.numbers("value").tolist()) == (names, values)


def read_or_refused(parse):
    try:
        return parse().tolist()
    except InputError as error:
        assert "my.csv" in str(error)


def test_numbers_in_any_locale_are_right_or_refused(read):
    chance, refused = random.Random(0), 0
    locales = [",.", ",.,", ";.", ";,", ";,.", ";, ", ";.'", "\t.", "\t.,", "\t,", "\t, ", "|."]
    for _ in range(300):
        separator, mark, *grouping = chance.choice(locales)
        places, largest = chance.randrange(5), 10 ** chance.randrange(1, 8)
        values = [round(chance.uniform(-largest, largest), places) for _ in range(4)]
        marks = str.maketrans({".": mark, ",": "".join(grouping)})
        rows = (f'x{separator}"{f"{value:,.{places}f}".translate(marks)}"\n' for value in values)
        table = read(f"a{separator}b\n" + "".join(rows))
        found = read_or_refused(partial(table.numbers, "b"))
        assert found in (values, None)
        refused += found is None
    assert refused < 45


def test_stamps_in_any_form_are_right_or_refused(read):
    chance, refused = random.Random(0), 0
    dates = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y"]
    clocks = [" %H:%M:%S", "T%H:%M:%S%z", "_%H.%M.%S", " %I:%M:%S %p", " %H:%M:%S.%f %z"]
    for _ in range(200):
        form = chance.choice(dates) + chance.choice(clocks)
        zone = timezone(timedelta(minutes=30 * chance.randrange(-24, 25) * ("%z" in form)))
        first = chance.randrange(10**9, 2 * 10**9)
        seconds = [first + chance.randrange(10**6) for _ in range(3)]
        rows = (f"x,{datetime.fromtimestamp(each, zone):{form}}\n" for each in seconds)
        found = read_or_refused(partial(read("a,t\n" + "".join(rows)).seconds, "t"))
        assert found in (seconds, None)
        refused += found is None
    assert refused < 30


def test_damaged_files_read_or_are_refused(read):
    chance, refused = random.Random(0), 0
    for _ in range(200):
        text = list(chance.choice(list(SAME.values())))
        for _ in range(3):
            text[chance.randrange(len(text))] = chance.choice(',;"\n\r\0.-e:/ 9')
        try:
            table = read("".join(text), ["name", "rate"])
            assert len(table.numbers("rate")) == len(table.seconds("time_s")) == len(table)
        except InputError as error:
            assert "my.csv" in str(error)
            refused += 1
    assert 60 < refused < 200


def test_real_files():
    air = read_csv(shared("data/sensors/AirQualityUCI.csv"))
    assert (len(air), len(air.header), air.numbers("AH")[0]) == (9357, 15, 0.7578)
    assert [name for name in air.header if not air.is_numeric(name)] == ["Date", "Time"]


def test_reading_does_not_import_pandas(tmp_path):
    path = save(tmp_path / "my.csv.gz", gzip.compress(SAME["thousands"].encode()))
    code = (
        "import sys, pathlib; from hetersim.files.csv import read_csv;"
        f"t = read_csv(pathlib.Path({path!r})); t.labels('name');"
        "print(t.numbers('rate')[0], 'pandas' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "1200.5 False\n"
