"""Running many jobs through a `concurrent.futures` executor."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor, as_completed

from modelspec.messages import Problem, SpecError
from modelspec.process import usable_cores

type Progress = Callable[[int, int], None]

_worker = threading.local()


def run_all[Job, Result](
    work: Callable[[Job], Result], jobs: Iterable[Job], executor: Executor | None, progress: Progress | None = None
) -> list[Result]:
    """The results in the jobs' order. The first error, or Ctrl-C, cancels the jobs that have not begun."""
    if executor is None:
        return run_on_threads(work, jobs, progress=progress)
    if not isinstance(executor, Executor):
        message = f"`executor` must be a `concurrent.futures` executor, but is a {type(executor).__name__}."
        raise SpecError(Problem("bad-option", message, fix="For Dask, pass `client.get_executor()`."))
    futures: list[Future[Result]] = []
    try:
        futures.extend(executor.submit(work, job) for job in jobs)
        for done, future in enumerate(as_completed(futures), start=1):
            future.result()
            if progress:
                progress(done, len(futures))
        return [future.result() for future in futures]
    finally:
        for future in futures:
            future.cancel()


def run_on_threads[Job, Result](
    work: Callable[[Job], Result], jobs: Iterable[Job], most: int | None = None, progress: Progress | None = None
) -> list[Result]:
    """A thread for each core: the sampler and NumPy release the GIL, and threads need no `__main__` guard."""
    cores, abandoned = usable_cores(), threading.Event()
    with ThreadPoolExecutor(min(cores, most or cores), "modelspec", setattr, (_worker, "abandoned", abandoned)) as pool:
        try:
            return run_all(work, jobs, pool, progress)
        finally:
            abandoned.set()


def stop_if_abandoned(done: int, total: int) -> None:
    """As a sampler's `progress`, it ends a fit on one of our threads once nobody waits for it."""
    if hasattr(_worker, "abandoned") and _worker.abandoned.is_set():
        raise CancelledError
