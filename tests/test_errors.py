import pytest

from kerasmlp.config.settings import KEYS
from kerasmlp.errors import suggest


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("modle.hidden", "model.hidden"),
        ("model.normalisation", "model.normalization"),
        ("model.hidden_layers", "model.hidden"),
        ("train.batch", "train.batch_size"),
        ("train.epoch", "train.epochs"),
        ("data.val", "data.validation"),
        ("optimizer.decay", "optimizer.weight_decay"),
    ],
)
def test_a_slip_or_an_abbreviation_gets_its_key(typed, meant):
    assert suggest(typed, KEYS) == f"Did you mean '{meant}'?"


@pytest.mark.parametrize(
    "typed", ["model.width", "model.units", "train.patience", "train.steps", "loss.gamma"]
)
def test_a_key_that_only_shares_its_section_gets_that_sections_keys(typed):
    section = typed.partition(".")[0]
    keys = [key for key in KEYS if key.startswith(f"{section}.")]
    assert suggest(typed, KEYS) == f"Choose from: {', '.join(keys)}."


def test_a_shared_ending_makes_no_file_near():
    assert suggest("cats.csv", ["cars2024.xlsx", "iris.csv"], "Check it.") == "Check it."
    assert suggest("irsi.csv", ["cars2024.xlsx", "iris.csv"]) == "Did you mean 'iris.csv'?"
