"""Long lines are not split into cells, and zeros are not parsed. Neither may change what is read."""

import csv
import random

import numpy as np
import pytest

from skda.io import _cells, _matrix, read
from skda.io._cells import MANY, runs_of, unsplit

ZEROS = ("0", "0.0", "0.000", "0,0", "00", "")
ODD = (
    "",
    " 7",
    "NA",
    "1e1234",
    "1E-1234",
    "-1",
    "1.200",
    "1,5",
    "0.5",
    ".",
    "0.0.0",
    "1e",
    '"3"',
    "５",
    "9" * 20,
)


def outcome(path):
    try:
        adata = read(path, orientation="samples_as_columns")
    except ValueError as error:
        return str(error)
    return adata.X.tobytes(), adata.var.to_csv(), list(adata.obs_names), adata.uns["skda_read"]["notes"]


@pytest.mark.parametrize("width", [3, MANY - 2, MANY - 1, MANY])
@pytest.mark.parametrize(("separator", "mark"), [("\t", "."), (",", "."), (";", ","), (" ", ".")])
@pytest.mark.parametrize("filled", [0.05, 0.2, 1])
def test_every_number_is_read_to_the_last_bit(width, separator, mark, filled, write, monkeypatch):
    monkeypatch.setattr(_matrix, "CHUNK_CELLS", 2 * width)
    rng = np.random.default_rng(width)
    values = rng.lognormal(0, 9, (20, width)) * (rng.random((20, width)) < filled)
    lines = [["taxon", *(f"s{j}" for j in range(width))]]
    lines += [
        [f"OTU{i}", *(repr(x).replace(".", mark) for x in row)] for i, row in enumerate(values.tolist())
    ]
    adata = read(write("t.txt", "\r\n".join(map(separator.join, lines))))
    np.testing.assert_array_equal(adata.X, values.T)


@pytest.mark.parametrize("seed", range(60))
def test_a_messy_table_is_read_as_if_every_line_were_split(seed, write, monkeypatch):
    rng = random.Random(seed)
    width = rng.choice([MANY, 2 * MANY])
    zero = rng.choice(ZEROS)
    numbers = rng.choice([["1", "20", "100"], ["0.25", "1e-05", "10.0"], ["0,25", "3"]])
    rows = [rng.choices([zero, *numbers], [40] + [1] * len(numbers), k=width) for _ in range(8)]
    rng.choice(rows)[rng.choice([0, 9, -1])] = rng.choice([*ODD, *numbers * 4])
    name = rng.choice(["OTU{}", '"OTU{}"', '"OTU ""{}"""', "é {}"])
    lines = [
        ["taxon", *(f"s{j}" for j in range(width))],
        *([name.format(i), *row] for i, row in enumerate(rows)),
    ]
    for column in rng.sample(["taxonomy", "Total", "sequence"], rng.randrange(3)):
        place = rng.choice([1, 20, width - 5, 2 * width])
        for k, cells in enumerate(lines):
            cells.insert(place, "k__A; p__B" if k else column)
    end = rng.choice(["\n", "\t\n"])
    path = write("t.tsv", "".join("\t".join(cells) + end for cells in lines))
    monkeypatch.setattr(_matrix, "CHUNK_CELLS", width)
    found = outcome(path)
    monkeypatch.setattr(_cells, "MANY", 10**9)
    monkeypatch.setattr("skda.io._numbers._FIRST_BYTES", 0)
    assert found == outcome(path)


def test_unsplit_cells_are_those_of_the_csv_module():
    rng = random.Random(0)
    n_unsplit = 0
    for _ in range(500):
        parts = rng.choices(["", "0", "ab", "c d"], k=rng.randrange(MANY, 3 * MANY))
        parts[rng.choice([0, 0, 1, -1])] = rng.choice(
            ['"a"', '" a"', '"a,b"', '"a"b', " a", 'a"', '""', "a "]
        )
        line = ",".join(parts) + rng.choice(["", "\n", "\r\n"])
        expected = next(csv.reader([line], skipinitialspace=True))
        if (cells := unsplit(line, ",")) is None:
            continue
        n_unsplit += 1
        start, stop = (rng.randrange(-5, len(expected) + 5) for _ in range(2))
        chosen = [0, len(expected) - 1, *range(len(expected))[start:stop]]
        assert (list(cells), len(cells), cells[-1]) == (expected, len(expected), expected[-1])
        assert list(cells[start:stop]) == expected[start:stop]
        assert list(cells.pick(runs_of(chosen))) == [expected[j] for j in chosen]
    assert n_unsplit > 100


@pytest.mark.parametrize("cell", ["1e1234", "1E-1234", "nan", "inf", "1e", ".", "0.0.0", "1-2"])
def test_a_proven_decimal_point_lets_no_word_pass(cell, write, monkeypatch):
    monkeypatch.setattr(_matrix, "CHUNK_CELLS", 1)
    with pytest.raises(ValueError, match=rf"Line 3 \('y'\) has '{cell}', which is not a number"):
        read(write("t.csv", f"taxon,a,b\nx,0.5,1.5\ny,2.5,{cell}\n"))
