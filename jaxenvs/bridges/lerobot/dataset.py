"""Episodes into a LeRobotDataset that loads at every moment.

LeRobot's own writer completes its tables only when it is closed. Here each episode gets a video file of its own, and
every other file is replaced whole. meta/info.json goes last, and its count says which episodes are in the dataset.
"""

import collections
import contextlib
import copy
import json
import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import datasets
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from lerobot.configs import RGBEncoderConfig
from lerobot.datasets import utils as layout
from lerobot.datasets.compute_stats import aggregate_stats, compute_episode_stats
from lerobot.datasets.feature_utils import create_empty_dataset_info, get_hf_features_from_features
from lerobot.datasets.io_utils import load_info, load_tasks, write_table_one_row_group_per_episode
from lerobot.datasets.video_utils import get_video_info
from lerobot.utils.utils import flatten_dict, unflatten_dict

from jaxenvs._internal import files
from jaxenvs.bridges.lerobot import images
from jaxenvs.bridges.lerobot.episodes import Episode
from jaxenvs.bridges.lerobot.features import UNNORMALIZED, Frames
from jaxenvs.bridges.lerobot.tables import Table, place
from jaxenvs.runners.recording import Recording

_VERSION = "v3.0"

# A file of frames is rewritten for each of its episodes, so it is kept small. The table of episodes has LeRobot's own
# limit, since its merge numbers several such files wrongly.
_DATA_BYTES, _EPISODES_BYTES = 2**18, layout.DEFAULT_DATA_FILE_SIZE_IN_MB * 2**20

# So that a recording does not take the last of a disk from everything else.
_SPARE_BYTES = 64 * 2**20


class DatasetWriter:
    """Adds episodes to the dataset of a recording, after those that it has."""

    def __init__(self, recording: Recording, frames: Frames) -> None:
        self._recording, self._frames, self._root = recording, frames, recording.root
        self._encoder, self._stats, self._tasks = RGBEncoderConfig(), None, []
        self._videos = [name for name, feature in frames.features.items() if feature["dtype"] == "video"]
        if recording.episodes:
            self._info, self._tasks = load_info(self._root), list(load_tasks(self._root).index)
            if difference := self._info.features.keys() ^ frames.features.keys():
                raise ValueError(f"{self._root} and this recording differ in the features {', '.join(difference)}.")
        else:
            features, filmed = copy.deepcopy(frames.features), bool(self._videos)
            self._info = create_empty_dataset_info(_VERSION, frames.fps, features, filmed, frames.robot_type)
        self._schema = get_hf_features_from_features(self._info.features)
        self._data = Table(self._root, layout.DEFAULT_DATA_PATH, recording.episodes, _DATA_BYTES)
        self._episodes = Table(self._root, layout.DEFAULT_EPISODES_PATH, recording.episodes, _EPISODES_BYTES)
        for name in self._videos:
            self._video_path(name).unlink(missing_ok=True)
        if recording.episodes:
            for row in _rows([*map(pq.read_table, self._episodes.paths[:-1]), self._episodes.last]):
                self._count({name: np.array(value) for name, value in row.items() if name.startswith("stats/")})
            self._commit()  # which takes out what a killed recording had written of its last episode

    def add(self, episode: Episode, on_frames: Callable[[], None]) -> None:
        """Render an episode and save it. `on_frames` is called every few frames, and may raise to abandon it."""
        info, length, task = self._info, len(episode.actions), self._frames.instruction(episode)
        columns, stats = self._rendered(episode, on_frames)
        self._tasks += [] if task in self._tasks else [task]
        steps, index = np.arange(length), info.total_episodes
        columns |= {
            "timestamp": steps / info.fps,
            "frame_index": steps,
            "episode_index": np.full(length, index),
            "index": info.total_frames + steps,
            "task_index": np.full(length, self._tasks.index(task)),
        }
        numbers = {name: rows for name, rows in columns.items() if name not in (*stats, *UNNORMALIZED)}
        stats = flatten_dict({"stats": stats | compute_episode_stats(numbers, info.features)})
        stats = {name: value if name.endswith("/count") else value.astype(float) for name, value in stats.items()}

        row = {"episode_index": index, "tasks": [task], "length": length, "data": self._data.next_place}
        row |= {"dataset_from_index": info.total_frames, "dataset_to_index": info.total_frames + length}
        for name in self._videos:
            row[f"videos/{name}"] = place(index) | {"from_timestamp": 0.0, "to_timestamp": length / info.fps}
            if not info.features[name].keys() & {"info", "video_info"}:
                info.features[name]["info"] = get_video_info(self._video_path(name), self._encoder)
        row |= {name: value.tolist() for name, value in stats.items()} | {"meta/episodes": self._episodes.next_place}

        table = datasets.Dataset.from_dict({name: columns[name] for name in self._schema}, self._schema)
        self._data.append(table.data.table)
        self._episodes.append(pa.Table.from_pylist([flatten_dict(row)]))
        self._count(stats)
        info.total_episodes, info.total_frames = index + 1, info.total_frames + length
        with self._recording.adding(episode.seed):
            self._commit()

    def _rendered(self, episode: Episode, on_frames: Callable[[], None]) -> tuple[dict[str, Any], dict[str, Any]]:
        """Write an episode's videos. Return its other columns, and the statistics of its images."""
        features, pixels = self._info.features, collections.defaultdict(list)
        parts: dict[str, list[Any]] = collections.defaultdict(list)
        with contextlib.ExitStack() as stack:
            videos = {}
            for name in self._videos:
                file = stack.enter_context(_replacing(self._video_path(name)))
                filming = images.filming(file, features[name]["shape"], self._info.fps, self._encoder)
                videos[name] = stack.enter_context(filming)
            for frames in self._frames.of(episode):
                on_frames()
                self._check_room()
                for name, rows in frames.items():
                    if features[name]["dtype"] in ("video", "image"):
                        pixels[name].append(images.sample(rows))
                    if name in videos:
                        videos[name].add(rows)
                    else:
                        parts[name].extend(map(images.encoded, rows) if name in pixels else rows)
        # LeRobot stores a vector of one entry as a number.
        shapes = {name: (-1,) if features[name]["shape"] == (1,) else (-1, *features[name]["shape"]) for name in parts}
        columns = {name: rows if name in pixels else np.reshape(rows, shapes[name]) for name, rows in parts.items()}
        length = len(episode.actions)
        return columns, {name: images.statistics(np.concatenate(rows), length) for name, rows in pixels.items()}

    def _count(self, stats: dict[str, np.ndarray]) -> None:
        nested = unflatten_dict(stats)["stats"]
        self._stats = aggregate_stats([self._stats, nested]) if self._stats else nested

    def _commit(self) -> None:
        info, root = self._info, self._root
        info.total_tasks, info.splits = len(self._tasks), {"train": f"0:{info.total_episodes}"}
        tasks = pd.DataFrame({"task_index": range(len(self._tasks))}, pd.Index(self._tasks, name="task"))
        # All are written before the first is put in place. The innermost goes first.
        with (
            _replacing(root / layout.INFO_PATH) as info_file,
            _replacing(root / layout.STATS_PATH) as stats_file,
            _replacing(self._episodes.paths[-1]) as episodes_file,
            _replacing(self._data.paths[-1]) as data_file,
            _replacing(root / layout.DEFAULT_TASKS_PATH) as tasks_file,
        ):
            info_file.write(json.dumps(info.to_dict(), indent=4).encode())
            stats_file.write(json.dumps(layout.serialize_dict(self._stats), indent=4, sort_keys=True).encode())
            pq.write_table(self._episodes.last, episodes_file)
            write_table_one_row_group_per_episode(self._data.last, f"/dev/fd/{data_file.fileno()}")
            tasks.to_parquet(tasks_file)

    def _video_path(self, name: str) -> Path:
        """Return where the next episode's video goes."""
        return self._root / layout.DEFAULT_VIDEO_PATH.format(video_key=name, **place(self._info.total_episodes))

    def _check_room(self) -> None:
        if shutil.disk_usage(self._root).free < _SPARE_BYTES:
            raise OSError(f"The disk of {self._root} has less than {_SPARE_BYTES // 2**20} MiB left.")


def _replacing(path: Path) -> contextlib.AbstractContextManager[BinaryIO]:
    path.parent.mkdir(parents=True, exist_ok=True)
    return files.replacing(path)


def _rows(tables: Iterable[Any]) -> Iterator[dict[str, Any]]:
    for table in tables:
        for batch in table.to_batches(max_chunksize=256):
            yield from batch.to_pylist()
