"""From what the user asked for to a plan."""

from kerasmlp.config.sweep import Wish
from kerasmlp.experiment import search
from kerasmlp.experiment.grouping import checked_memory
from kerasmlp.experiment.materials import Materials
from kerasmlp.experiment.plan import Plan
from kerasmlp.experiment.planner import Planner, check_count


def make_plan(wish: Wish, materials: Materials, workers: int, has_callbacks: bool = False) -> Plan:
    """Raises where any run could not train. The plan of a search holds only its first round."""
    plan = Plan(name=wish.name, is_sweep=True, ensemble=wish.ensemble, grid=wish.grid)
    if any(request.finds_rate for request in wish.requests):
        plan.searches.append("rates")
    if wish.grid and wish.grid.trials:
        plan.searches.append("trials")
    planner = Planner(plan, materials, workers, has_callbacks)
    runs = planner.resolve(wish.requests)
    check_count(search.run_count(plan, runs))
    planner.check(runs)
    plan.is_sweep = len(runs) > 1 or bool(runs[0].swept) or wish.ensemble or wish.is_search
    if "trials" in plan.searches:
        for run in runs:
            checked_memory(run.config, materials.datasets.get(run.config))
    else:
        planner.add(runs)
    if plan.searches:
        plan.is_settled = False
        search.add_round(planner, search.Scores())
    return plan
