"""The error for a bridge whose library is not installed."""

import contextlib
from collections.abc import Iterator


@contextlib.contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Add the install command to the error of an import that fails within."""
    try:
        yield
    except ModuleNotFoundError as error:
        message = f"{error}. jaxenvs.bridges.{extra} needs an extra: pip install 'jaxenvs[{extra}]'"
        raise ModuleNotFoundError(message, name=error.name) from error
