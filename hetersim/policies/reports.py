"""What the server has heard when a round ends."""

from dataclasses import dataclass

from hetersim.arrays import Array, Bools, Floats, Ints
from hetersim.errors import InputError


@dataclass(frozen=True)
class Reports:
    """An entry for each task. A late task and a lost one look alike: silent after `elapsed_s`."""

    round: int
    ids: Ints
    classes: Array
    bits: Ints
    samples: Ints
    batches: Ints
    """Those trained, or for a silent task those ordered."""
    arrived: Bools
    whole: Bools
    """Whether it arrived with all the batches ordered, which partial work may not."""
    elapsed_s: Floats
    """From the task's start to its arrival, or to when the server gave it up."""
    stage_s: Floats
    """A row for each task: its download, compute and upload times, or NaN if it was silent."""
    measured_losses: Floats | None
    """The two rows below, unless no policy needs them."""

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def loss(self) -> Floats:
        """The mean over a task's samples, on the model that it was sent. NaN if it was silent."""
        return self._losses(0)

    @property
    def mean_square_loss(self) -> Floats:
        return self._losses(1)

    def _losses(self, row: int) -> Floats:
        if self.measured_losses is None:
            raise InputError(
                'a policy reads losses that were not measured. Give it needs = {"losses"}.'
            )
        losses: Floats = self.measured_losses[row]
        return losses
