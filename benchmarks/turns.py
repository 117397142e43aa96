"""Benchmarks that compile side by side, each in its own process, and are then timed one at a time."""

import multiprocessing
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent import futures
from typing import NamedTuple
from unittest import mock

from benchmarks.harness import REHEARSAL, Row

Case = Callable[..., Iterable[Row]]
"""Measures for about `budget` seconds a figure, which is its only argument. It must pickle."""


class Job(NamedTuple):
    """Cases that share a process.

    Attributes:
        name: What its rows are labelled with.
        cases: Each is rehearsed, which compiles it, before any is timed.
        variables: The process's own environment.
        slow: Whether the other jobs may be timed while this one is still compiling.
        fresh: Whether its process starts only when its turn comes, with no rehearsal.
        last: Whether it takes so long that it must wait for all jobs before it.
    """

    name: str
    cases: Sequence[Case]
    variables: dict[str, str]
    slow: bool = False
    fresh: bool = False
    last: bool = False


def take_turns(jobs: Sequence[Job], budget: float, seconds: float) -> Iterator[Row]:
    """Yield the rows of all jobs, within `seconds`. A case that fails or is not reached gives a row with "missing".

    Of the jobs that are ready, the earliest in the list goes first.
    """
    deadline, waiting = time.monotonic() + seconds, list(jobs)

    def left() -> float:
        return max(deadline - time.monotonic(), 0)

    def ready(job: Job) -> bool:
        return all(rehearsal.done() for rehearsal in rehearsals[job.name]) and (not job.last or job is waiting[0])

    try:
        processes = {job.name: start_process(job.variables) for job in jobs if not job.fresh}
        rehearsals = {
            job.name: [] if job.fresh else [processes[job.name].submit(_rows, case, REHEARSAL) for case in job.cases]
            for job in jobs
        }
        futures.wait([rehearsal for job in jobs if not job.slow for rehearsal in rehearsals[job.name]], left())
        while waiting and left():
            if (job := next(filter(ready, waiting), None)) is None:
                time.sleep(0.2)
                continue
            waiting.remove(job)
            rehearsed = [row for first in rehearsals[job.name][:1] for row in _result(first.result)]
            for row in (row for row in rehearsed if "start_seconds" in row):
                yield {"job": job.name, "first_start_seconds": row["start_seconds"]}
            process = start_process(job.variables) if job.fresh else processes[job.name]
            for case in job.cases:
                rows = _result(lambda case=case, process=process: process.submit(_rows, case, budget).result(left()))
                yield from ({"job": job.name} | row for row in rows)
            process.shutdown(wait=left() > 0)  # which frees its memory
        yield from ({"job": job.name, "missing": "out of time"} for job in waiting)
    finally:
        for child in multiprocessing.active_children():
            child.kill()


def start_process(variables: dict[str, str]) -> futures.Executor:
    """Return a fresh process that has these environment variables too."""
    process = futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    with mock.patch.dict(os.environ, variables):
        process.submit(int)  # it starts with its first work
    return process


def _result(wait: Callable[[], Iterable[Row]]) -> list[Row]:
    """Return the rows that come, and then why no more did. One failure or crash should not cost other figures."""
    rows: list[Row] = []
    try:
        rows.extend(wait())
    except TimeoutError:
        rows.append({"missing": "out of time"})
    except Exception as error:
        rows.append({"missing": repr(error)})
    return rows


def _rows(case: Case, budget: float) -> list[Row]:
    return _result(lambda: case(budget=budget))
