"""Raw tables as finite numbers."""

from ._encoder import TableEncoder

__all__ = ["TableEncoder"]
