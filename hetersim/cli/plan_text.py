"""A plan in words and a table."""

import math
from collections.abc import Iterator

from hetersim.cli.text import amount, paragraph, table
from hetersim.experiment.plan import Plan
from hetersim.experiment.search import Goal, Option
from hetersim.results.metrics import JOULES, PERCENT, SECONDS, Unit

_HEADINGS = (
    *("Precision", "Over-|select", "Deadline|(s)", "Round|(s)", "Mean|bits"),
    *("Energy|a round", "Worst|class", "Rounds|commit"),
)


def plan_text(plan: Plan) -> str:
    energies = [option.round_energy_j for option in plan.options]
    blocks = [
        paragraph(f"Goal for {plan.name}: {_goal(plan.goal)}."),
        table(_HEADINGS, [_row(option, energies) for option in plan.options]),
    ]
    if not all(option.meets_goal for option in plan.options):
        blocks[-1] += "\n* misses the goal, even at this deadline"
    return "\n\n".join([*blocks, *map(paragraph, _verdict(plan))])


def _goal(goal: Goal) -> str:
    parts = [f"at least {100 * goal.aggregated:g}% of every class's updates are aggregated"]
    if goal.commit_rate:
        parts.append(f"at least {100 * goal.commit_rate:g}% of rounds commit")
    if math.isfinite(goal.max_deadline_s):
        parts.append(f"the deadline is at most {goal.max_deadline_s:g} s")
    return ", and ".join(parts)


def _precision(option: Option) -> str:
    policy, bits = option.precision["policy"], option.precision.get("bits", "")
    return (
        f"{policy} {'/'.join(map(str, bits.values())) if isinstance(bits, dict) else bits}".strip()
    )


def _row(option: Option, energies: list[float]) -> list[str]:
    return [
        _precision(option) + ("" if option.meets_goal else " *"),
        f"{option.over_selection:.2f}",
        f"{option.deadline_s:g}",
        f"{option.round_s:,.1f}",
        amount(option.mean_bits, (Unit(""),)),
        amount(option.round_energy_j, JOULES, energies),
        amount(option.worst_aggregated, PERCENT),
        amount(option.commit_rate, PERCENT),
    ]


def _setting(option: Option) -> str:
    return (
        f'precision "{_precision(option)}", over-selection {option.over_selection:g} '
        f"and a deadline of {option.deadline_s:g} s"
    )


def _outcome(option: Option) -> str:
    shares = ", ".join(f"{name} {share:.1%}" for name, share in option.aggregated.items())
    return (
        f"the updates aggregated are {shares or 'none'}; "
        f"{option.commit_rate:.1%} of rounds commit, "
        f"and a round takes {amount(option.round_s, SECONDS)}"
    )


def _verdict(plan: Plan) -> Iterator[str]:
    if plan.pick is None or plan.without_speedup is None:
        yield from _unreachable(plan)
        return
    pick, (as_picked, needed) = plan.pick, plan.without_speedup
    yield (
        f"Pick: {_setting(pick)}. On the fresh seeds {', '.join(map(str, plan.seeds))}, "
        f"{_outcome(pick)} at {pick.mean_bits:.1f} bits on average."
    )
    if as_picked.meets_goal:
        remedy = "The goal still holds."
    elif needed.meets_goal:
        remedy = f"The goal then needs a deadline of about {needed.deadline_s:g} s."
    else:
        remedy = "No deadline then meets the goal."
    yield (
        "The compute speed-up of narrow widths is an assumption. With no speed-up, "
        f"{_outcome(as_picked)}. {remedy}"
    )
    yield "Accuracy was not checked: timing-only runs train nothing. Run the scenario to see it."


def _unreachable(plan: Plan) -> Iterator[str]:
    closest = plan.closest
    assert closest is not None
    promising = any(option.meets_goal for option in plan.options)
    unconfirmed = " What met it in the search missed it on fresh seeds." * promising
    yield (
        f"The goal is unreachable, and nothing was written.{unconfirmed} "
        f"The closest is {_setting(closest)}: {_outcome(closest)}."
    )
    metrics = closest.metrics
    if metrics["too_few_rate"] > 0:
        yield f"{_share(metrics['too_few_rate'])} of rounds find too few devices online."
    if metrics.get("offline_rate", 0) > 0:
        yield (
            f"{_share(metrics['offline_rate'])} of tasks are lost to devices that drop out, "
            "which no deadline brings back."
        )
    if metrics.get("discarded_rate", 0) > 0:
        yield "Failed rounds discard updates that were on time. Try a lower round.update_fraction."
    if metrics.get("late_rate", 0) > 0:
        capped = closest.deadline_s >= plan.goal.max_deadline_s
        longer = "a longer --max-deadline-s or " * capped
        yield f"{_share(metrics['late_rate'])} of tasks are late. Try {longer}a lower --min-bits."


def _share(share: float) -> str:
    return f"{100 * share:.3g}%"
