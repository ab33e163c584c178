"""`halo new`"""

from __future__ import annotations

import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from ..errors import InputError, suggest

_PACKAGE = Path(__file__).parents[1]
_COMMANDS = {".yaml": "halo run", ".py": "python"}


def new(
    example: Annotated[
        str | None, typer.Argument(metavar="[EXAMPLE]", help="Leave it out to see the list.")
    ] = None,
) -> None:
    """Copy a bundled example here, or list them."""
    examples = _examples()
    if example is None:
        width = max(map(len, examples))
        for name, file in examples.items():
            print(f"{name:{width}}  {_first_line(file)}")
        return
    name = example.removesuffix(".yaml").removesuffix(".py")
    if name not in examples:
        raise InputError(f"there is no example '{example}'", suggest(name, examples))
    main = examples[name]
    data = (file for file in sorted(main.parent.glob(f"{name}_*")) if file.is_file())
    files = [main, *(file for file in data if file.suffix not in _COMMANDS)]
    for file in files:
        if Path(file.name).exists() or Path(file.name).is_symlink():
            raise InputError(f"{file.name} exists already", "Move it away, or use another folder.")
    try:
        for file in files:
            shutil.copyfile(file, file.name)
    except OSError as error:
        raise InputError(f"cannot write here: {error.strerror}", "Use another folder.") from None
    wrote = " and ".join(file.name for file in files)
    print(f"Wrote {wrote}. Next: {_COMMANDS[main.suffix]} {main.name}", file=sys.stderr)


def _examples() -> dict[str, Path]:
    """The main file of each bundled example, by its name."""
    # A wheel carries them inside the package, and a checkout keeps them at its top.
    folder = next(
        f for f in (_PACKAGE / "examples", _PACKAGE.parents[1] / "examples") if f.is_dir()
    )
    files = {file.stem: file for file in sorted(folder.iterdir()) if file.suffix in _COMMANDS}
    # A script named after a data file only makes that file, so it is not listed.
    makers = {file.stem for file in folder.iterdir() if file.suffix not in (*_COMMANDS, ".zarr")}
    return {name: file for name, file in files.items() if name not in makers}


def _first_line(file: Path) -> str:
    return file.read_text(encoding="utf-8").splitlines()[0].strip('#" ')
