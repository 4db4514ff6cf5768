import gzip
from unittest.mock import create_autospec
from urllib.error import URLError

import numpy as np
import pytest
from sklearn import datasets
from sklearn.utils import Bunch

from ringwise.experiments.sources import SOURCES, gather


@pytest.fixture(autouse=True)
def downloads(monkeypatch):
    """No test reaches the network. The mocks keep the real functions' signatures."""
    mocks = Bunch()
    for name in ("fetch_openml", "fetch_covtype"):
        mocks[name] = create_autospec(getattr(datasets, name), side_effect=URLError("offline"))
        monkeypatch.setattr(datasets, name, mocks[name])
    return mocks


def test_offline_the_bundled_sets_are_found_and_the_rest_explained():
    found, skipped = gather(SOURCES, None)
    assert {name: data.X.shape for name, data in found.items()} == {
        "iris": (150, 4),
        "wdbc": (569, 30),
    }
    assert set(skipped) == set(SOURCES) - set(found)
    assert "offline" in skipped["covtype"]
    assert "--data DIR, where DIR/paper/covtype.csv.gz" in skipped["covtype"]
    assert "no download" in skipped["wpbc"]


def test_a_download_gets_its_category_names_and_blanks_back(downloads):
    downloads.fetch_openml.side_effect = [
        Bunch(
            data=np.array([[1, 2.5], [np.nan, np.nan], [0, 4]]),
            target=np.array(["live", "die", "live"], dtype=object),
            feature_names=["sex", "age"],
            categories={"sex": ["male", "female"]},
        )
    ]
    X, y = gather(["hepatitis"], None)[0]["hepatitis"]
    assert X.rows() == [("female", 2.5), (None, None), ("male", 4.0)]
    assert y.tolist() == ["live", "die", "live"]


def test_a_folder_is_read_and_nothing_is_downloaded(tmp_path, downloads):
    (tmp_path / "uci").mkdir()
    text = b"size,kind,class\n1.5,a,x\n,b,y\n1.5,a,x\n"
    (tmp_path / "uci" / "glass.csv.gz").write_bytes(gzip.compress(text))
    found, skipped = gather(["glass", "soybean"], tmp_path)
    assert found["glass"].X.rows() == [(1.5, "a"), (None, "b"), (1.5, "a")]
    assert "There is no file" in skipped["soybean"]
    downloads.fetch_openml.assert_not_called()


def test_adult_is_split_only_if_its_test_rows_come_first(downloads):
    def adult(first_blank):
        data = np.arange(48_842.0)[:, None]
        data[first_blank : first_blank + 1_221] = np.nan
        return Bunch(data=data, target=np.zeros(len(data)), feature_names=["age"])

    downloads.fetch_openml.side_effect = [adult(0), adult(40_000)]
    found, skipped = gather(["adult-train", "adult-test"], None)
    assert found["adult-train"].X["age"].to_list() == list(range(16_281, 48_842))
    assert "not in the order" in skipped["adult-test"]
