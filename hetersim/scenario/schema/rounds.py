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


class Round(Section):
    select: Cohort | None = key(None, "Updates wanted. Default: 100, or every client if fewer.")
    min_selected: Cohort | None = key(
        None, "With fewer candidates the round is `too_few`. Default: 10, or `select` if fewer."
    )
    selection_window_s: Seconds = key(20.0, "How long the server waits for devices to check in.")
    deadline_s: PositiveOrInf = key(math.inf, "Time allowed from the end of the window.")
    update_fraction: Share = key(0.8, "Share of the wanted updates that commits a round.")
    over_selection: Annotated[float, Field(ge=1, le=100)] = key(
        1.0, "Devices selected for each update wanted."
    )
    selector: Annotated[str | Plugin, built_in_or_own("random")] = key("random", "Who is selected.")
    mode: Literal["sync", "buffered"] = key("sync", "`sync` rounds, or `buffered` as in FedBuff.")
    concurrency: Cohort | None = key(None, "Buffered: tasks kept running. Default: `select`.")
    buffer: Cohort | None = key(
        None, "Buffered: arrivals for each server step. Default: 10, or `concurrency` if fewer."
    )


class Precision(Section):
    policy: Annotated[str | Plugin, built_in_or_own("fixed", "by-class")] = key(
        "fixed", "How each task's width is chosen."
    )
    bits: Bits | dict[str, Bits] = key(32, "For `fixed` a width, for `by-class` a table of them.")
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


class Aggregation(Section):
    rule: Annotated[str | Plugin, built_in_or_own("fedavg")] = key(
        "fedavg", "How updates change the model."
    )
    weights: Literal["samples", "equal"] = key(
        "samples", "Weigh updates by their `samples`, or all `equal`."
    )
    secure: bool = key(False, "Charge the bytes of secure aggregation.")


class Stop(Section):
    commits: Count | None = key(None, "End after this many committed rounds.")
    time_s: Positive | None = key(None, "End after the round in which this time is reached.")
    accuracy: Share | None = key(None, "End at the first evaluation that reaches this accuracy.")
