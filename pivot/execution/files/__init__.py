"""Files that are no table's: read_parquet, read_csv and read_json, and folders that a table adopts."""

from pivot.execution.files.adoption import Adoption
from pivot.execution.files.reader import FileReader
from pivot.execution.files.source import FileSource

__all__ = ["Adoption", "FileReader", "FileSource"]
