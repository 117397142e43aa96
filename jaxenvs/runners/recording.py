"""A dataset's folder while it is recorded, and the file in it that lets the recording be resumed."""

import contextlib
import json
import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from jaxenvs._internal import files

_FILE, _INFO, _FORMAT = "meta/jaxenvs.json", "meta/info.json", 1


class Recording:
    """A recording, as its folder has it. Nothing is changed before `held`.

    Args:
        root: The dataset's folder.
        settings: All that decides the episodes and how they are stored, as JSON can hold it.
        first_batch: The number of worlds that are played first, unless the recording has begun.
        resume: Whether to go on with what is there.

    Attributes:
        seeds: Those of the dataset's episodes.

    Raises:
        FileExistsError: If the folder exists, and is not to be resumed or is not a recording's.
        ValueError: If it was recorded with other settings, or edited since.
    """

    def __init__(self, root: Path, settings: Mapping[str, Any], first_batch: int, resume: bool) -> None:
        self.root, self.first_batch, self._resume = root, first_batch, resume
        self._settings = json.loads(json.dumps(settings))
        self.seeds: list[int] = []
        if os.path.lexists(root) and not resume:
            advice = ", or add --resume to go on with it" if (root / _FILE).exists() else ""
            raise FileExistsError(f"{root} exists, and is never overwritten. Give --out a new folder{advice}.")
        self._read()

    @property
    def episodes(self) -> int:
        return len(self.seeds)

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """Keep other commands from the folder. If it is made here and gets no episode, it is removed again."""
        new = not self._resume or not self.root.exists()
        self.root.mkdir(parents=True, exist_ok=not new)
        (self.root / _FILE).parent.mkdir(exist_ok=True)
        with files.exclusive(self.root / _FILE):
            self._read()  # another command may have gone on with it meanwhile
            for draft in self.root.rglob(".file-*.draft"):
                draft.unlink()
            try:
                self._write(self.seeds)
                yield
            finally:
                if new and not (self.root / _INFO).exists():
                    shutil.rmtree(self.root)

    @contextlib.contextmanager
    def adding(self, seed: int) -> Iterator[None]:
        """Return the context in which this seed's episode enters the dataset."""
        self._write([*self.seeds, seed])
        yield
        self.seeds.append(seed)

    def _write(self, seeds: list[int]) -> None:
        saved = {"format": _FORMAT, "settings": self._settings, "first_batch": self.first_batch, "seeds": seeds}
        with files.replacing(self.root / _FILE) as file:
            file.write(json.dumps(saved).encode())

    def _read(self) -> None:
        root = self.root
        if not (root / _FILE).exists():
            # A recording that was killed at once has left no more than this.
            if root.is_file() or any(path != root / "meta" and not files.is_litter(path) for path in root.rglob("*")):
                raise FileExistsError(f"{root} has no {_FILE}, so it cannot be resumed. Give --out a new folder.")
            return
        try:
            saved = json.loads((root / _FILE).read_text())
            if saved["format"] != _FORMAT:
                raise ValueError(f"its format is {saved['format']}, not {_FORMAT}")
            settings, self.first_batch, seeds = dict(saved["settings"]), saved["first_batch"], list(saved["seeds"])
            count = json.loads((root / _INFO).read_text())["total_episodes"] if (root / _INFO).exists() else 0
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(f"{root} cannot be resumed, since {_FILE} or {_INFO} is unreadable: {error}.") from error
        for name in settings | self._settings:
            if (then := settings.get(name)) != (now := self._settings.get(name)):
                raise ValueError(f"{root} was recorded with {name} {then}, not {now}. Resume it as it was begun.")
        if count not in (len(seeds), len(seeds) - 1):  # a seed is noted just before its episode is counted
            raise ValueError(f"{root} has {count} episodes, but {len(seeds)} were recorded. It cannot be resumed.")
        self.seeds = seeds[:count]
