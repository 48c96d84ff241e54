"""The commands' options, checked and in plain units."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from sane.errors import SaneError
from sane.searchers.ceilings import Ceilings
from sane.space.files import explain

_SECONDS = {"": 1, "ms": 0.001, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600}
_BYTES = {"": 1, "b": 1} | {
    prefix + suffix: base**power
    for power, prefix in enumerate("kmgt", start=1)
    for suffix, base in (("", 1000), ("b", 1000), ("ib", 1024))
}


def _quantity(units: Mapping[str, float], examples: str) -> BeforeValidator:
    def parse(value: object) -> object:
        if not isinstance(value, str):
            return value
        term = r"\s*(\d+(?:\.\d+)?)(?![\d.])\s*([a-z]*)\s*"
        terms = re.findall(term, value.lower()) if re.fullmatch(f"(?:{term}){{1,3}}", value.lower()) else []
        if not terms or any(unit not in units for _, unit in terms):
            raise SaneError(f"Cannot read {value!r}. Write it like {examples}.")
        return round(sum(float(number) * units[unit] for number, unit in terms), 6)

    return BeforeValidator(parse)


Duration = Annotated[float, Field(gt=0), _quantity(_SECONDS, "90s, 5m or 1h")]
Size = Annotated[float, Field(gt=0), _quantity(_BYTES, "500MB or 8GB")]
Count = Annotated[int, Field(gt=0), _quantity({"": 1, "k": 1000, "m": 10**6}, "50000, 50k or 2M")]


class Options(BaseModel):
    """None leaves a number to the plan."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    seed: int = Field(0, ge=0, lt=2**31)
    seeds: int | None = Field(None, ge=0, le=1000)
    epochs: int | None = Field(None, ge=1)
    patience: int | None = Field(None, ge=0)
    trials: int | None = Field(None, ge=1)
    budget: Duration | None = None
    memory: Size | None = None
    repeats: int | None = Field(None, ge=1, le=1000)
    finals: int | None = Field(None, ge=0, le=1000)
    refit: bool | None = None
    workers: int | None = Field(None, ge=1, le=256)
    device: str = "auto"
    ray: str | None = None
    max_parameters: Count | None = None
    max_inference_time: Duration | None = None

    @classmethod
    def checked(cls, **given: Any) -> Self:
        """From a function's arguments, of which it takes its own."""
        try:
            return cls(**{name: value for name, value in given.items() if name in cls.model_fields})
        except ValidationError as error:
            raise SaneError(explain(error, cls.model_fields)) from None

    @property
    def ceilings(self) -> Ceilings:
        return Ceilings(self.max_parameters, self.max_inference_time)

    def identity(self) -> dict[str, Any]:
        """What makes two commands the same one. Either may resume the other on different hardware."""
        return self.model_dump(exclude={"workers", "device", "ray"})
