import json
import sys
from pathlib import Path

import pytest

from kerasmlp.config.files import to_yaml
from tests.helpers import python, write


@pytest.mark.skipif(sys.platform != "linux", reason="compiled code is kept on Linux only")
def test_a_repeated_command_compiles_nothing_and_a_damaged_cache_changes_no_result(small):
    config = write(Path("c.yaml"), to_yaml(small))

    def losses():
        done = python("-m", "kerasmlp", "train", "--config", config, "--json")
        assert done.returncode == 0, done.stderr
        return [json.loads(done.stdout)[key] for key in ("train_loss", "test_loss")]

    def stored():
        return {path: path.stat().st_mtime_ns for path in Path("cache/compiled").iterdir()}

    first, before = losses(), stored()
    assert len(before) >= 2
    assert losses() == first and stored() == before

    one, other, *_ = before
    content = one.read_bytes()
    one.write_bytes(other.read_bytes())
    other.write_bytes(content[: len(content) // 2])
    assert losses() == first
