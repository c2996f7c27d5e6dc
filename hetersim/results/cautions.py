"""What a reader must know before trusting the numbers."""

from collections.abc import Callable, Iterator, Sequence

from hetersim.results.finding import by_class
from hetersim.results.groups import Group, describe_cell
from hetersim.results.overview import counted

FEW_COMMITS = 0.5
"""Below this share of rounds, a variant is said to have committed few."""
_EXPLAINED, _LISTED = 3, 8


def cautions(groups: Sequence[Group]) -> list[str]:
    starved = [group for group in groups if group.mean("commit_rate") < FEW_COMMITS]
    starved.sort(key=lambda group: group.mean("commit_rate"))
    return [
        *_by_variant([group for group in groups if group.diverged], _divergence, "diverged"),
        *_by_variant(starved, _few_commits, "committed few rounds"),
        *_by_variant(list(filter(_lacks_fairness, groups)), _no_fairness, "scored zero"),
        *_too_few_seeds(groups),
    ]


def _by_variant(groups: Sequence[Group], say: Callable[[Group], str], did: str) -> Iterator[str]:
    """One caution for each of the first few variants, and a count of the rest."""
    variants: dict[str, list[Group]] = {}
    for group in groups:
        variants.setdefault(group.variant, []).append(group)
    for first, *others in list(variants.values())[:_EXPLAINED]:
        also = f" It also {did} in {counted(len(others), 'other setting')}." if others else ""
        yield say(first) + also
    if rest := [first for first, *_ in variants.values()][_EXPLAINED:]:
        names = ", ".join(map(_briefly, rest[:_LISTED])) + " and others" * (len(rest) > _LISTED)
        yield f"{counted(len(rest), 'more variant')} {did}: {names}."


def _briefly(group: Group) -> str:
    rounds = [run.digest.diverged_round or 0 for run in group.diverged]
    return group.variant + (f" (diverged in round {min(rounds)})" if rounds else "")


def _name(group: Group) -> str:
    return group.name + (f" at {describe_cell(group.cell)}" if group.cell else "")


def _divergence(group: Group) -> str:
    runs = group.diverged
    when = ", ".join(
        f"round {run.digest.diverged_round} (seed {run.label.seed})" for run in runs[:_LISTED]
    )
    more = f" and under {counted(len(runs) - _LISTED, 'more seed')}" if len(runs) > _LISTED else ""
    left = (
        f"Its figures are of the other {counted(len(group.finished), 'seed')} alone, "
        "which flatters it."
        if group.finished
        else "It has no figures."
    )
    return f"{_name(group)} diverged in {when}{more}. {left} Lower training.learning_rate."


def _few_commits(group: Group) -> str:
    rate, too_few = group.mean("commit_rate"), group.mean("too_few_rate")
    share = f"{rate:.1%}" if rate >= 0.001 else "under 0.1%"
    what = f"committed few rounds ({share})" if rate else "committed no rounds"
    untrained = not rate and any(map(group.values, ("accuracy", "msd_db")))
    why = _too_few_online(too_few) if too_few > 1 - rate - too_few else _too_few_updates(group)
    return f"{_name(group)} {what}{', so its model is untrained' if untrained else ''}: {why}"


def _too_few_online(share: float) -> str:
    return (
        f"in {share:.0%} of rounds too few devices were online and had samples (too_few). "
        "Lower round.min_selected, or check fleet.availability."
    )


def _too_few_updates(group: Group) -> str:
    on_time = group.mean("success_rate")
    why = f"only {on_time:.0%} of tasks were on time" if on_time else "no task was on time"
    fraction = group.settings.get("round.update_fraction")
    rounds = group.settings.get("round.mode") != "buffered"
    if fraction and rounds and on_time:
        why += f", and a round needs {fraction:.0%} of its updates"
    offline = group.mean("offline_rate") > group.mean("late_rate")
    why += (". Most of the rest " if on_time else ". Most ") + (
        "went offline" if offline else "missed the deadline"
    )
    rates = by_class(group, "success_rate")
    if len(set(rates.values())) > 1:
        worst = min(rates, key=rates.__getitem__)
        why += f"; {worst} devices fared worst, with {rates[worst]:.0%} on time"
    more = "round.over_selection" if offline and rounds else "round.deadline_s"
    fewer = f", or lower round.{'update_fraction' if rounds else 'buffer'}" if on_time else ""
    return f"{why}. Raise {more}{fewer}."


def _lacks_fairness(group: Group) -> bool:
    return bool(group.values("accuracy").keys() - group.values("jain").keys())


def _no_fairness(group: Group) -> str:
    seeds = len(group.values("accuracy").keys() - group.values("jain").keys())
    where = f" in {seeds} of {len(group.runs)} seeds" if seeds < len(group.runs) else ""
    return f"Fairness is undefined for {_name(group)}{where}: every client's accuracy is zero."


def _too_few_seeds(groups: Sequence[Group]) -> Iterator[str]:
    counts = {len(group.runs) for group in groups}
    if counts == {1}:
        trials = min(group.settings.get("model.trials", 1) for group in groups)
        doubt = (
            f"though each run averages {trials:,} trials"
            if trials > 1
            else "so any difference may be luck"
        )
        yield f"One seed gives no confidence interval, {doubt}. Run several seeds to get one."
    elif len(counts) > 1:
        yield (
            f"Variants have from {min(counts)} to {max(counts)} seeds. A difference uses only "
            "the seeds that both sides have, and one seed gives no interval."
        )
