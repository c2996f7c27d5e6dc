"""The `data` section: one table of keys for each kind of data set."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from hetersim.scenario.schema.base import (
    Clients,
    Count,
    NonNegative,
    Positive,
    Section,
    Seed,
    key,
)

MAX_SAMPLES = 1_000_000_000

Fraction = Annotated[float, Field(ge=0, lt=1)]
Range = Annotated[list[NonNegative], Field(min_length=2, max_length=2)]
Size = Annotated[int, Field(ge=0, le=MAX_SAMPLES)]


class Spread(Section):
    mean: Annotated[float, Field(gt=0, le=1e8)] = key(..., "Mean of the log-normal sizes.")
    sd: NonNegative = key(..., "Their standard deviation.")


class _Seeded(Section):
    seed: Seed = key(0, "Fixes the data and its splits, whatever the run's seed.")


class _Examples(_Seeded):
    validation_fraction: Fraction = key(
        0.0, "Share of each client's training samples held back as a `validation` split."
    )


class _Download(_Examples):
    """Data that users may not have yet, and whose sizes a timing-only run can draw instead."""

    clients: Clients | None = key(None, "Use at most this many clients. Default: all.")
    samples: Count | Spread | None = key(
        None, "With `clients`, the sizes that a timing-only run uses where there is no data."
    )


class Counts(_Seeded):
    kind: Literal["counts"] = key(..., "Sizes with no examples, for timing-only runs.")
    clients: Clients | None = key(None, "Default: as many as `samples` lists, or 100.")
    samples: Size | list[Size] | Spread = key(
        100, "Training samples a client: a number, a list, or `{mean, sd}`."
    )

    @model_validator(mode="after")
    def _lists_every_client(self) -> Self:
        if isinstance(self.samples, list) and self.clients not in (None, len(self.samples)):
            raise ValueError(
                f"samples lists {len(self.samples)} sizes, but clients is {self.clients}. "
                "Give one size for each client, or leave clients out."
            )
        return self


class Synthetic(_Examples):
    kind: Literal["synthetic"] = key(..., "LEAF's Synthetic benchmark, generated here.")
    clients: Clients = key(1000, "Number of clients.")
    features: Annotated[int, Field(ge=1, le=100_000)] = key(60, "Features of a sample.")
    classes: Annotated[int, Field(ge=2, le=10_000)] = key(5, "Number of labels.")
    test_fraction: Fraction = key(0.4, "Share of each client held out for testing.")


class Leaf(_Download):
    kind: Literal["leaf"] = key(..., "A folder or file in LEAF's JSON format.")
    path: str | None = key(None, "A folder with `train/` and `test/`, or unsplit files.")
    test_fraction: Fraction = key(0.2, "Share of each client held out, where data is unsplit.")


class Hub(_Download):
    kind: Literal["hub"] = key(..., "A `flwrlabs` data set from the Hugging Face hub.")
    name: Literal["femnist", "celeba", "shakespeare"] | None = key(
        None, "Default: the one that `model.kind` is for."
    )
    test_fraction: Fraction = key(0.2, "Share of each client held out for testing.")


class Table(_Examples):
    kind: Literal["table"] = key(..., "CSV, Parquet or NPZ.")
    path: str = key(..., "A file, or a folder of them.")
    target: str = key(..., "The column to predict.")
    features: list[str] | None = key(None, "Input columns. Default: all the other numeric ones.")
    client: str | None = key(None, "The column that names each row's client.")
    partition: Literal["iid", "dirichlet"] = key("iid", "How rows are dealt without `client`.")
    clients: Clients | None = key(None, "Clients to deal rows to without `client`. Default: 10.")
    alpha: Positive = key(0.5, "Dirichlet concentration; smaller is more unequal.")
    missing: list[float | str] = key([], "Values that mean missing, such as `-200`.")
    test_fraction: Fraction = key(0.2, "Share of each client held out for testing.")


class Gaussian(_Seeded):
    kind: Literal["gaussian"] = key(..., "The endless regression stream of the LMS paper.")
    clients: Clients = key(100, "Number of devices.")
    features: Annotated[int, Field(ge=1, le=65_536)] = key(32, "Taps of the filter.")
    input_variance: Range = key([0.5, 1.0], "`[low, high]`; each device draws its own.")
    noise_variance: Range = key([0.01, 0.05], "`[low, high]`; each device draws its own.")
    snr_db: float | None = key(None, "Scales the noise to this mean signal-to-noise ratio.")
    target_norm: Positive = key(1.0, "Norm of the unknown weights.")
    complex: bool = key(False, "Whether signals are complex.")


Data = Annotated[Counts | Synthetic | Leaf | Hub | Table | Gaussian, Field(discriminator="kind")]
