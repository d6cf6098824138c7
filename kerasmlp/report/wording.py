"""Metrics and their figures as text."""

from kerasmlp.config.schema import MetricName
from kerasmlp.report.document import decimal, percent

METRIC_NAMES: dict[MetricName, str] = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "auc": "ROC-AUC",
    "f1": "macro F1",
    "log_loss": "log loss",
}


def is_percent(metric: MetricName) -> bool:
    return metric not in ("auc", "log_loss")


def score_text(metric: MetricName, value: float | None) -> str:
    return percent(value) if is_percent(metric) else decimal(value)


def gap_text(metric: MetricName, gap: float, with_unit: bool = False) -> str:
    if not is_percent(metric):
        return decimal(gap)
    return f"{100 * gap:.2f} points" if with_unit else f"{100 * gap:.2f}"


def counted(count: int, thing: str) -> str:
    return f"1 {thing}" if count == 1 else f"{count:,} {thing}s"


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]
