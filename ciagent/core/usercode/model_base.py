"""The base class of the types that an agent imports from ciagent, such as `AgentResponse`.

It is pydantic's `BaseModel`. In an agent's environment without pydantic 2, it is a small
replacement that holds the same fields and does not validate them.
"""

import copy
import inspect
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

__all__ = ["BaseModel", "ConfigDict", "Field"]


class _PlainField(NamedTuple):
    default_factory: Callable[[], Any]


class _PlainModel:
    model_fields: ClassVar[dict[str, Any]] = {}

    def __init_subclass__(cls) -> None:
        cls.model_fields = cls.model_fields | inspect.get_annotations(cls)

    def __init__(self, **given: Any) -> None:
        for name in self.model_fields.keys() - given.keys():
            if not hasattr(type(self), name):
                raise TypeError(f"{type(self).__name__} needs the argument {name!r}")
            default = getattr(type(self), name)
            is_factory = isinstance(default, _PlainField)
            vars(self)[name] = default.default_factory() if is_factory else default
        vars(self).update(given, model_fields_set=set(given))

    def __setattr__(self, name: str, value: Any) -> None:
        vars(self)[name] = value
        vars(self)["model_fields_set"].add(name)

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        return (item for item in vars(self).items() if item[0] != "model_fields_set")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={held!r}' for name, held in self)})"

    def model_copy(self, *, deep: bool = False) -> Any:
        return copy.deepcopy(self) if deep else copy.copy(self)


if TYPE_CHECKING:
    from pydantic import BaseModel, ConfigDict, Field
else:
    try:
        # pydantic 1 has no TypeAdapter.
        from pydantic import BaseModel, ConfigDict, Field, TypeAdapter  # noqa: F401
    except ImportError:
        BaseModel, ConfigDict, Field = _PlainModel, dict, _PlainField
