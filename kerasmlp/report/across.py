"""Settings compared across several data sets, by their mean rank."""

from collections.abc import Sequence

import numpy as np

from kerasmlp.analysis.ranking import Setting
from kerasmlp.analysis.statistics import LEVEL, mean_ranks
from kerasmlp.analysis.verdicts import rates_to_add
from kerasmlp.errors import listed
from kerasmlp.report.document import Table
from kerasmlp.report.study import Study
from kerasmlp.report.tables import p_text
from kerasmlp.report.wording import METRIC_NAMES, score_text


def across_data(studies: Sequence[Study]) -> tuple[str, Table | None]:
    """The conclusion, and a table of the settings that every data set has."""
    is_tuned = any(study.ranking.is_tuned for study in studies)
    entries = [_entries(study, is_tuned) for study in studies]
    shared = sorted(name for name in entries[0] if all(name in entry for entry in entries))
    if len(shared) < 2:
        return (
            f"These runs were trained on different data: {listed(s.data for s in studies)}. "
            "Their scores are not comparable, so each data set is ranked on its own."
        ), None
    pairs = list(zip(studies, entries, strict=True))
    scores = [[_merit(study, entry[name]) for name in shared] for study, entry in pairs]
    ranks, p_values = mean_ranks(np.array(scores))

    rows: list[list[str]] = []
    for index in np.argsort(ranks, kind="stable"):
        name, word = shared[index], "cannot tell apart"
        if not rows:
            word = "highest"
        elif p_values[index] < LEVEL:
            at_edge = is_tuned and any(_is_at_edge(study, entry[name]) for study, entry in pairs)
            word = "undecided" if at_edge else "worse"
        cells = [_cell(study, entry[name]) for study, entry in pairs]
        p = p_text(p_values[index] if rows else None)
        rows.append([name, word, f"{ranks[index]:.2f}", p, *cells])
    sentence = _sentence(rows, len(studies))
    guesses = [score_text(study.metric, study.guess("val")[study.metric]) for study in studies]
    rows.append(["constant guess", "", "", "", *guesses])
    columns = [f"{study.data}: {METRIC_NAMES[study.metric]}" for study in studies]
    caption = "Validation scores and mean ranks"
    if is_tuned:
        caption += ", at the best of each setting's learning rates on each data set"
    return sentence, Table(caption, ["setting", "verdict", "mean rank", "p", *columns], rows, 2)


def _entries(study: Study, is_tuned: bool) -> dict[str, Setting]:
    diverged = [setting for setting in study.names if setting.count("diverged")]
    entries: dict[str, Setting] = {}
    for setting in (*study.ranking.compared, *diverged):
        name = study.names[setting]
        entries.setdefault(name.without_rate if is_tuned else str(name), setting)
    return entries


def _merit(study: Study, setting: Setting) -> float:
    """A setting that diverged ranks last."""
    ranking = study.ranking
    return ranking.sign * ranking.mean(setting) if setting in ranking.scores else -np.inf


def _is_at_edge(study: Study, setting: Setting) -> bool:
    return bool(rates_to_add(study.ranking, setting))


def _cell(study: Study, setting: Setting) -> str:
    if setting not in study.ranking.scores:
        return "diverged"
    return score_text(study.metric, study.ranking.mean(setting))


def _sentence(rows: Sequence[Sequence[str]], data_sets: int) -> str:
    (best, _, rank, *_), words = rows[0], [row[1] for row in rows[1:]]
    sentences = [f"Over {data_sets} data sets, the best mean rank is that of {best}: {rank}."]
    if worse := [f"({row[0]})" for row in rows if row[1] == "worse"]:
        sentences.append(f"It is better than {listed(worse, most=3)}.")
    if undecided := words.count("undecided"):
        sentences.append(
            f"Undecided, because a best learning rate lies at an edge of the grid: {undecided} "
            "of the others. Each data set's section says which rates to add."
        )
    if close := [f"({row[0]})" for row in rows if row[1] == "cannot tell apart"]:
        which = "any other setting" if len(close) == len(words) else listed(close, most=3)
        sentences.append(
            f"These data sets cannot tell it apart from {which}: that takes more data sets."
        )
    return " ".join(sentences)
