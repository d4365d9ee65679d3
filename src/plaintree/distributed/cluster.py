"""Run pure tasks on the caller's `distributed.Client`, or in this process where there is none."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any

import dask
from distributed import get_client, wait

from plaintree.runtime.threads import each

_FAN_IN = 8


class Cluster:
    """A *handle* stands for a result where it was made. Tasks take handles, or lists of them, as arguments."""

    def __init__(self, threads: int) -> None:
        self.threads = threads
        try:
            self.client: Any = get_client()
        except ValueError:
            self.client = None

    @property
    def width(self) -> int:
        """How many tasks can run at once."""
        return max(sum(self.client.nthreads().values()), 1) if self.client else self.threads

    def hold(self, delayed: Sequence[Any]) -> list[Any]:
        return self.client.compute(list(delayed)) if self.client else list(dask.compute(*delayed))

    def run(self, task: Callable[..., Any], calls: Iterable[tuple[Any, ...]]) -> list[Any]:
        if self.client:
            return [self.client.submit(task, *arguments, pure=False) for arguments in calls]
        return each(lambda arguments: task(*arguments), list(calls), self.threads)

    def get(self, handles: list[Any]) -> list[Any]:
        return self.client.gather(handles) if self.client else handles

    def merged(self, merge: Callable[[Any, Any], Any], handles: list[Any]) -> Any:
        """Merge results on the workers until only a few need come here."""
        while len(handles) > _FAN_IN:
            handles = self.run(reduce, [(merge, handles[i : i + _FAN_IN]) for i in range(0, len(handles), _FAN_IN)])
        return reduce(merge, self.get(handles))

    def groups(self, handles: list[Any]) -> list[list[int]]:
        """The places of `handles`, dealt to the threads of the workers that hold them."""
        homes, threads = defaultdict(list), {"": self.threads}
        if self.client:
            wait(handles)
            threads = self.client.nthreads()
            holders = self.client.who_has(handles)
        for place, handle in enumerate(handles):
            homes[min(holders.get(handle.key, ()), default="") if self.client else ""].append(place)
        dealt = ((places, min(threads.get(worker, 1), len(places))) for worker, places in homes.items())
        return [places[i::count] for places, count in dealt for i in range(count)]
