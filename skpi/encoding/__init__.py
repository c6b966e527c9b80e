"""Raw tables as finite numbers."""

from ._columns import as_typed
from ._encoder import TableEncoder

__all__ = ["TableEncoder", "as_typed"]
