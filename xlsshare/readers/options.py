"""What a reader is told besides the files."""

from xlsshare.ir.source import ReadOptions

__all__ = ["ReadOptions"]
