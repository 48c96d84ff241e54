"""A registered name with its options, as architectures and spaces spell it."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any, get_type_hints

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    TypeAdapter,
    ValidationError,
    model_serializer,
    model_validator,
)

from sane.errors import SaneError, unknown_name
from sane.space.registry import Registry


class Choice(BaseModel):
    """`"name"`, or `{"name": …, option: value, …}`."""

    model_config = ConfigDict(extra="allow", frozen=True)

    name: str

    @model_validator(mode="before")
    @classmethod
    def _from_bare_name(cls, value: object) -> object:
        return {"name": value} if isinstance(value, str) else value

    @model_serializer
    def _shortest_form(self) -> str | dict[str, Any]:
        return {"name": self.name, **self.options} if self.options else self.name

    @property
    def options(self) -> dict[str, Any]:
        return self.model_extra or {}

    def __hash__(self) -> int:
        return hash(str(self))

    def __str__(self) -> str:
        options = ", ".join(f"{key}={value}" for key, value in sorted(self.options.items()))
        return f"{self.name}({options})" if options else self.name

    def make(self, registry: Registry, *arguments: Any) -> Any:
        """Call the registered entry with `arguments` and this choice's options."""
        return registry[self.name](*arguments, **self.options)


@cache
def _option_types(entry: Callable[..., Any]) -> dict[str, TypeAdapter[Any]]:
    function = entry.__init__ if inspect.isclass(entry) else entry
    parameters = inspect.signature(function).parameters.values()
    names = [parameter.name for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY]
    hints = get_type_hints(function, include_extras=True) if names else {}
    return {name: TypeAdapter(hints.get(name, Any)) for name in names}


def registered_in(registry: Registry) -> AfterValidator:
    """Checks a choice's name, and its options against the entry's annotated keyword-only parameters."""

    def check(choice: Choice) -> Choice:
        types = _option_types(registry[choice.name])
        for option, value in choice.options.items():
            if not types:
                raise SaneError(f"{choice.name} takes no options. Remove {option!r}.")
            if option not in types:
                raise unknown_name(f"{choice.name} option", option, types)
            try:
                types[option].validate_python(value, strict=True)
            except ValidationError as error:
                raise SaneError(f"{choice.name} option {option}: {error.errors()[0]['msg']}") from None
        return choice

    return AfterValidator(check)
