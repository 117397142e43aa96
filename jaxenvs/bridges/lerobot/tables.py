"""The Parquet files of a dataset, to which an episode is added by replacing the last of them."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from lerobot.datasets.utils import DEFAULT_CHUNK_SIZE


def place(number: int) -> dict[str, int]:
    """Return the indices in the name of a dataset's file with this number."""
    return dict(zip(("chunk_index", "file_index"), divmod(number, DEFAULT_CHUNK_SIZE), strict=True))


class Table:
    """A table that ends with the last whole episode, whatever a killed recording wrote after that.

    Args:
        root: The dataset's folder.
        template: The files' names within it.
        episodes: The number of whole episodes.
        most_bytes: A file of this size is left as it is, and the next one is begun.

    Attributes:
        paths: The files that have whole episodes.
        last: The rows of the last of those.
    """

    def __init__(self, root: Path, template: str, episodes: int, most_bytes: int) -> None:
        self._root, self._template, self._most_bytes = root, template, most_bytes
        self.paths: list[Path] = []
        self.last: pa.Table | None = None
        while (path := self._path(len(self.paths))).exists():
            self.paths.append(path)
        while self.paths and not self.last:
            self.last = pq.read_table(self.paths[-1]).filter(pc.field("episode_index") < episodes) or None
            if not self.last:
                self.paths.pop().unlink()

    @property
    def next_place(self) -> dict[str, int]:
        """The indices of the file that the next episode goes to."""
        return place(len(self.paths) - (not self._full))

    def append(self, rows: pa.Table) -> None:
        """Add an episode to `last`, which is then yet to be written."""
        if self._full:
            self.paths.append(self._path(len(self.paths)))
            self.last = rows
        else:
            self.last = pa.concat_tables([self.last, rows.cast(self.last.schema)]).combine_chunks()  # type: ignore[union-attr]

    @property
    def _full(self) -> bool:
        return self.last is None or self.last.nbytes >= self._most_bytes

    def _path(self, number: int) -> Path:
        return self._root / self._template.format(**place(number))
