"""The suffixes of tables. They stand apart from the readers, which need the `tools` extra to import."""

from pathlib import Path

TEXT = (".csv", ".tsv", ".tab", ".txt", ".dat")
WORKBOOK = (".xlsx", ".xlsm")
PARQUET = (".parquet", ".pq")
MDF = (".mf4", ".mdf")
MATLAB = (".mat",)
UNREAD = (".xls", ".xlsb", ".ods", ".numbers", ".zip")


def is_named_like_a_table(path: Path) -> bool:
    """A log may be too, as `can.txt` or `bus.mf4`: only its content tells."""
    known = {*TEXT, *WORKBOOK, *PARQUET, *MDF, *MATLAB, *UNREAD} - {".zip"}  # as likely a pack of logs
    return not known.isdisjoint(map(str.lower, path.suffixes))
