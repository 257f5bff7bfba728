"""A folder of pictures goes to the server as one zip."""

import os
import zipfile
from pathlib import Path

from hexforge.errors import InputError

_ENDINGS = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff", ".ppm")
_MOST = 20_000


def pack(folder: Path, path: Path) -> None:
    """The same pictures under the same names give the same bytes."""
    try:
        names = _names(folder)
        with zipfile.ZipFile(path, "w") as archive:
            for name in names:
                archive.writestr(
                    zipfile.ZipInfo(os.fsencode(name).decode(errors="replace")), (folder / name).read_bytes()
                )
    except OSError as error:
        raise InputError(f"cannot pack {error.filename}: {error.strerror}") from None


def _names(folder: Path) -> list[str]:
    def fail(error: OSError) -> None:
        raise error

    names = []
    for place, _, files in os.walk(folder, onerror=fail, followlinks=True):
        own = (Path(place, file).relative_to(folder).as_posix() for file in files)
        names += [name for name in own if name.lower().endswith(_ENDINGS) and "/." not in f"/{name}"]
        if len(names) > _MOST:
            raise InputError(f"the folder {folder} has more than {_MOST} pictures: a few hundred will do")
    if not names:
        raise InputError(f"the folder {folder} has no pictures, such as .jpg or .png files")
    return sorted(names)
