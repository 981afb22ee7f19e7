"""Where caches live, and writing a file so that it is whole or absent, whatever kills the process."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft beside `path`, which takes its place once the block has finished."""
    draft = path.with_name(f".{secrets.token_hex(6)}.{path.name}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def cache_folder() -> Path:
    """`CHOICELANG_CACHE`, or the user's cache folder. It may not exist yet, and may not be writable."""
    if chosen := os.environ.get("CHOICELANG_CACHE"):
        return Path(chosen)
    from platformdirs import user_cache_path

    return user_cache_path("choicelang", appauthor=False)
