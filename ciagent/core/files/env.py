"""`.env` files, where agents and judges usually keep their keys."""

import io
from pathlib import Path

from ciagent.core.files.text import read_text


def load_env(*folders: Path) -> None:
    """Loads `.env` from these folders and the working folder. Existing variables are kept."""
    for path in filter(Path.is_file, (folder / ".env" for folder in (*folders, Path()))):
        from dotenv import load_dotenv

        load_dotenv(stream=io.StringIO(read_text(path)))
