"""`harness init`: copies the example suite into a folder."""

from pathlib import Path

from harness.errors import InputError
from harness.formats.output import check_writable, write_whole

SUITE = Path("suites/handbook.yaml")
_PACKAGE = Path(__file__).parent
# A wheel carries the example inside the package; a checkout has it beside the package.
_EXAMPLE = _PACKAGE / "example" if (_PACKAGE / "example").is_dir() else _PACKAGE.parent


def copy_example(folder: Path) -> Path:
    """Returns the new suite's path. It is left unfrozen, since it is there to be edited."""
    labels = sorted((_EXAMPLE / "labels/handbook").glob("[!.]*"))
    files = {folder / path.relative_to(_EXAMPLE): path.read_bytes() for path in (_EXAMPLE / SUITE, *labels)}
    check_writable(files, [])
    for path, content in files.items():
        if path.exists() and path.read_bytes() != content:
            raise InputError(
                "this file exists, and init overwrites nothing", place=str(path), hint="Name a new folder."
            )
    for path, content in {folder / "reports/.gitkeep": b"", **files}.items():
        if not path.exists():
            write_whole(path, content)
    return folder / SUITE
