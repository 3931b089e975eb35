"""Reads JSON with type checks, so that a damaged verdict gives a clear error."""

from __future__ import annotations

from typing import Any, TypeVar

Value = TypeVar("Value")


class Members:
    """A JSON object whose members are checked as they are read. A wrong type raises ValueError.

    A null member counts as absent. Unless a member is required, an absent one is read as None, an empty
    text, 0 or an empty list, whichever fits the method's type.
    """

    def __init__(self, members: Any) -> None:
        if not isinstance(members, dict):
            raise ValueError("an object was expected")
        self._members = members

    def names(self) -> list[str]:
        return list(self._members)

    def optional(self, name: str, kind: type[Value]) -> Value | None:
        value = self._members.get(name)
        if value is not None and not isinstance(value, kind):
            raise ValueError(f"'{name}' has the wrong type")
        return value

    def required(self, name: str, kind: type[Value]) -> Value:
        value = self.optional(name, kind)
        if value is None:
            raise ValueError(f"'{name}' is missing")
        return value

    def text(self, name: str) -> str:
        return self.optional(name, str) or ""

    def number(self, name: str) -> float | None:
        """Reads a number as a float, also if the JSON has a whole number. It is None if absent."""
        value = self._members.get(name)
        return float(value) if isinstance(value, int) else self.optional(name, float)

    def numbers(self, name: str) -> list[float | None]:
        """Reads a list of numbers, in which an item may be null."""
        values = self.optional(name, list) or []
        if not all(value is None or isinstance(value, (int, float)) for value in values):
            raise ValueError(f"an item of '{name}' is not a number")
        return values

    def number_or_text(self, name: str) -> float | str | None:
        value = self._members.get(name)
        return value if isinstance(value, str) else self.number(name)

    def count(self, name: str) -> int:
        """Reads a whole number. It is 0 if absent."""
        return self.optional(name, int) or 0

    def as_text(self, name: str) -> str:
        """Reads a text, or a number as text with four significant digits. It is empty if absent."""
        value = self.number_or_text(name)
        if isinstance(value, float):
            return f"{value:.4g}"
        return value or ""

    def choice(self, name: str, choices: tuple[str, ...]) -> str:
        """Reads a required text, which must be one of `choices`."""
        if self.required(name, str) not in choices:
            raise ValueError(f"'{name}' is not one of {', '.join(choices)}")
        return self.text(name)

    def items(self, name: str, kind: type[Value], required: bool = False) -> list[Value]:
        """Reads a list whose items are all of one kind."""
        read = self.required if required else self.optional
        values = read(name, list) or []
        if not all(isinstance(value, kind) for value in values):
            raise ValueError(f"an item of '{name}' has the wrong type")
        return values

    def object(self, name: str) -> Members | None:
        members = self.optional(name, dict)
        return None if members is None else Members(members)

    def object_or_empty(self, name: str) -> Members:
        return self.object(name) or Members({})

    def objects(self, name: str, required: bool = False) -> list[Members]:
        return [Members(members) for members in self.items(name, dict, required)]
