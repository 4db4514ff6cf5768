"""How files are cut into batches, and what the batches are called."""

import pytest

from ringwise.exceptions import InputError
from ringwise.io.options import ReadOptions
from ringwise.reading.batches import BatchReader
from ringwise.reading.roles import FileUse


def batches(files, by=None, **how):
    reader = BatchReader(ReadOptions(), FileUse(target="y", by=by), **how)
    return {each.name: each.batch.table.values[:, 0].tolist() for each in reader.read(files)}


def test_runs_of_rows_cross_the_blocks_of_a_file(save, small_blocks):
    values = [row / 2 for row in range(50)]
    file = save("x,y\n" + "".join(f"{value},a\n" for value in values), "sales.2026.CSV")
    assert batches([file], rows_per_batch=20) == {
        "sales.2026-1": values[:20],
        "sales.2026-2": values[20:40],
        "sales.2026-3": values[40:],
    }


@pytest.mark.parametrize(
    ("early", "late", "names"),
    [
        ("9", "10.0", ["9", "10"]),
        ("week 9", "week 10", ["week 9", "week 10"]),
        ("March", "April", ["March", "April"]),
        ("2025-12", "2026-01", ["2025-12", "2026-01"]),
        ("31/12/2025", "01/02/2026", ["2025-12-31", "2026-02-01"]),
    ],
)
def test_a_column_names_batches_across_files_in_order_of_time(save, early, late, names):
    first = save(f"when,x,y\n{late},1,a\n{early},2,a\n", "a.csv")
    second = save(f"when,x,y\n{late},3,a\n", "b.csv")
    found = batches([first, second], by="when")
    assert list(found.items()) == [(names[0], [2]), (names[1], [1, 3])]


def test_a_row_in_no_batch_is_refused(save):
    with pytest.raises(InputError, match=r"row 3, column 'when'.* the row is in no batch"):
        batches([save("when,x,y\njan,1,a\n,2,a\n")], by="when")


def test_two_files_cannot_share_a_name(save):
    files = [save("x,y\n1,a\n", name) for name in ("jan.csv", "jan.tsv")]
    with pytest.raises(InputError, match=r"jan.csv and jan.tsv would both be the batch 'jan'"):
        batches(files)
