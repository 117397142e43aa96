"""Several evaluations of the same seeds, as a table and as a file with a row per episode."""

import csv
import dataclasses
import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from jaxenvs._internal.files import replacing
from jaxenvs.runners.evaluation import Evaluation

FORMATS = (".json", ".csv")

_MOST_SEEDS_SHOWN = 12


class Run(NamedTuple):
    """One policy under one condition.

    Attributes:
        policy, randomize: What they are called.
        options: The task's.
        evaluation: Its episodes.
        against: The index of the earlier run that it is compared with.
    """

    policy: str
    randomize: str
    options: dict[str, Any]
    evaluation: Evaluation
    against: int | None


@dataclasses.dataclass
class Report:
    """The runs so far, of `planned` in all. `header` says what they share."""

    header: dict[str, Any]
    planned: int
    runs: list[Run] = dataclasses.field(default_factory=list)

    @property
    def ended(self) -> int:
        """The number of episodes that have ended."""
        return sum(run.evaluation.ended for run in self.runs)

    def summaries(self) -> list[dict[str, Any]]:
        """Return each run's figures. One that was cut short has none, since its successes may have ended first."""
        summaries = []
        for run in self.runs:
            results = run.evaluation.results
            summary: dict[str, Any] = {"policy": run.policy, "randomize": run.randomize, "options": run.options}
            summary |= {"num_envs": run.evaluation.num_envs, "num_episodes": len(results)}
            if len(results) == len(run.evaluation.seeds):
                stages = {f"{stage:g}": rate for stage, rate in results.stage_rates.items()}
                summary |= results.summary() | {"interval": results.interval, "stage_rates": stages}
                if run.against is not None:
                    comparison = results.compare(self.runs[run.against].evaluation.results)
                    summary["comparison"] = {"against": run.against, **comparison._asdict()}
            summaries.append(summary)
        return summaries

    def rows(self) -> Iterator[dict[str, Any]]:
        """Yield a row for each episode of each run."""
        for run in self.runs:
            for row in run.evaluation.results.rows():
                yield {"policy": run.policy, "randomize": run.randomize, **row}

    def write_json(self, file: Any, between: str = "") -> None:
        """Write the whole report, a row at a time. The first run's figures are also at the top level."""
        runs = self.summaries()
        complete = sum("success_rate" in run for run in runs) == self.planned
        head = json.dumps(self.header | runs[0] | {"complete": complete, "runs": runs}, default=str)
        file.write(f'{head[:-1]}, "episodes": [')
        for index, row in enumerate(self.rows()):
            file.write(f"{',' * bool(index)}{between}{json.dumps(row)}")
        file.write("]}\n")

    def save(self, path: Path) -> None:
        """Write the report as JSON, or its rows as CSV."""
        with replacing(path) as raw:
            file = io.TextIOWrapper(raw, "utf-8", newline="")
            if path.suffix.lower() == ".json":
                self.write_json(file, between="\n")
            else:
                writer = csv.writer(file, lineterminator="\n")
                for index, row in enumerate(self.rows()):
                    writer.writerows([row.values()] if index else [row, row.values()])
            file.detach()

    def table(self) -> str:
        """Return the whole runs as a Markdown table, and under it the seeds on which two policies differ."""
        runs = [run for run in self.summaries() if "success_rate" in run]
        rows = [_cells(run) for run in runs]
        names = list(dict.fromkeys(name for row in rows for name in row))
        if {run["randomize"] for run in runs} == {"none"}:
            names.remove("randomize")
        columns = [[name, *(row.get(name, "") for row in rows)] for name in names]
        widths = [max(map(len, column)) for column in columns]
        head, *body = zip(*columns, strict=True)
        lines = [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in (head, ["-" * n for n in widths], *body)]
        for run in runs:
            if (paired := run.get("comparison")) and run["randomize"] == runs[0]["randomize"]:
                lines += ["", _only(run, paired["wins"]), _only(runs[paired["against"]], paired["losses"])]
        return "\n".join(lines)


def _cells(run: dict[str, Any]) -> dict[str, str]:
    cells = {"policy": run["policy"], "randomize": run["randomize"], "episodes": str(run["num_episodes"])}
    cells |= {"success": f"{run['success_rate']:.1%}", "95% interval": "{:.1%} to {:.1%}".format(*run["interval"])}
    cells |= {f"reward >= {stage}": f"{rate:.1%}" for stage, rate in run["stage_rates"].items()}
    cells |= {"return": f"{run['mean_return']:.2f}", "length": f"{run['mean_length']:.1f}"}
    cells |= {"faults": str(run["physics_faults"])}
    if paired := run.get("comparison"):
        cells |= {
            "difference": f"{paired['difference']:+.1%}",
            "won/lost": f"{len(paired['wins'])}/{len(paired['losses'])}",
        }
        cells |= {"p": f"{paired['p_value']:.2g}"}
    return cells


def _only(run: dict[str, Any], seeds: list[int]) -> str:
    more = f" and {len(seeds) - _MOST_SEEDS_SHOWN} more" if len(seeds) > _MOST_SEEDS_SHOWN else ""
    listed = ", ".join(map(str, seeds[:_MOST_SEEDS_SHOWN])) or "none"
    return f"Seeds on which only {run['policy']} succeeded: {listed}{more}."
