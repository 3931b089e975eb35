"""Reads JSON that another program wrote."""

from __future__ import annotations

from typing import Any, TypeVar

Value = TypeVar("Value")


class Members:
    """A JSON object whose members are checked as they are read. Null counts as absent."""

    def __init__(self, members: Any) -> None:
        if not isinstance(members, dict):
            raise ValueError("an object was expected")
        self._members = members

    def __contains__(self, name: str) -> bool:
        return name in self._members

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
        value = self._members.get(name)
        return float(value) if isinstance(value, int) else self.optional(name, float)

    def numbers(self, name: str) -> list[float]:
        return [Members({name: value}).number(name) or 0 for value in self.optional(name, list) or []]

    def shown(self, name: str) -> str:
        """A number or a text, as text."""
        value = self._members.get(name)
        return f"{value:.4g}" if isinstance(value, (int, float)) else self.text(name)

    def choice(self, name: str, choices: tuple[str, ...]) -> str:
        if self.required(name, str) not in choices:
            raise ValueError(f"'{name}' is not one of {', '.join(choices)}")
        return self.text(name)

    def items(self, name: str, kind: type[Value], required: bool = False) -> list[Value]:
        values = self.required(name, list) if required else self.optional(name, list) or []
        if not all(isinstance(value, kind) for value in values):
            raise ValueError(f"an item of '{name}' has the wrong type")
        return values

    def object(self, name: str) -> Members | None:
        members = self.optional(name, dict)
        return None if members is None else Members(members)

    def objects(self, name: str, required: bool = False) -> list[Members]:
        return [Members(members) for members in self.items(name, dict, required)]
