"""How much one file may hold. Readers check a header's claims here before they allocate."""

import zipfile

from gamla_core.errors import InputError

MAX_BYTES = 4 * 10**9
MAX_ROWS = 100_000_000
MAX_VALUES = 1_000_000_000
MAX_COLUMNS = 200_000
MAX_PIXELS = 250_000_000  # 2 GB as rows, which a small file can ask for, since pictures pack so well
MAX_CAD_FACES = 500_000  # with every copy of a part in an assembly
MAX_CAD_TRIANGLES = 20_000_000


def check_bytes(size: int, verb: str = "is") -> None:
    if size > MAX_BYTES:
        raise InputError(f"it {verb} {size / 1e9:,.1f} GB, and the limit is {MAX_BYTES / 1e9:g} GB. Split or thin it.")


def check_shape(rows: int, columns: int = 3, values: int = 0) -> None:
    if rows < 0:
        raise InputError(f"its header claims {rows:,} rows, so it is damaged.")
    for count, noun, most in (
        (rows, "rows", MAX_ROWS),
        (columns, "columns", MAX_COLUMNS),
        (values or rows * columns, "values", MAX_VALUES),
    ):
        if count > most:
            raise InputError(f"it claims {count:,} {noun}, and the limit is {most:,}. Split or thin it.")


def check_pixels(images: int, values_each: int) -> None:
    check_shape(images, values_each, values=1)
    if images * values_each > MAX_PIXELS:
        raise InputError(
            f"its images have {images * values_each:,} pixel values in all, and the limit is {MAX_PIXELS:,}. "
            "Make them smaller, or take fewer."
        )


def check_present(claimed: int, present: int, noun: str) -> None:
    if not 0 <= claimed <= present:
        raise InputError(
            f"its header claims {claimed:,} {noun} but it holds only {max(present, 0):,}, "
            "so it is cut short or damaged. Copy or export it again."
        )


def check_archive(archive: zipfile.ZipFile) -> None:
    """`zipfile` never unpacks more than a member declares, so the declared sizes are a true bound."""
    check_bytes(sum(member.file_size for member in archive.infolist()), "unpacks to")
