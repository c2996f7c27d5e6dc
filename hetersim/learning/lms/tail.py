"""The steady state of a run: the last tenth of its steps, however many those turn out to be."""

from collections import deque
from typing import Generic, TypeVar

Item = TypeVar("Item")


class Tail(Generic[Item]):
    """Keeps at most `capacity` evenly spaced items from the last tenth of those added."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self.count = 0
        """How many have been added."""
        self._stride = 1
        self._kept: deque[tuple[int, Item]] = deque()

    def add(self, item: Item) -> None:
        self.count += 1
        if self.count % self._stride == 0:
            self._kept.append((self.count, item))
        before = self.count - max(1, self.count // 10)
        while len(self._kept) > 1 and self._kept[0][0] <= before:
            self._kept.popleft()
        if len(self._kept) > self._capacity:
            self._stride *= 2
            self._kept = deque(kept for kept in self._kept if kept[0] % self._stride == 0)

    def items(self) -> list[Item]:
        return [item for _, item in self._kept]
