"""What follows the last run: the best model's portable form, a blend, and the report."""

from kerasmlp import store
from kerasmlp.analysis.ranking import best_run
from kerasmlp.experiment.dispatch import Dispatcher
from kerasmlp.experiment.plan import Plan
from kerasmlp.experiment.results import Experiment
from kerasmlp.inference.choice import note_best_run
from kerasmlp.report.document import REPORT
from kerasmlp.report.single import write_run_report


def finish(plan: Plan, dispatcher: Dispatcher) -> Experiment:
    folder = dispatcher.folder
    stored = [store.StoredRun(folder / run.folder, run.config) for run in plan.runs]
    if not plan.is_sweep:
        if not (folder / REPORT).exists() or not stored[0].finished:
            write_run_report(stored[0])
        return Experiment(folder, stored, is_sweep=False)

    if plan.ensemble:
        from kerasmlp.experiment.blend_folder import write_blend

        if write_blend(plan, stored, dispatcher):
            blend = store.StoredRun(folder)
            return Experiment(folder, [blend], False, write_run_report(blend))

    from kerasmlp.report.comparison import write_comparison

    best = best_run(stored)
    if best:
        note_best_run(folder, best)
    # A run that needs its own code got that form when it ended.
    if best and not best.config.needs_code and not (best.folder / store.ONNX_MODEL).exists():
        _make_portable(best)
    return Experiment(folder, stored, True, write_comparison(stored, folder, plan.name))


def _make_portable(run: store.StoredRun) -> None:
    from kerasmlp.backend import keras
    from kerasmlp.experiment.recording import add_portable

    model = keras.saving.load_model((run.folder / store.MODEL).absolute(), compile=False)
    add_portable(run.folder, model, run.config)
