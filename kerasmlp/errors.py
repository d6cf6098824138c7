"""The errors that users see as one message, without a traceback."""

import difflib
import re
from collections.abc import Iterable


class InputError(ValueError):
    """Something the user gave cannot be used. The message names it and the fix."""


class RunError(RuntimeError):
    """The input was fine, but the work could not be completed."""


def suggest(name: object, choices: Iterable[str], otherwise: str = "") -> str:
    """A sentence with the nearest valid name, or with the choices where none is near."""
    typed = str(name).casefold()
    spelled = {choice.casefold(): choice for choice in choices}
    alike = difflib.get_close_matches(typed, spelled, n=10, cutoff=0.5)
    if near := [choice for choice in alike if _is_near(typed, choice)]:
        return f"Did you mean '{spelled[near[0]]}'?"
    section, dot, _ = typed.rpartition(".")
    same_section = [spelled[choice] for choice in spelled if choice.startswith(section + dot)]
    return otherwise or f"Choose from: {listed(same_section or spelled.values(), most=20)}."


def _is_near(typed: str, choice: str) -> bool:
    """Whether a slip of the fingers, an abbreviation or one added word explains the difference."""
    if re.fullmatch(rf"{re.escape(choice)}[_ -][^\W_]+", typed):
        return True
    # Shared words prove nothing: model.width is no nearer to model.init than width is to init.
    ours, theirs = re.findall(r"[^\W_]+", typed), re.findall(r"[^\W_]+", choice)
    left = "".join(word for word in ours if word not in theirs)
    right = "".join(word for word in theirs if word not in ours)
    if not left:
        return bool(ours)
    is_abbreviation = len(left) >= 3 and right.startswith(left)
    has_swapped_letters = sorted(left) == sorted(right)
    is_alike = difflib.SequenceMatcher(None, left, right).ratio() >= 0.75
    return is_abbreviation or has_swapped_letters or is_alike


def listed(names: Iterable[object], most: int = 8) -> str:
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest
