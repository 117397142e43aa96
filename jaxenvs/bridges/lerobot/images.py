"""One episode of one camera, as LeRobot stores it: a video, or an encoded image for each frame."""

import contextlib
import fractions
import io
import os
from collections.abc import Iterator
from typing import BinaryIO

import av
import numpy as np
import PIL.Image
from lerobot.configs import RGBEncoderConfig
from lerobot.datasets.compute_stats import get_feature_stats

# Per frame. LeRobot's statistics of some 10,000 take three times as long as encoding a small frame.
_SAMPLED_PIXELS = 512


class Video:
    """Takes frames for the file that `filming` opened."""

    def __init__(self, container: av.container.OutputContainer, stream: av.VideoStream) -> None:
        self._container, self._stream = container, stream

    def add(self, frames: np.ndarray) -> None:
        for frame in frames:
            self._container.mux(self._stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))


@contextlib.contextmanager
def filming(file: BinaryIO, shape: tuple[int, ...], fps: float, encoder: RGBEncoderConfig) -> Iterator[Video]:
    """Give a video that is whole once the context has ended."""
    os.environ.setdefault("SVT_LOG", "1")  # or it prints its settings for every episode
    rate = fractions.Fraction(fps).limit_denominator(1000)  # the encoder takes small terms only
    with av.open(file, "w", format="mp4") as container:
        stream = container.add_stream(encoder.vcodec, rate, options=encoder.get_codec_options(as_strings=True))
        stream.height, stream.width, stream.pix_fmt = *shape[:2], encoder.pix_fmt
        try:
            yield Video(container, stream)
        finally:  # an encoder that is dropped with frames in it complains
            container.mux(stream.encode())


def encoded(image: np.ndarray) -> dict[str, bytes | None]:
    """Return colours, a mask or depths without loss, as a cell of a table."""
    file = io.BytesIO()
    if image.dtype == np.float32:
        PIL.Image.fromarray(image[..., 0]).save(file, "tiff", compression="tiff_adobe_deflate")
    else:
        # LeRobot divides 8 bits by 255, and leaves 16 as they are.
        PIL.Image.fromarray(image if image.shape[-1] == 3 else image[..., 0].astype(np.uint16)).save(file, "png")
    return {"bytes": file.getvalue(), "path": None}


def sample(frames: np.ndarray) -> np.ndarray:
    """Return some of the pixels of each frame, a row each."""
    return frames.reshape(-1, frames.shape[-1])[:: frames[0, ..., 0].size // _SAMPLED_PIXELS | 1].copy()


def statistics(pixels: np.ndarray, frames: int) -> dict[str, np.ndarray]:
    """Return LeRobot's statistics by channel, in the units in which it loads the images."""
    stats = get_feature_stats(pixels / 255 if pixels.shape[-1] == 3 else pixels, axis=0, keepdims=False)
    return {name: value.reshape(-1, 1, 1) for name, value in stats.items()} | {"count": np.array([frames])}
