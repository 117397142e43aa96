"""The option `randomize`: what it may say, and how a world's appearance is sampled from it."""

import dataclasses
import math
import numbers
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs._internal.arrays import split
from jaxenvs._internal.checks import check_choice
from jaxenvs.arithmetic import between, norm, product, quotient
from jaxenvs.core.seeds import Stream
from jaxenvs.rendering.appearance import Appearance

LOOKS = ("color", "texture", "light", "camera")
"""The quantities that only cameras notice."""

Range = tuple[float, float]

Settings = tuple[tuple[str, Any], ...]
"""A dict in a form that can be hashed: sorted pairs of a name and a range, True, or further settings."""


class _Ranged(NamedTuple):
    """A number that is sampled: the range that True stands for, and the values that it may take."""

    usual: Range
    factor: bool = True
    most: float = math.inf


_NUMBERS = {
    "mass": _Ranged((0.5, 2.0)),
    "friction": _Ranged((0.7, 1.3)),
    "gain": _Ranged((0.9, 1.1)),
    "size": _Ranged((0.85, 1.15)),
    "color": _Ranged((0.3, 1.0), factor=False, most=1),
    "texture": _Ranged((0.0, 0.8), factor=False, most=1),
    "goal": _Ranged((1.0, 1.0), factor=False, most=1),
}

# A bare range stands for the first part, with the usual ranges of the others.
_PARTS = {
    "light": {
        "strength": _Ranged((0.6, 1.4)),
        "direction": _Ranged((0.0, 0.6), factor=False, most=math.pi),
        "tint": _Ranged((0.85, 1.15)),
    },
    "camera": {
        "fov": _Ranged((0.9, 1.1)),
        "position": _Ranged((0.0, 0.02), factor=False),
        "rotation": _Ranged((0.0, 0.05), factor=False, most=math.pi),
    },
}

_LARGEST = float(np.finfo(np.float32).max)

# What True stands for on a segment that is known by its colour. Red stays red under both a colour and a texture.
_MILD = (0.0, 0.2)

# Of a texture, in metres. Finer ones would flicker in small images.
_PERIODS = (0.02, 0.2)


def parse(randomize: Any, quantities: Collection[str], cameras: Collection[str]) -> Settings:
    """Return the checked option, in a form that parses to itself. `check_segments` checks the segments' names."""
    parsed: dict[str, Any] = {}
    for name, value in _entries(randomize or (), "randomize", "{'mass': (0.5, 2), 'color': True}").items():
        if not quantities:
            raise ValueError(f"This task has no quantity to randomize, got {name!r}.")
        check_choice("quantity to randomize", name, quantities)
        if value is False:
            continue
        if name == "camera" and _is_table(value):
            parsed[name] = _by_camera(dict(value), cameras)
        elif name in _PARTS:
            parsed[name] = _parts(name, value)
        elif name in LOOKS:
            parsed[name] = _by_segment(name, value)
        else:
            parsed[name] = _range(name, value, _NUMBERS.get(name, _NUMBERS["mass"]))
    return _frozen(parsed)


def check_segments(settings: Settings, task: Any) -> None:
    """Raise ValueError if the settings name a segment that the task lacks."""
    for name, value in settings:
        if name in ("color", "texture") and _is_table(value):
            for segment, _ in value:
                check_choice(f"segment for {name}", segment, task.segments)


def _is_table(value: Any) -> bool:
    pairs = isinstance(value, list | tuple) and all(isinstance(entry, list | tuple) for entry in value)
    return isinstance(value, Mapping) or (pairs and len(value) > 0 and all(len(entry) == 2 for entry in value))


def _entries(value: Any, name: str, example: str) -> dict[str, Any]:
    if not (_is_table(value) or value == ()):
        raise ValueError(f"{name} must look like {example}, got {value!r}.")
    return dict(value)


def _frozen(entries: Mapping[str, Any]) -> Settings:
    return tuple(sorted(entry for entry in entries.items() if entry[1] != ()))


def _range(name: str, value: Any, kind: _Ranged) -> Range:
    if value is True:
        return kind.usual
    ends = value.tolist() if isinstance(value, np.ndarray | jax.Array) else value
    if isinstance(ends, Sequence) and len(ends) == 2 and all(map(_is_number, ends)):
        low, high = map(float, ends)
        if (low > 0 if kind.factor else low >= 0) and low <= high <= min(kind.most, _LARGEST):
            return low, high
    rule = f"0 {'<' if kind.factor else '<='} low <= high" + (f" <= {kind.most:.3g}" if kind.most < math.inf else "")
    raise ValueError(
        f"To randomize {name}, give True or finite numbers (low, high) with {rule}, like {kind.usual}. Got {value!r}."
    )


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def _parts(name: str, value: Any) -> Settings:
    kinds = _PARTS[name]
    given = dict(value) if _is_table(value) else dict.fromkeys(kinds, True) | {next(iter(kinds)): value}
    for part in given:
        check_choice(f"part of {name}", part, kinds)
    on = {part: ends for part, ends in given.items() if ends is not False}
    return _frozen({part: _range(f"{name} {part}", ends, kinds[part]) for part, ends in on.items()})


def _by_camera(given: dict[str, Any], cameras: Collection[str]) -> Settings:
    if given.keys() <= _PARTS["camera"].keys():
        return _parts("camera", given)
    for name in given:
        check_choice("camera, or part of all cameras,", name, [*cameras, *_PARTS["camera"]])
    for name in given:
        check_choice("camera", name, cameras)
    return _frozen({name: _parts("camera", value) for name, value in given.items() if value is not False})


def _by_segment(name: str, value: Any) -> Any:
    def one(label: str, ends: Any) -> Any:
        return True if ends is True else _range(label, ends, _NUMBERS[name])

    if not _is_table(value):
        return one(name, value)
    return _frozen({str(key): one(f"{name} of {key}", ends) for key, ends in dict(value).items() if ends is not False})


@dataclasses.dataclass(frozen=True)
class Sampler:
    """Samples the `LOOKS` of a task's settings.

    Attributes:
        settings: What `parse` returned.
        segments: The task's.
        cameras: All of the task's, so that a camera's pose does not depend on which others are shown.
        known_by_color: The segments whose colour has a meaning, which True changes only a little.
    """

    settings: Settings
    segments: tuple[str, ...]
    cameras: tuple[str, ...]
    known_by_color: Collection[str]

    def __call__(self, key: jax.Array) -> dict[str, jax.Array]:
        """Return the entries of `info` for a world's key. Each is the same whichever others are sampled."""
        shapes = {"color": (len(self.segments), 4), "texture": (len(self.segments), 6), "light": (8,)}
        shapes["camera"] = (len(self.cameras), 9)
        count = sum(map(math.prod, shapes.values()))
        shares = split(jax.random.uniform(Stream.APPEARANCE.of(key), (count,), jnp.float32), shapes)
        sampled: dict[str, jax.Array] = {}
        for name, value in self.settings:
            if name in LOOKS:
                sampled |= getattr(self, f"_{name}")(shares[name], value)
        return sampled

    def _color(self, shares: jax.Array, value: Any) -> dict[str, jax.Array]:
        return {"color": jnp.column_stack([shares[:, :3], within(self._ranges("color", value), shares[:, 3])])}

    def _texture(self, shares: jax.Array, value: Any) -> dict[str, jax.Array]:
        contrast = within(self._ranges("texture", value), shares[:, 3])
        period = within(_PERIODS, product(shares[:, 4], shares[:, 4]))  # small objects need short ones
        return {"texture": jnp.column_stack([shares[:, :3], contrast, period, shares[:, 5]])}

    def _ranges(self, name: str, value: Any) -> np.ndarray:
        """Return the low ends and the high ends, by segment."""
        given = dict(value) if _is_table(value) else dict.fromkeys(self.segments, value)
        usual = {each: _MILD if each in self.known_by_color else _NUMBERS[name].usual for each in self.segments}
        ends = [usual[each] if given.get(each) is True else given.get(each, (0, 0)) for each in self.segments]
        return np.array(ends, np.float32).T

    def _light(self, shares: jax.Array, value: Settings) -> dict[str, jax.Array]:
        ends = dict(value)
        return {
            "light_strength": within(ends.get("strength", (1.0, 1.0)), shares[0]),
            "light_tint": within(ends.get("tint", (1.0, 1.0)), shares[1:4]),
            "light_turn": _vector(np.float32(ends.get("direction", (0, 0))), shares[4:]),
        }

    def _camera(self, shares: jax.Array, value: Settings) -> dict[str, jax.Array]:
        given = dict(value)
        shared = given.keys() <= _PARTS["camera"].keys()
        each = [given if shared else dict(given.get(camera, ())) for camera in self.cameras]

        def ends(part: str, unchanged: float) -> np.ndarray:
            return np.array([parts.get(part, (unchanged, unchanged)) for parts in each], np.float32)

        return {
            "camera_fov": within(ends("fov", 1).T, shares[:, 0]),
            "camera_shift": jax.vmap(_vector)(ends("position", 0), shares[:, 1:5]),
            "camera_turn": jax.vmap(_vector)(ends("rotation", 0), shares[:, 5:]),
        }

    def appearance(self, sampled: Mapping[str, jax.Array], camera: str | None = None) -> Appearance:
        """Return what the renderer needs of the sampled entries. Those of cameras are left out unless one is named."""
        entries = {name: sampled[name] for name in ("color", "texture") if name in sampled}
        settings = dict(self.settings)
        light, cameras = dict(settings.get("light", ())), dict(settings.get("camera", ()))
        if "direction" in light:
            entries["light_turn"] = sampled["light_turn"]
        if light.keys() & {"strength", "tint"}:
            entries["light_gain"] = product(sampled["light_strength"], sampled["light_tint"])
        parts = cameras if cameras.keys() <= _PARTS["camera"].keys() else dict(cameras.get(camera or "", ()))
        for part, name in (("fov", "camera_fov"), ("position", "camera_shift"), ("rotation", "camera_turn")):
            if camera and part in parts:
                entries[name] = sampled[name][self.cameras.index(camera)]
        return Appearance(**entries)


def within(ends: Any, shares: jax.Array) -> jax.Array:
    """Return the numbers of a range, `(low, high)`, that uniform ones stand for."""
    return between(ends[0], ends[1], shares)


def _vector(lengths: Any, shares: jax.Array) -> jax.Array:
    """Return a vector in any direction whose length is in a range, from four uniform numbers."""
    direction = shares[:3] - np.float32(0.5 - 2**-24)  # which no uniform float32 equals
    return product(quotient(direction, norm(direction)), within(lengths, shares[3]))
