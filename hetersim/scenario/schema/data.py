"""The `data` section: one table of keys for each kind of data set."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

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
TextTask = Literal["next-character", "next-word", "label"]


def _has_channels(shape: list[int]) -> list[int]:
    if len(shape) != 3 or shape[2] not in (1, 3):
        raise ValueError("give [height, width, channels], with 1 or 3 channels.")
    return shape


ImageShape = Annotated[list[Annotated[int, Field(ge=1, le=8192)]], AfterValidator(_has_channels)]


class Spread(Section):
    mean: Annotated[float, Field(gt=0, le=1e8)] = key(..., "Mean of the log-normal sizes.")
    sd: NonNegative = key(..., "Their standard deviation.")


class _Seeded(Section):
    seed: Seed = key(0, "Fixes the data and its splits, whatever the run's seed.")


class _Examples(_Seeded):
    validation_fraction: Fraction = key(
        0.0, "Share of each client's training samples held back as a `validation` split."
    )


class Stored(_Examples):
    """Data that is read from files."""

    clients: Clients | None = key(
        None, "Use at most this many clients, drawn by `seed`. Default: all."
    )
    regression: bool = key(
        False, "Targets are numbers to estimate, and not labels. For `lms` they always are."
    )
    test_fraction: Fraction = key(
        0.2, "Share of each client held out for testing, where the data has no `test/`."
    )
    split: Literal["random", "position"] | None = key(
        None,
        "Hold out `random` samples, or by `position` each client's last. "
        "Default: by position for running text, `lms` and rows that form a time series. "
        "Windows of characters overlap, so they are always cut by position.",
    )
    scale: Literal["pooled", "client", "none"] | None = key(
        None,
        "Centre and scale numbers to unit power, as fitted on the training rows of all clients "
        "(`pooled`) or of each `client`. "
        "Default: `pooled` for tables and regression, except for images.",
    )
    image_shape: ImageShape | None = key(
        None,
        "`[height, width, channels]` that image files are resized to, or that rows of pixels "
        "have. Default: the model's, or else the first image's.",
    )
    invert: bool | None = key(
        None, "Swap black and white. Default: only 28×28 grey images on white, as FEMNIST's are."
    )
    vocabulary: Annotated[int, Field(ge=3, le=10_000_000)] = key(
        10_000, "Token ids for text: padding, unknown, and the commonest training words."
    )


class _Benchmark(Stored):
    samples: Count | Spread | None = key(
        None, "With `clients`, the sizes that a timing-only run draws when `leaf` has no `path`."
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
        if not (any(self.samples) if isinstance(self.samples, list) else self.samples):
            raise ValueError("samples gives no client anything to train on. Set a size above 0.")
        return self


class Synthetic(_Examples):
    kind: Literal["synthetic"] = key(..., "LEAF's Synthetic benchmark, generated here.")
    clients: Clients = key(1000, "Number of clients.")
    features: Annotated[int, Field(ge=1, le=100_000)] = key(60, "Features of a sample.")
    classes: Annotated[int, Field(ge=2, le=10_000)] = key(5, "Number of labels.")
    test_fraction: Fraction = key(0.4, "Share of each client held out for testing.")


class Leaf(_Benchmark):
    kind: Literal["leaf"] = key(..., "A folder or file in LEAF's JSON format.")
    path: str | None = key(None, "A folder with `train/` and `test/`, or unsplit files.")


class Hub(_Benchmark):
    kind: Literal["hub"] = key(..., "A `flwrlabs` data set from the Hugging Face hub.")
    name: Literal["femnist", "celeba", "shakespeare"] | None = key(
        None, "`femnist`, `celeba` or `shakespeare`. Default: the one that `model.kind` is for."
    )
    revision: str = key("main", "A branch, tag or commit. A commit keeps the data from changing.")


class Table(Stored):
    kind: Literal["table"] = key(..., "CSV, Parquet or NPZ.")
    path: str = key(..., "A file, or a folder of them.")
    target: str = key(..., "The column to predict: labels, or numbers for `lms` and `regression`.")
    features: Annotated[list[str], Field(min_length=1)] | None = key(
        None, "Numeric columns, or one of images or text. Default: all the other numeric ones."
    )
    client: str | None = key(None, "The column that names each row's client.")
    clients: Clients | None = key(
        None, "Clients to deal rows to (default 10), or the most to use where they have names."
    )
    partition: Literal["iid", "dirichlet", "blocks", "files"] = key(
        "iid",
        "How rows are dealt without `client`: evenly (`iid`), skewed by target (`dirichlet`), "
        "in consecutive `blocks`, or a client for each of the `files`.",
    )
    alpha: Annotated[float, Field(ge=1e-3, le=1e6)] = key(
        0.5, "Dirichlet concentration; smaller is more unequal."
    )
    missing: list[float | str] = key([], "More values that mean missing, such as `[-200]`.")
    text: TextTask | None = key(
        None,
        "What to learn from a column of text: the `next-character`, the `next-word` or a `label`. "
        "Default: what the model is for.",
    )
    tokens: Annotated[int, Field(ge=1, le=100_000)] | None = key(
        None,
        "Words or characters a sample. "
        "Default: 80 for `next-character`, 10 for `next-word` and 25 for `label`.",
    )

    @model_validator(mode="after")
    def _deals_one_way(self) -> Self:
        if self.client is not None and self.partition != "iid":
            raise ValueError("client and partition both say who holds a row. Remove one of them.")
        return self


class Gaussian(_Seeded):
    kind: Literal["gaussian"] = key(..., "The endless regression stream of the LMS paper.")
    clients: Clients = key(100, "Number of devices.")
    features: Annotated[int, Field(ge=1, le=65_536)] = key(32, "Taps of the filter.")
    input_variance: Range = key([0.5, 1.0], "`[low, high]`; each device draws its own.")
    noise_variance: Range = key([0.01, 0.05], "`[low, high]`; each device draws its own.")
    snr_db: float | None = key(None, "Scales the noise to this mean signal-to-noise ratio.")
    target_norm: Positive = key(1.0, "Norm of the unknown weights.")
    complex: bool = key(False, "Whether signals are complex.")

    @model_validator(mode="after")
    def _ranges_rise(self) -> Self:
        for name in ("input_variance", "noise_variance"):
            low, high = getattr(self, name)
            if low > high:
                raise ValueError(f"{name} is [low, high]. Write it as [{high:g}, {low:g}].")
        return self


Data = Annotated[Counts | Synthetic | Leaf | Hub | Table | Gaussian, Field(discriminator="kind")]
