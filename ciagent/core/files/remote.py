"""Files behind a URL, through fsspec, which takes its credentials from the environment."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ciagent.core.errors import CiagentError
from ciagent.core.secrets import without_url_secrets

_URL = re.compile(r"[a-z][a-z0-9+.:-]+://", re.IGNORECASE)
_PACKAGES = {"s3": "s3fs (ciagent's extra `s3`)", "gs": "gcsfs", "az": "adlfs", "abfs": "adlfs"}
_SETTINGS: dict[str, dict[str, Any]] = {
    # A remembered listing would hide what another machine has written since, and reading ahead
    # would fetch 50 MB for each column that a query wants.
    "s3": {"use_listings_cache": False, "default_cache_type": "none"},
    "file": {"auto_mkdir": True},
}


def is_url(place: object) -> bool:
    return isinstance(place, str) and bool(_URL.match(place))


def locate(place: str) -> tuple[Any, str]:
    """The fsspec file system of a URL or a local path, and the path within it."""
    import fsspec

    if not is_url(place):
        return fsspec.filesystem("file", auto_mkdir=True), Path(place).resolve().as_posix()
    scheme = place.partition(":")[0].lower()
    try:
        files, path = fsspec.url_to_fs(place, **_SETTINGS.get(scheme, {}))
    except ImportError:
        package = _PACKAGES.get(scheme, "the package that fsspec needs for it")
        cause, hint = f"{scheme}:// is not installed", f"Install {package}."
    except Exception as error:  # each file system raises errors of its own
        cause, hint = without_url_secrets(str(error)), "Check the URL."
    else:
        return files, path.rstrip("/") or path
    raise CiagentError(cause, file=without_url_secrets(place), hint=hint)


@contextmanager
def reaching(place: str, doing: str = "read") -> Iterator[None]:
    """Turns whatever a file system raises into an error that names the place."""
    try:
        yield
    except CiagentError:
        raise
    except Exception as error:  # botocore's and aiohttp's errors do not inherit from OSError
        if isinstance(error, FileNotFoundError):
            cause = "no such file or directory"
        elif isinstance(error, OSError) and error.strerror and not is_url(place):
            cause = error.strerror.lower()
        else:
            cause = str(error) or type(error).__name__
        what = "URL and the credentials" if is_url(place) else "path and its permissions"
        raise CiagentError(
            f"cannot be {doing}: {without_url_secrets(cause)}",
            file=without_url_secrets(place),
            hint=f"Check the {what}.",
        ) from None
