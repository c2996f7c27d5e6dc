"""The sections on the server's decisions: `round`, `precision`, `aggregation` and `stop`."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from hetersim.scenario.schema.base import (
    Bits,
    Cohort,
    Count,
    Plugin,
    Positive,
    PositiveOrInf,
    Seconds,
    Section,
    Share,
    key,
)
from hetersim.scenario.schema.choice import built_in_or_own
from hetersim.scenario.schema.fleet import Speedup

STAGES = ("download", "compute", "upload")
SELECTORS = ("random", "oort", "power-of-choice", "fedcs")
ADAPTIVE_POLICIES = ("deadline", "learned", "client", "oracle")
RULES = ("fedavg", "fedadam", "fedyogi", "q-fedavg")

Chance = Annotated[float, Field(gt=0, lt=1)]
Decay = Annotated[float, Field(ge=0, lt=1)]


class Round(Section):
    select: Cohort | None = key(None, "Updates wanted. Default: 100, or every client if fewer.")
    min_selected: Cohort | None = key(
        None, "With fewer candidates the round is `too_few`. Default: 10, or `select` if fewer."
    )
    selection_window_s: Seconds = key(20.0, "How long the server waits for devices to check in.")
    deadline_s: PositiveOrInf = key(math.inf, "Time allowed from the end of the window.")
    deadline_quantile: Chance | None = key(
        None,
        "Let the deadline follow this quantile of recent task times. "
        "`deadline_s` is then the first deadline and the longest.",
    )
    update_fraction: Share = key(0.8, "Share of the wanted updates that commits a round.")
    over_selection: Annotated[float, Field(ge=1, le=100)] = key(
        1.0, "Devices selected for each update wanted."
    )
    selector: Annotated[str | Plugin, built_in_or_own(*SELECTORS)] = key(
        "random", '`random`, `oort`, `power-of-choice`, `fedcs` or `"my_module:name"`.'
    )
    poll: Annotated[float, Field(ge=1, le=1_000_000)] | None = key(
        None,
        "Devices that a selector weighs for each that it selects. "
        "Default: 20 for `oort`, 2 for `power-of-choice`, 3 for `fedcs`.",
    )
    profile_noise: Annotated[float, Field(ge=0, le=2)] = key(
        0.1,
        "Standard deviation of the log error in the batch time and link rates that a device "
        "reports at check-in. Assumed.",
    )
    mode: Literal["sync", "buffered"] = key("sync", "`sync` rounds, or `buffered` as in FedBuff.")
    concurrency: Cohort | None = key(None, "Buffered: tasks kept running. Default: `select`.")
    buffer: Cohort | None = key(
        None, "Buffered: arrivals for each server step. Default: 10, or `concurrency` if fewer."
    )

    def wanted(self, clients: int) -> int:
        """`select`, or its default."""
        return self.select or min(100, clients)

    def running(self, clients: int) -> int:
        """`concurrency`, or its default."""
        return self.concurrency or self.wanted(clients)

    def buffered(self, clients: int) -> int:
        """`buffer`, or its default."""
        return self.buffer or min(10, self.running(clients))


class Precision(Section):
    policy: Annotated[str | Plugin, built_in_or_own("fixed", "by-class", *ADAPTIVE_POLICIES)] = key(
        "fixed",
        "How each task's width is chosen: `fixed`, `by-class`, the adaptive `deadline`, "
        '`learned`, `client` and `oracle`, or `"my_module:name"`.',
    )
    bits: Bits | dict[str, Bits] = key(32, "For `fixed` a width, for `by-class` a table of them.")
    min_bits: Bits = key(4, "The narrowest width that an adaptive policy may choose.")
    confidence: Chance = key(
        0.95,
        "For `deadline`, `learned` and `client`: the chance of being on time that a width needs.",
    )
    speedup: Speedup = key(
        "phone-cpu", "Compute speed by width: `phone-cpu`, `ideal`, `none` or a table. Assumed."
    )
    stages: list[Literal["download", "compute", "upload"]] = key(
        list(STAGES), "The stages that use the width. The others use 32 bits."
    )
    upload: Literal["changes", "weights"] = key(
        "changes", "Upload quantized `changes`, or `weights` as the AQFL paper's Algorithm 1 reads."
    )

    @model_validator(mode="after")
    def _bits_fit_policy(self) -> Self:
        if self.policy == "by-class" and not isinstance(self.bits, dict):
            raise ValueError("by-class needs a table of bits, such as {LE = 8, M = 16, HE = 32}.")
        if self.policy == "fixed" and isinstance(self.bits, dict):
            raise ValueError('a table of bits needs policy = "by-class". Set it, or give a number.')
        return self

    @property
    def is_static(self) -> bool:
        """Whether a device's width follows from its class alone."""
        return self.policy in ("fixed", "by-class")


class Aggregation(Section):
    rule: Annotated[str | Plugin, built_in_or_own(*RULES)] = key(
        "fedavg", '`fedavg`, `fedadam`, `fedyogi`, `q-fedavg` or `"my_module:name"`.'
    )
    weights: Literal["samples", "equal"] | None = key(
        None,
        "Weigh updates by their `samples`, or all `equal`. "
        "Default: `samples`, but `equal` in buffered mode and for `q-fedavg`.",
    )
    learning_rate: Positive | None = key(
        None, "The server's step size. Default: 0.01 for `fedadam` and `fedyogi`, else 1."
    )
    beta1: Decay = key(0.9, "For `fedadam` and `fedyogi`: the decay of the first moment.")
    beta2: Decay = key(0.999, "For `fedadam` and `fedyogi`: the decay of the second moment.")
    tau: Positive = key(1e-3, "For `fedadam` and `fedyogi`: τ, added to the second moment's root.")
    q: Annotated[float, Field(ge=0, le=100)] = key(
        1.0, "For `q-fedavg`: the power of the loss that weighs an update. 0 is the plain mean."
    )
    staleness_exponent: Annotated[float, Field(ge=0, le=100)] = key(
        0.5, "Buffered: an update counts (1 + staleness) to the minus this power."
    )
    secure: bool = key(False, "Charge the bytes of secure aggregation.")

    @property
    def is_plain_mean(self) -> bool:
        """Whether the server adds the mean change, and nothing else."""
        return self.rule == "fedavg" and self.learning_rate in (None, 1)


class Stop(Section):
    commits: Count | None = key(None, "End after this many committed rounds.")
    time_s: Positive | None = key(None, "End after the round in which this time is reached.")
    accuracy: Share | None = key(
        None,
        "End at the first evaluation that reaches this accuracy, "
        "on the validation split if there is one.",
    )
