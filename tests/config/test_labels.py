import pytest

from kerasmlp.config.labels import distinct_labels


@pytest.mark.parametrize(
    ("key", "values", "expected"),
    [
        ("data.source", ["/a/v1/d.csv", "/a/v2/d.csv"], ["source=v1/d.csv", "source=v2/d.csv"]),
        ("data.source", ["/a/b.csv", "tfds:iris"], ["source=b.csv", "source=tfds:iris"]),
        ("model.activation", ["/a/mine.py:swirl", "<memory>:twirl"], ["swirl", "twirl"]),
        ("model.activation", ["/a/mine.py:f", "/a/old.py:f"], ["mine.py:f", "old.py:f"]),
        ("loss.args", [{"gamma": 0}, {}], ["loss.args=gamma=0", "loss.args=none"]),
        ("model.dropout", [0.123456789, 0.3], ["dropout=0.1235", "dropout=0.3"]),
        ("model.dropout", [0.12341, 0.12342], ["dropout=0.12341", "dropout=0.12342"]),
        ("variant", ["a:b", "c:b"], ["a:b", "c:b"]),
    ],
)
def test_labels_are_short_and_differ(key, values, expected):
    assert distinct_labels([{key: value} for value in values]) == expected
