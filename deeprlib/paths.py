"""Where the book's sources are, in a checkout or in an installed copy."""

from pathlib import Path

PACKAGE = Path(__file__).parent
BOOK = PACKAGE / "_book" if (PACKAGE / "_book").is_dir() else PACKAGE.parent
DATA = BOOK / "data"
