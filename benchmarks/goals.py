"""The least that jaxenvs is to reach on one H100, read from the rows of `benchmarks.gpu`."""

from collections.abc import Iterator, Sequence

from benchmarks import harness, workloads

PEERED = ("aloha_transfer_cube", "aloha_insertion", "xarm_lift")
"""The tasks that are timed beside stock MJX-Warp."""

STEPPED = "aloha_insertion"
"""The task whose small batch is held to the peer's."""

TRAINING = {"xarm_lift": (0.9, 120), "pusht": (0.9, 300), "aloha_transfer_cube": (0.8, 480)}
"""The success rate that training is to reach, and in how many seconds."""


def verdicts(rows: Sequence[harness.Row]) -> Iterator[harness.Row]:
    """Yield a row for each goal whose figures were taken."""

    def best(figure: str, **where: object) -> float | None:
        return max((row[figure] for row in rows if figure in row and where.items() <= row.items()), default=None)

    def ratio(ours: float | None, peer: float | None) -> float | None:
        return ours / peer if ours and peer else None

    least, most = [], []
    for task in PEERED:
        for kind in workloads.KINDS:
            speed = f"{kind}_steps_per_second"
            ours = best(speed, job=f"state/{task}", simulator="jaxenvs")
            peer = best(speed, task=task, simulator="stock-mjx")
            least.append((f"{task}, {kind}: times stock MJX-Warp", ratio(ours, peer), 2))
    looped = {"task": STEPPED, "simulator": "python-loop"}
    peer = best("expert_steps_per_second", task=STEPPED, simulator="stock-mjx", worlds=best("worlds", **looped))
    least.append(("a small batch from Python: times it", ratio(best("expert_steps_per_second", **looped), peer), 2))
    least.append(("pusht: steps a second", best("expert_steps_per_second", task="pusht", simulator="jaxenvs"), 20e6))
    least.append(("pusht: frames a second", best("per_second", task="pusht", what="our frame"), 1e6))
    for task in ("aloha_insertion", "xarm_lift"):
        ours, peer = best("per_second", task=task, what="our frame"), best("per_second", task=task, samples=1)
        least.append((f"{task}: frames, times the stock ray caster", ratio(ours, peer), 2))
    for job in dict.fromkeys(row["job"] for row in rows):
        group, _, task = job.partition("/")
        if group == "state":
            most.append((f"{task}: cold start, seconds", best("first_start_seconds", job=job), 60))
        elif group == "warm":
            most.append((f"{task}: warm start, seconds", best("start_seconds", job=job), 15))
            most.append((f"{task}: megabytes", best("gpu_megabytes", job=job), 16_000))
        elif group == "train":
            least.append((f"{task}: success after training", best("success_rate", job=job), TRAINING[task][0]))
            most.append((f"{task}: training, seconds", best("seconds", job=job), TRAINING[task][1]))

    for goal, found, limit in least:
        if found is not None:
            yield {"goal": goal, "found": found, "at_least": limit, "met": found >= limit}
    for goal, found, limit in most:
        if found is not None:
            yield {"goal": goal, "found": found, "at_most": limit, "met": found <= limit}
