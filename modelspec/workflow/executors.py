"""Running many fits through a `concurrent.futures` executor."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, Future, ThreadPoolExecutor, as_completed

from modelspec.messages import Problem, SpecError


def run_all[Job, Result](
    work: Callable[[Job], Result],
    jobs: Iterable[Job],
    executor: Executor | None,
    progress: Callable[[int, int], None] | None = None,
) -> list[Result]:
    """The results in the jobs' order. The first error, or Ctrl-C, cancels the jobs that have not begun.

    The default is a thread for each core: the sampler releases the GIL, and threads need no `__main__` guard.
    """
    if executor is None:
        with ThreadPoolExecutor(os.cpu_count(), "modelspec") as threads:
            return run_all(work, jobs, threads, progress)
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
