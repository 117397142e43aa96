"""`key=value` words, as configs, training settings and `--set` take them."""

import contextlib
import dataclasses
from collections.abc import Iterable, Iterator
from typing import Any, get_origin

import yaml
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from jaxenvs._internal.checks import check_choice
from jaxenvs.runners.options import joined


def field_types(schema: Any) -> dict[str, Any]:
    """Return the types of a dataclass's fields. Those of a nested dataclass have dotted names."""
    types: dict[str, Any] = {}
    for field in dataclasses.fields(schema):
        if dataclasses.is_dataclass(field.type):
            types |= {f"{field.name}.{name}": kind for name, kind in field_types(field.type).items()}
        else:
            types[field.name] = field.type
    return types


def parsed(words: Iterable[str], noun: str = "option") -> dict[str, Any]:
    """Return the dict of words such as "randomize.mass=[0.5, 2]", with dotted keys nested and values read as YAML.

    Raises:
        ValueError: If a word is not key=value, or two give one key different values. The error calls a key `noun`.
    """
    entries: list[Any] = []
    for word in words:
        key, _, value = word.partition("=")
        if not (all(key.split(".")) and value):
            raise ValueError(f"Bad {noun} {word!r}. Write NAME=VALUE, as in control=ee or randomize.color=true.")
        with naming_errors(noun, key):
            entries.append(OmegaConf.to_container(OmegaConf.from_dotlist([word])))
    return joined(*entries)


def overridden(values: DictConfig, overrides: Iterable[str], schema: Any, noun: str) -> Any:
    """Return `values` after the overrides, each of which is read as YAML.

    Args:
        values: What is changed. A key that it has is valid, since a field may be an interpolation of it.
        overrides: Such as "steps=1e6" or "env.episode_length=50".
        schema: The dataclass whose fields are the other valid keys. A dict, of options, takes any key under it.
        noun: What errors call a key.
    """
    types, overrides = field_types(schema), list(overrides)
    dicts = tuple(f"{name}." for name, kind in types.items() if get_origin(kind) is dict)
    parsed([word for word in overrides if word.startswith(dicts)], noun)  # which refuses an option that is given twice
    for override in overrides:
        key, equals, _ = override.partition("=")
        if not equals:
            raise ValueError(f"A {noun} is changed with key=value, got {override!r}. The keys are: {', '.join(types)}.")
        with naming_errors(noun, key):
            if not key.startswith(dicts) and OmegaConf.select(values, key) is None:
                check_choice(noun, key, types)
            values = OmegaConf.merge(values, OmegaConf.from_dotlist([override]))  # type: ignore[assignment]
    return values


def as_schema(values: Any, schema: Any, noun: str) -> Any:
    """Return the dataclass with these values, converted to its fields' types."""
    with naming_errors(noun):
        values = OmegaConf.create(values)
        for key, kind in field_types(schema).items():
            value = OmegaConf.select(values, key, throw_on_resolution_failure=False)
            if kind in (int, int | None) and isinstance(value, float) and value.is_integer():  # such as 1e6
                OmegaConf.update(values, key, int(value))
        return OmegaConf.to_object(OmegaConf.merge(OmegaConf.structured(schema), values))


@contextlib.contextmanager
def naming_errors(noun: str, key: str = "") -> Iterator[None]:
    """Turn the libraries' errors into a ValueError of one line that names the key."""
    try:
        yield
    except (OmegaConfBaseException, TypeError) as error:
        raise ValueError(f"Bad {noun} {getattr(error, 'full_key', '') or key}: {str(error).splitlines()[0]}") from error
    except yaml.YAMLError as error:
        raise ValueError(f"Bad {noun} {key}, which is not valid YAML: {' '.join(str(error).split())}") from error
