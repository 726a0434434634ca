"""One message for every way in which fetching a pretrained model can fail."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from focus_pl.errors import UserError, first_line


@contextmanager
def hub_errors(role: str, source: str) -> Iterator[None]:
    """Wrap the loading of `source`, a Hugging Face id or a folder. The hub shows the download's progress."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # the hub, the HTTP client and each weight format raise their own kinds
        raise UserError(f"cannot load the {role} {source!r}: {_cause(source, error)}") from error


def _cause(source: str, error: Exception) -> str:
    if Path(source).exists() or isinstance(error, ImportError):
        return first_line(error)
    root: BaseException = error
    while root.__cause__:
        root = root.__cause__
    return f"there is no such folder, and Hugging Face did not supply it ({first_line(root)})"
