"""Immutable objects that compare by all that they hold, however a subclass is written.

Equal environments share compiled code, so equality that overlooked an attribute would run one with another's numbers.
A plain dataclass does overlook those that are not fields, and ignores a class attribute that overrides a default.
"""

import abc
import contextlib
import dataclasses
import functools
import hashlib
import inspect
import itertools
import types
import weakref
from collections.abc import Callable, Collection, Mapping
from typing import Any, Generic, TypeVar

import jax
import numpy as np

T = TypeVar("T")
V = TypeVar("V", bound="Value")

# `Value` has these, and a dataclass decorator is not to replace them.
_OURS = ("__eq__", "__hash__", "__setattr__", "__delattr__")


class _Required:
    """Stands for an abstract property, which unlike the real one lets `__init__` assign the attribute."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, value: Any, kind: type) -> "_Required":
        if value is not None:
            raise TypeError(f"{kind.__name__} needs `{self.name}`: a class attribute, a property, or set in __init__.")
        return self


class _ValueType(abc.ABCMeta):
    edits = 0
    """How often a class that has had instances was changed. Code that was compiled before that is stale."""

    def __new__(cls, name: str, bases: tuple[type, ...], body: dict[str, Any], **options: Any) -> "_ValueType":
        required = [key for key, entry in body.items() if isinstance(entry, property) and entry.__isabstractmethod__]
        return super().__new__(cls, name, bases, body | {key: _Required(key) for key in required}, **options)

    def __call__(cls, *arguments: Any, **options: Any) -> Any:
        value = super().__call__(*arguments, **options)
        for kind in cls.__mro__:
            if isinstance(kind, _ValueType):
                type.__setattr__(kind, "__used__", True)
                for name in [name for name, entry in vars(kind).items() if isinstance(entry, _Required)]:
                    if isinstance(inspect.getattr_static(value, name), _Required):
                        getattr(value, name)
        _seal(value)
        return value

    def __setattr__(cls, name: str, entry: Any) -> None:
        if name == "__init__" and "__dataclass_fields__" in vars(cls):
            entry = _with_overridden_defaults(entry, vars(cls)["__dataclass_fields__"])
        if name not in _OURS:
            super().__setattr__(name, entry)
        if "__used__" in vars(cls) and not name.startswith("__"):
            _ValueType.edits += 1

    def __delattr__(cls, name: str) -> None:
        super().__delattr__(name)
        _ValueType.edits += "__used__" in vars(cls)

    @property
    def __signature__(cls) -> inspect.Signature:  # or `help` would show that of `__call__`
        return inspect.signature(functools.partial(cls.__init__, None))  # type: ignore[misc]


class Value(metaclass=_ValueType):
    """Base of environments and transforms. A subclass may be a dataclass or not, and may have any `__init__`.

    A class attribute that is named like an inherited field is that field's default. Attributes can be assigned until
    construction ends, and equality is by all of them.
    """

    def __init_subclass__(cls) -> None:
        if cls.__hash__ is None:  # Python's answer to a class with its own `__eq__`
            type.__setattr__(cls, "__hash__", Value.__hash__)
        for field in _fields(cls):
            entry = vars(cls).get(field.name)
            plain = not (field.default is dataclasses.MISSING or callable(field.default))
            if plain and hasattr(entry, "__get__") and not inspect.ismemberdescriptor(entry):
                raise TypeError(
                    f"{cls.__name__}.{field.name} is a method or a property, but `{field.name}` is an option. Rename "
                    f"it, or give the option a default such as `{field.name} = {field.default!r}`."
                )

    def __setattr__(self, name: str, entry: Any) -> None:
        self._refuse_change(name)
        super().__setattr__(name, entry)
        vars(self).setdefault("__assigned__", set()).add(name)

    def __delattr__(self, name: str) -> None:
        self._refuse_change(name)
        super().__delattr__(name)

    def _check_complete(self) -> None:
        """Make the checks that need all attributes, which a subclass may still be setting during `__post_init__`."""

    def _refuse_change(self, name: str) -> None:
        if "__held__" in vars(self):
            raise dataclasses.FrozenInstanceError(
                f"Cannot change {name!r}: a {type(self).__name__} is immutable once made, since compiled code would "
                "not follow. Make a new one. What changes in an episode belongs in the state, and what is computed "
                "on first use in a functools.cached_property."
            )

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Value) and _contents(self) == _contents(other))

    def __hash__(self) -> int:
        _contents(self)
        return vars(self).get("__fixed__", (None, hash(type(self))))[1]

    def __getstate__(self) -> dict[str, Any]:
        return {name: entry for name, entry in vars(self).items() if name != "__fixed__"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        _own_arrays(self)


def fingerprint(value: Value) -> Any:
    """Return something that stays equal for as long as code that was compiled for `value` is right."""
    return _ValueType.edits, _contents(value)


class shared_by_equals(Generic[T]):
    """A property that is computed once for all equal values, and that is not pickled with them."""

    def __init__(self, method: Callable[[Any], T]) -> None:
        self._method, self.__doc__ = method, method.__doc__
        self._results: weakref.WeakKeyDictionary[Value, tuple[Any, T]] = weakref.WeakKeyDictionary()

    def __get__(self, value: Any, kind: type) -> T:
        if value is None:
            return self  # type: ignore[return-value]
        known = self._results.get(value)
        if known is None or known[0] != fingerprint(value):
            known = self._results[value] = fingerprint(value), self._method(value)
        return known[1]


def declares(value: Value, name: str, despite: Collection[str]) -> bool:
    """Return whether the attribute `name` is set, and no subclass has redefined one of `despite` since."""
    holders = (vars(holder) for holder in (value, *type(value).__mro__))
    return name in next((names for names in holders if names.keys() & {name, *despite}), ())


def replaced(value: V, **options: Any) -> V:
    """Return a copy with other options. Unlike `dataclasses.replace`, it keeps what a subclass's `__init__` set."""
    if unknown := options.keys() - _options(value).keys():
        raise TypeError(f"Unknown option {min(unknown)!r}. Choose from: {', '.join(_options(value))}.")
    other = object.__new__(type(value))
    for name, entry in (_held(value) | options).items():
        setattr(other, name, entry)
    _seal(other)
    return other


def _with_overridden_defaults(init: Callable[..., None], fields: Mapping[str, Any]) -> Callable[..., None]:
    """Make a dataclass's `__init__` look its defaults up on the instance, as any other attribute is."""
    signature = inspect.signature(init)

    @functools.wraps(init)
    def wrapped(self: Any, *arguments: Any, **options: Any) -> None:
        left_out = signature.parameters.keys() - signature.bind_partial(self, *arguments, **options).arguments.keys()
        init(self, *arguments, **options, **_defaults(self, [fields[name] for name in fields if name in left_out]))
        vars(self)["__checked__"] = _options(self)

    return wrapped


def _defaults(value: Any, fields: Any) -> dict[str, Any]:
    """Return what the instance, or else the nearest class down to the one that declares it, has for each field."""
    found = {}
    for field in fields:
        kinds = type(value).__mro__
        declaring = [kind for kind in kinds if field in vars(kind).get("__dataclass_fields__", {}).values()][-1]
        holders = itertools.chain([value], kinds[: kinds.index(declaring) + 1])
        entry = next((getattr(holder, field.name) for holder in holders if field.name in vars(holder)), field)
        entry = field if inspect.ismemberdescriptor(entry) else entry
        if isinstance(entry, dataclasses.Field):
            entry = entry.default if entry.default_factory is dataclasses.MISSING else entry.default_factory()
        if entry is not dataclasses.MISSING:
            found[field.name] = entry
    return found


def _seal(value: Any) -> None:
    """End construction. The options are checked now if an `__init__` left that out, or changed one afterwards."""
    checked = vars(value).pop("__checked__", None)
    if dataclasses.is_dataclass(value):
        if checked is None:
            vars(value).update(_defaults(value, dataclasses.fields(value)))
        if checked is None or any(entry is not checked.get(name) for name, entry in _options(value).items()):
            getattr(value, "__post_init__", lambda: None)()
    cached = {name for name in vars(value) if isinstance(getattr(type(value), name, None), functools.cached_property)}
    cached -= vars(value).pop("__assigned__", set())
    vars(value).pop("__fixed__", None)
    vars(value)["__held__"] = tuple(name for name in _held(value) if name not in cached)
    _own_arrays(value)
    value._check_complete()


def _own_arrays(value: Any) -> None:
    for name, entry in _held(value).items():
        if isinstance(entry, np.ndarray):
            own = entry.copy()
            own.flags.writeable = False
            object.__setattr__(value, name, own)


def _fields(value: Any) -> tuple[dataclasses.Field[Any], ...]:
    return dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()


def _options(value: Any) -> dict[str, Any]:
    return {field.name: getattr(value, field.name, None) for field in _fields(value)}


def _held(value: Any) -> dict[str, Any]:
    """Return the attributes that a value had at the end of its construction, without what it has cached since."""
    names = vars(value).get("__held__", [name for name in vars(value) if not name.startswith("__")])
    return {name: getattr(value, name) for name in names} | _options(value)


def _contents(value: Value) -> Any:
    if "__fixed__" in vars(value):
        return vars(value)["__fixed__"][0]
    contents = type(value), *((name, _described(entry, value)) for name, entry in sorted(_held(value).items()))
    with contextlib.suppress(TypeError):  # what can be changed in place has no hash, and is read afresh each time
        vars(value)["__fixed__"] = contents, hash(contents)
    return contents


def _described(entry: Any, owner: Value) -> Any:
    """Return a snapshot that keeps no function or env alive. What can be changed in place becomes a list."""

    def parts(items: Any) -> list[Any]:
        return [type(entry), *(_described(item, owner) for item in items)]

    match entry:
        case Value():
            return _contents(entry)
        case float():
            return type(entry), repr(entry)  # 0.0 is not -0.0, and NaN is NaN
        case tuple():
            return tuple(parts(entry))
        case list() | set():
            return parts(entry)
        case Mapping():
            return parts(entry.items())
        case types.SimpleNamespace():
            return parts(vars(entry).items())
        case functools.partial():
            return tuple(parts([entry.func, entry.args, *entry.keywords.items()]))
        case jax.core.Tracer() | types.MethodType():
            return id(owner)
        case np.ndarray() | jax.Array():
            array = np.asarray(jax.random.key_data(entry) if str(entry.dtype).startswith("key") else entry)
            digest = [array.shape, str(entry.dtype), hashlib.sha256(array.tobytes()).digest()]
            return digest if isinstance(entry, np.ndarray) and entry.flags.writeable else tuple(digest)
    if callable(entry) and hasattr(entry, "__name__"):
        return "function", id(entry)
    if dataclasses.is_dataclass(entry):
        fields = parts(_options(entry).values())
        return tuple(fields) if entry.__dataclass_params__.frozen else fields  # type: ignore[union-attr]
    if entry is None or (type(entry).__hash__ is not None and type(entry).__eq__ is not object.__eq__):
        return type(entry), entry
    return id(owner)  # nothing says what is in it, so its owner equals no other
