"""Calls that no description allows: with a mistake in them, or cut down to a part of the work."""

import functools
import types
from collections.abc import Hashable
from typing import Any, TypeVar, cast

from convsim.core.operation import Operation

Call = TypeVar("Call", bound=Operation)


def altered(call: Call, **attributes: Any) -> Call:
    """A copy with other values for any fields, properties or methods. Nothing is validated."""
    copy: Call = object.__new__(_alterable(cast(Hashable, type(call))))
    methods = {n: m.__func__ for n, m in vars(call).items() if isinstance(m, types.MethodType)}
    vars(copy).update(vars(call))
    for name, new in (methods | attributes).items():
        vars(copy)[name] = types.MethodType(new, copy) if callable(new) else new
    return copy


class _Overridable:
    """A property that gives way to the instance's own value, as it has no __set__."""

    def __init__(self, original: property) -> None:
        self.original = original

    def __get__(self, instance: object, owner: type) -> Any:
        return self.original.__get__(instance, owner)


@functools.cache
def _alterable(description: Any) -> Any:
    members = {name: getattr(description, name, None) for name in dir(description)}
    properties = {n: _Overridable(m) for n, m in members.items() if isinstance(m, property)}
    return type(description.__name__, (description,), properties) if properties else description
