"""What the harness tells a user about their input: errors that stop it, and notices that do not."""

from dataclasses import dataclass


class InputError(ValueError):
    """Bad input, with its place and the next step. The command line prints it and exits 2."""

    def __init__(self, message: str, *, place: str | None = None, hint: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.place = place
        self.hint = hint

    def __str__(self) -> str:
        text = f"{self.place}: {self.message}" if self.place else self.message
        return f"{text}\nhint: {self.hint}" if self.hint else text


def newer_format(what: str, found: int, known: int, place: str) -> InputError:
    message = f"{what} has format {found}, and the newest known here is {known}"
    return InputError(message, place=place, hint="Upgrade retrieval-harness.")


def no_temporary_space(error: OSError) -> InputError:
    return InputError(
        f"cannot write a temporary file: {error.strerror}",
        hint="Free some space, or set TMPDIR to a folder that has it.",
    )


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, with a message that says what was kept."""


@dataclass(frozen=True)
class Notice:
    """A warning in a report. Programs can rely on `code`; `message` is for people."""

    code: str
    message: str


@dataclass(frozen=True)
class Origin:
    """Where rows came from, and what their numbers count: lines, rows, items or (None) nothing."""

    name: str
    unit: str | None = "line"

    def place(self, number: int | None = None) -> str:
        if number is None or self.unit is None:
            return self.name
        return f"{self.name}:{number}" if self.unit == "line" else f"{self.name}, {self.unit} {number}"

    def refer(self, number: int) -> str:
        """Name a second place in a message that already starts with the file."""
        return f"{self.unit} {number}" if self.unit else "another entry"

    def error(self, message: str, number: int | None = None, *, hint: str) -> InputError:
        return InputError(message, place=self.place(number), hint=hint)
