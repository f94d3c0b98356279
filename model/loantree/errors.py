"""The one family of errors. Each message is fit to show to the person who caused it."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias


class Finding(NamedTuple):
    """Something to act on. `text` suits any entry point, which may add its own remedy by `code`."""

    code: str
    text: str
    fields: Mapping[str, Any] = {}

    def __str__(self) -> str:
        return self.text


Message: TypeAlias = str | Finding
Wording: TypeAlias = Callable[[Message], str]


class LoantreeError(Exception):
    """Something that the caller can put right. It is made from one `Message` or more."""

    @property
    def findings(self) -> list[Finding]:
        return [one for one in self.args if isinstance(one, Finding)]

    def worded(self, wording: Wording) -> str:
        parts = list(map(wording, self.args))
        return ("\n" if "\n" in "".join(parts) else " ").join(parts)

    def __str__(self) -> str:
        return self.worded(str)


class DataError(LoantreeError):
    """A table that cannot be read or trained on."""

    def in_file(self, path: object) -> "DataError":
        """The same error, with the file named once."""
        code, text, fields = self.findings[0] if self.findings else Finding("bad_file", str(self))
        if "file" in fields:
            return self
        return DataError(Finding(code, f"{path}: {text}", {**fields, "file": str(path)}))


class PolicyError(LoantreeError):
    """A policy or setting that is malformed, contradicts itself or does not fit the data."""


class OutlineError(PolicyError):
    """A tree in text that cannot be read, or that the policy or the law does not allow."""

    @classmethod
    def at(cls, line: int, why: str, **more: object) -> "OutlineError":
        fields = {"line": line, "why": why, **more}
        return cls(Finding("bad_outline", f"the outline, line {line}: {why}", fields))


class ModelError(LoantreeError):
    """A model that cannot be loaded, saved or used."""


class BadValueError(LoantreeError):
    """One value that does not fit its input. The message follows the input's name."""


class FieldsError(LoantreeError):
    """`fields` maps each bad field to what is wrong with it."""

    def __init__(self, problems: Mapping[str, Message]) -> None:
        super().__init__(dict(problems))
        self.problems = dict(problems)
        self.fields = {name: str(problem) for name, problem in problems.items()}

    def worded(self, wording: Wording) -> str:
        return "; ".join(f"{name}: {wording(problem)}" for name, problem in self.problems.items())


class InvalidApplicantError(FieldsError):
    """An applicant who cannot be decided."""
