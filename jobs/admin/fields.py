"""Form fields for amounts that people type with a unit."""

import re
from typing import Any

from django import forms
from django.core.exceptions import ValidationError

from jobs.sources.parsing.values import size_bytes
from jobs.sources.slurm.partitions import read_billing_weights
from jobs.units import MIB

_SIZE = re.compile(r"(?P<number>\d+(\.\d+)?) ?((?P<unit>[KMGT])(I?B)?)?", re.ASCII)
_DURATION = re.compile(
    r"((?P<days>\d{1,4})-)?(?P<hours>\d{1,5}):(?P<minutes>[0-5]\d)(:(?P<seconds>[0-5]\d))?",
    re.ASCII,
)
_WEIGHT = re.compile(r"(cpu|mem|node|gres/[\w:.-]+|license/[\w@.-]+)=\d{1,9}(\.\d+)?[kmgt]?", re.A)


class _TypedAmountField(forms.Field):
    """The model holds a number, which is shown as text and read back from it."""

    def __init__(self, *, min_value: Any = None, max_value: Any = None, **options: Any) -> None:
        options.pop("widget", None)
        super().__init__(**options)


class SizeField(_TypedAmountField):
    def prepare_value(self, value: Any) -> Any:
        if not isinstance(value, int):
            return value
        for unit, unit_bytes in (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)):
            if value % unit_bytes == 0:
                return f"{value // unit_bytes} {unit}"
        return value

    def to_python(self, value: Any) -> int | None:
        if value in self.empty_values:
            return None
        problem = ValidationError("Give a size with its unit, such as 192 GiB or 4000 MiB.")
        match = _SIZE.fullmatch(str(value).strip().upper())
        if not match:
            raise problem
        try:
            byte_count = size_bytes(match["number"] + (match["unit"] or ""))
        except ValueError:
            raise problem from None
        if byte_count is None:
            raise problem
        # Nobody means 192 bytes.
        if not match["unit"] and byte_count < MIB:
            raise problem
        return byte_count


class TimeLimitField(_TypedAmountField):
    def prepare_value(self, value: Any) -> Any:
        if not isinstance(value, int):
            return value
        return f"{value // 3600}:{value // 60 % 60:02}:{value % 60:02}"

    def to_python(self, value: Any) -> int | None:
        if value in self.empty_values:
            return None
        match = _DURATION.fullmatch(str(self.prepare_value(value)).strip())
        if not match:
            raise ValidationError("Give hours and minutes, such as 48:00, or days too: 2-00:00.")
        parts = {name: int(digits) for name, digits in match.groupdict("0").items()}
        hours = parts["days"] * 24 + parts["hours"]
        return hours * 3600 + parts["minutes"] * 60 + parts["seconds"]


class BillingWeightsField(forms.Field):
    widget = forms.TextInput(attrs={"size": 50})

    def has_changed(self, initial: Any, data: Any) -> bool:
        """Both are text. Django would compare the one with the weights that the other gives."""
        return not self.disabled and (initial or "") != (data or "")

    def to_python(self, value: Any) -> dict[str, float]:
        text = "".join(str(value or "").lower().split())
        text = text.removeprefix("tresbillingweights=").strip('"')
        for part in filter(None, text.split(",")):
            if not _WEIGHT.fullmatch(part):
                raise ValidationError(
                    f"{part!r} is not a weight. Write them as CPU=1,Mem=0.25G,GRES/gpu=20."
                )
        return read_billing_weights(text)
