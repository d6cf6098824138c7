"""A comparison in a few sentences: what was found, what was not, and what would settle it."""

from collections.abc import Iterable, Iterator, Sequence

from kerasmlp.analysis.ranking import RATE, Setting
from kerasmlp.analysis.run_scores import has_rows
from kerasmlp.analysis.verdicts import Verdict
from kerasmlp.errors import listed
from kerasmlp.report.study import Study
from kerasmlp.report.wording import METRIC_NAMES, counted, gap_text, score_text


def conclusion(study: Study) -> list[str]:
    """Paragraphs, the finding first."""
    if not study.verdicts:
        return [_nothing_ranks(study), *_left_out(study)]
    return [
        " ".join([_highest(study), *_finding(study), *_guess(study)]),
        *_close_ones(study),
        *_edges(study),
        *_searches(study),
        *_left_out(study),
        *_cautions(study),
    ]


def _nothing_ranks(study: Study) -> str:
    if not any(setting.finished and not setting.count("diverged") for setting in study.names):
        return "No setting finished on all of its runs, so none can be named best."
    return (
        "No setting can be named best: there are no validation rows, and choosing by test "
        "scores would spoil them as a test. To rank the settings, set data.folds, or set "
        "data.validation and sweep several seeds."
    )


def _highest(study: Study) -> str:
    best, metric = study.ranking.compared[0], METRIC_NAMES[study.metric]
    figure = score_text(study.metric, study.ranking.mean(best)) + _replicates(best)
    if len(study.names) == 1:
        return f"The validation {metric} is {figure}."
    extreme = "highest" if study.ranking.sign > 0 else "lowest"
    return f"The {extreme} validation {metric} is that of {study.names[best]}: {figure}."


def _replicates(setting: Setting) -> str:
    count = len(setting.finished)
    if count == 1:
        return ""
    if len({replicate.fold for replicate in setting.finished}) == count:
        return f" over {count} folds"
    if len({replicate.seed for replicate in setting.finished}) == count:
        return f" over {count} seeds"
    return f" over {count} runs"


def _finding(study: Study) -> Iterator[str]:
    others = study.verdicts[1:]
    worse, close = _called(study, "worse"), _called(study, "cannot tell apart")
    rates = ", each at its own best learning rate" if study.ranking.is_tuned else ""
    if not others:
        yield "There is no other setting to compare it with."
    elif len(_called(study, "too few runs")) == len(others):
        yield (
            "With so few runs in common it cannot be concluded that it is better than any other, "
            "since the differences may be chance: sweep several seeds, or set data.folds."
        )
    elif len(close) == len(others):
        yield f"The data cannot tell it apart from any other setting{rates}."
    elif not worse:
        yield "No other setting is shown to be worse."
    elif len(others) == 1:
        yield f"It is better than {_names(study, worse)}{rates}."
    elif len(worse) == len(others):
        yield f"It is better than all {len(others)} other settings{rates}."
    else:
        yield f"It is better than {len(worse)} of the {len(others)} other settings{rates}."


def _guess(study: Study) -> Iterator[str]:
    guess = study.guess("val")[study.metric]
    if guess is None:
        return
    figure, ranking = score_text(study.metric, guess), study.ranking
    if ranking.sign * (ranking.mean(ranking.compared[0]) - guess) > 1e-6:
        yield f"A constant guess scores {figure}."
    else:
        yield f"No setting beats a constant guess, which scores {figure}."


def _close_ones(study: Study) -> Iterator[str]:
    close = _called(study, "cannot tell apart")
    if not close:
        return
    low, high = close[0].interval
    opening = "The other"
    if len(study.verdicts) > 2:
        which = "That one" if len(close) == 1 else "The nearest of them"
        opening = f"The data cannot tell it apart from {_names(study, close)}. {which}"
    if study.metric != "log_loss" and high >= 1:
        extent = "could differ from it by any amount"
    else:
        worse, better = (gap_text(study.metric, gap, with_unit=True) for gap in (high, abs(low)))
        extent = f"could be up to {worse} worse, or up to {better} better"
    hopeful = sum(verdict.seeds_may_settle for verdict in close)
    if hopeful == len(close):
        remedy = "More seeds may settle it."
    elif hopeful:
        remedy = f"More seeds may settle {hopeful} of the {len(close)}; the rest need more data."
    else:
        remedy = "More seeds are unlikely to settle so small a gap: that takes more data."
    yield f"{opening} {extent}. {remedy}"


def _edges(study: Study) -> Iterator[str]:
    best, undecided = study.verdicts[0], _called(study, "undecided")
    sentences = []
    if undecided:
        who = "it trails, but its" if len(undecided) == 1 else "they trail, but each one's"
        sentences.append(
            f"Undecided: {_names(study, undecided)}. At the rates tried {who} best rate lies at "
            "an edge of the grid."
        )
    if best.rates_to_add:
        sentences.append("The best setting's rate lies at an edge, so it may do better yet.")
    if sentences:
        rates = sorted({rate for verdict in (best, *undecided) for rate in verdict.rates_to_add})
        shown = " and ".join(f"{rate:g}" for rate in rates)
        remedy = f"Add {shown} to sweep.{RATE}."
        if "rates" in study.searches:
            remedy = f"The search went no further; a sweep of your own could try {shown}."
        yield " ".join([*sentences, remedy])


def _searches(study: Study) -> Iterator[str]:
    if "rates" in study.searches:
        yield "A search found the learning rates, and gave fewer runs to those that trailed early."
    if "trials" in study.searches:
        yield (
            "A search drew these settings by following the validation scores, so the best one's "
            "validation score flatters it. Its test score does not."
        )


def _left_out(study: Study) -> Iterator[str]:
    sentences = []
    if diverged := [setting for setting in study.names if setting.count("diverged")]:
        sentences.append(f"Not ranked, because a run diverged: {_settings(study, diverged)}.")
    untested = _called(study, "too few runs")
    if 0 < len(untested) < len(study.verdicts) - 1:
        sentences.append(f"Too few runs in common to test: {_names(study, untested)}.")
    if unfinished := sum(s.count("failed") + s.count("interrupted") for s in study.names):
        sentences.append(f"Left out: {counted(unfinished, 'run')} that failed or did not finish.")
    if sentences:
        yield " ".join(sentences)


def _cautions(study: Study) -> Iterator[str]:
    runs = [run for setting in study.ranking.scores for run in setting.finished.values()]
    keys = ("test", "validation", "validation_from", "folds")
    if len({run.result.data_hash for run in runs}) > 1:
        yield "These runs saw different data: the labels are the same, but the inputs differ."
    elif len({tuple(getattr(run.config.data, key) for key in keys) for run in runs}) > 1:
        yield "These runs split the data differently, so they were scored on different rows."
    if len({run.config.data.test_seed for run in runs}) > 1:
        yield (
            "With several test seeds, one run's test rows are another's validation rows, so the "
            "best setting's test score is a little flattering."
        )
    if not all(map(has_rows, runs)):
        yield (
            "Some of these runs stored no scores per row, so the test is a cautious one. "
            "Training them again gives a sharper one."
        )
    elif unused := {run.config.train.metric for run in runs} - {study.metric, None}:
        yield (
            f"Not every run asks for {listed(sorted(map(str, unused)))} and can give it, so "
            f"{METRIC_NAMES[study.metric]} ranks them. Log loss needs probabilities, and AUC two "
            "classes among each run's validation rows."
        )


def _called(study: Study, word: str) -> list[Verdict]:
    return [verdict for verdict in study.verdicts if verdict.word == word]


def _names(study: Study, verdicts: Sequence[Verdict]) -> str:
    return _settings(study, (verdict.setting for verdict in verdicts))


def _settings(study: Study, settings: Iterable[Setting]) -> str:
    names = [f"({study.names[setting]})" for setting in settings]
    return listed(names, most=3 if len(names[0]) < 40 else 1)
