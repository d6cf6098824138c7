"""What the data can and cannot say of each setting, against the one that scores highest."""

from dataclasses import dataclass
from functools import cached_property
from statistics import median
from typing import Literal

from kerasmlp.analysis.gaps import gaps_to_best
from kerasmlp.analysis.ranking import Ranking, Setting
from kerasmlp.analysis.statistics import LEVEL, Estimate, chance_of_lead, lead_needed, moderated

Word = Literal["highest", "worse", "cannot tell apart", "undecided", "too few runs"]
RATE_STEP = 3


@dataclass
class Verdict:
    setting: Setting
    word: Word
    rates_to_add: list[float]  # where its best rate lies at an edge of those tried
    gap: Estimate | None = None  # positive where it is behind the best
    p_value: float | None = None
    lead_needed: float = 0  # in normal errors

    @cached_property
    def interval(self) -> tuple[float, float]:
        """Of the gap. It leaves out zero exactly where the p-value is below the level."""
        assert self.gap, "only a tested setting has an interval"
        margin = self.gap.margin(self.lead_needed)
        return self.gap.value - margin, self.gap.value + margin

    @property
    def seeds_may_settle(self) -> bool:
        """Whether a gap of this size would be clear with enough seeds on the same data."""
        gap = self.gap
        return gap is None or gap.value > self.lead_needed * gap.with_endless_seeds**0.5


def judge(ranking: Ranking) -> list[Verdict]:
    """A verdict per compared setting, best first.

    The clearest gap is tested first, as the widest among all settings. Each setting that proves
    worse leaves the field, so hopeless ones do not raise the bar for close ones.
    """
    if not ranking.compared:
        return []
    best = ranking.compared[0]
    found = gaps_to_best(ranking)
    gaps = dict(zip(found, moderated(list(found.values())), strict=True))
    leads = {setting: gap.in_normal_errors(gap.value) for setting, gap in gaps.items()}
    error = median(gap.error for gap in gaps.values()) if gaps else 0
    field = {setting: _tries(ranking, setting, error) for setting in (best, *gaps)}

    verdicts = {best: Verdict(best, "highest", rates_to_add(ranking, best))}
    p_value = 0.0
    for setting in sorted(gaps, key=lambda setting: -leads[setting]):
        # Its own further tries offset the others', though not fully: they may share their luck.
        size = len(field), sum(max(tries / field[setting] ** 0.5, 1) for tries in field.values())
        p_value = max(p_value, chance_of_lead(leads[setting], *size))
        to_add = rates_to_add(ranking, setting) if ranking.is_tuned else []
        word: Word = "cannot tell apart"
        if p_value < LEVEL:
            word = "undecided" if to_add else "worse"
            del field[setting]
        verdicts[setting] = Verdict(
            setting, word, to_add, gaps[setting], p_value, lead_needed(*size)
        )
    return [
        verdicts.get(setting) or Verdict(setting, "too few runs", [])
        for setting in ranking.compared
    ]


def _tries(ranking: Ranking, setting: Setting, error: float) -> int:
    """How many of its rates came close enough to have been its best by luck."""
    if not ranking.is_tuned:
        return 1
    own = ranking.mean(setting)
    ranked = [rate for rate in ranking.rates[setting.family] if rate in ranking.scores]
    return sum(abs(own - ranking.mean(rate)) <= 2 * error for rate in ranked)


def rates_to_add(ranking: Ranking, setting: Setting) -> list[float]:
    """The next rate past each edge at which this setting's best rate lies."""
    rates = [tried.rate for tried in ranking.rates[setting.family]]
    if len(rates) == 1 and not ranking.is_tuned:
        return []
    beyond = []
    if setting.rate == rates[0]:
        beyond.append(setting.rate / RATE_STEP)
    if setting.rate == rates[-1]:
        beyond.append(setting.rate * RATE_STEP)
    return [_rounded(rate) for rate in beyond]


def _rounded(rate: float) -> float:
    """To one digit, with 0.9 as 1."""
    digit, power = f"{rate:.0e}".split("e")
    return float(f"{10 if digit == '9' else digit}e{power}")
