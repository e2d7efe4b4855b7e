"""Files as they are at another git ref."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from harness.errors import InputError
from harness.formats.source import Source
from harness.phrases import brief


class GitFailed(InputError):
    pass


@dataclass(frozen=True)
class Ref:
    name: str
    commit: str
    root: Path

    @classmethod
    def find(cls, name: str, folder: Path) -> "Ref":
        hint = "--base-ref needs git, and a suite that is in a repository."
        root = Path(_git(folder, "rev-parse", "--show-toplevel", hint=hint).decode().rstrip("\n"))
        try:
            commit = _git(root, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
        except InputError:
            raise InputError(
                f"git knows no ref {brief(name)} here",
                hint="Fetch it first; a CI checkout often has one commit only.",
            ) from None
        return cls(name, commit.decode().strip(), root)

    def read(self, path: Path) -> Source | None:
        """None if the ref has no such file."""
        inside = self._inside(path)
        if inside is None or not _git(self.root, "ls-tree", self.commit, "--", inside):
            return None
        # --filters gives the file as a checkout would, so also when it is kept in Git LFS.
        return Source(
            f"{self.name}:{inside}", _git(self.root, "cat-file", "--filters", f"{self.commit}:{inside}")
        )

    def files(self) -> list[Path]:
        names = _git(self.root, "ls-tree", "-r", "-z", "--name-only", self.commit).split(b"\0")
        return [self.root / os.fsdecode(name) for name in names if name]

    def _inside(self, path: Path) -> str | None:
        resolved, root = path.resolve(), self.root.resolve()
        return resolved.relative_to(root).as_posix() if resolved.is_relative_to(root) else None


def _git(
    folder: Path, *arguments: str, hint: str = "Check the repository, and fetch the base ref again."
) -> bytes:
    try:
        done = subprocess.run(["git", "--literal-pathspecs", *arguments], cwd=folder, capture_output=True)
    except OSError as error:
        raise GitFailed(f"cannot run git: {error.strerror}", hint=hint) from None
    if done.returncode:
        raise GitFailed(f"git {arguments[0]} failed: {os.fsdecode(done.stderr).strip()}", hint=hint)
    return done.stdout
