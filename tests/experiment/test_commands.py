import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

from kerasmlp.cli.main import build_parser
from kerasmlp.cli.options import overrides
from kerasmlp.config.files import to_yaml
from kerasmlp.config.sweep import read_experiment
from tests.helpers import python, write

PLAIN_KERAS = """
import sys, keras, numpy
data = numpy.load(sys.argv[2])
scores = keras.saving.load_model(sys.argv[1]).predict(data["x_test"], verbose=0)
assert "kerasmlp" not in sys.modules
print((scores.argmax(1) == data["y_test"]).mean())
"""


@pytest.fixture
def config(small):
    return write(Path("small.yaml"), to_yaml(small))


def test_the_command_is_quiet_whatever_keras_is_set_to_and_plain_keras_opens_its_model(
    config, digits
):
    write(
        Path("home/keras.json"),
        '{"backend": "jax", "floatx": "float16", "image_data_format": "channels_first"}',
    )
    env = {"KERAS_HOME": "home", "KERAS_MAX_EPOCHS": "1", "TF_USE_LEGACY_KERAS": "1"}
    done = python("-m", "kerasmlp", "train", "--config", config, "--json", env=env)
    result = json.loads(done.stdout)
    assert (done.returncode, result["status"], result["epochs"]) == (0, "finished", 3)
    assert [line.split()[0] for line in done.stderr.splitlines()] == [
        "digits.npz:",
        "Training",
        "Device:",
        *["epoch"] * 3,
    ]
    folder = Path(result["folder"])
    assert folder.parent == Path("logs") and folder.name.startswith("small-")
    plain = python("-c", PLAIN_KERAS, folder / "model.keras", digits)
    assert float(plain.stdout) == result["test_accuracy"]


def test_a_terminal_gets_a_progress_bar(config):
    controller, terminal = pty.openpty()
    command = [sys.executable, "-m", "kerasmlp", "train", "--config", config]
    env = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    assert (
        subprocess.run(command, stderr=terminal, stdout=subprocess.DEVNULL, env=env).returncode == 0
    )
    screen = os.read(controller, 2**16).decode(errors="replace")
    assert "100%" in screen and "epoch 3/3" in screen and "\x1b[" in screen


@pytest.mark.parametrize("argv", [["train", "--help"], ["train", "--set", "sede=1"], ["configs"]])
def test_help_and_config_errors_import_nothing_heavy(argv):
    imported = python("-X", "importtime", "-m", "kerasmlp", *argv).stderr
    assert "kerasmlp.cli" in imported and "numpy" not in imported


def test_short_flags():
    argv = "train --activation G --loss h --batch 32 --epoch 2 --seed 3 --layer 2".split()  # noqa: SIM905
    config = read_experiment(None, overrides(build_parser().parse_args(argv)))[1][0].config
    assert (config.model.activation, config.loss.name, config.model.hidden) == (
        "gelu",
        "hinge",
        (256, 100),
    )
    assert (config.train.batch_size, config.train.epochs, config.seed) == (32, 2, 3)


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        ("train --epohcs 2", "Did you mean '--epochs'"),
        ("trian", "Did you mean 'train'"),
        ("train relu_ce.yaml", "Write --config"),
        ("train --set seed", "KEY=VALUE"),
        ("train --data mnsit", "Did you mean 'mnist'"),
        ("train --label kind", "data.label is for tables"),
        ("train --set model.hidden=[1000000,1000000]", "GB of memory"),
        ("train --resume nowhere", "nothing to resume"),
        ("train --resume nowhere --epochs 3", "stored settings"),
        ("report nowhere", "not a run folder"),
        ("predict nowhere a.png", "not a run folder"),
        ("configs relu", "Did you mean 'relu_ce'"),
    ],
)
def test_bad_input_exits_2_with_one_message_and_leaves_nothing(cli, argv, message):
    status, out, err = cli(*argv.split())
    assert (status, out, err.count("\n")) == (2, "", 1) and message in err
    assert {path.name for path in Path().iterdir()} <= {"cache"}


def test_an_output_folder_with_files_is_never_touched(cli, config):
    write(Path("out/mine.txt"), "keep")
    status, _, err = cli("train", "--config", config, "--out", "out")
    assert status == 2 and "already holds files" in err
    assert [path.name for path in Path("out").iterdir()] == ["mine.txt"]


def test_a_run_that_diverges_exits_1_with_a_hint(cli, config):
    flags = ["--activation", "relu", "--loss", "E", "--set", "optimizer.learning_rate=1e6"]
    status, _, err = cli("train", "--config", config, *flags)
    assert status == 1 and "diverged" in err and "optimizer.learning_rate below" in err


def test_a_table_needs_no_config(cli, parcels_csv):
    status, out, err = cli("train", "--data", parcels_csv, "--label", "kind", "--json")
    assert status == 0 and json.loads(out)["test_accuracy"] > 0.9
    assert "note: left out" in err


def test_a_printed_config_is_one_to_start_from(cli):
    assert "relu_ce.yaml" in cli("configs").out
    copy = write(Path("mine.yaml"), cli("configs", "relu_ce").out)
    assert read_experiment(copy)[1] == read_experiment("relu_ce")[1]
