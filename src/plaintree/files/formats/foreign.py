"""Formats that are not read, told by their first bytes, so that each is refused by name."""

import codecs
import re

from plaintree.errors import PlaintreeError

_SIGNATURES = {
    "an Arrow or Feather file": rb"ARROW1|FEA1",
    "an Avro file": rb"Obj\x01",
    "an ORC file": rb"ORC.{0,200}\0",
    "a SQLite database": rb"SQLite format 3\0",
    "a DuckDB database": rb".{8}DUCK[@-G]\0",
    "a PDF document": rb"%PDF-",
    "an HDF5 file": rb"\x89HDF",
    "a NumPy file": rb"\x93NUMPY",
    "a Python pickle": rb"\x80[\x02-\x05]",
    "a Stata file": rb"<stata_dta>",
    "an SPSS file": rb"\$FL[23]@",
    "a SAS file": rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}",
    "an R data file": rb"RD[AX][23]\n|X\n\0\0\0",
    "packed with bzip2": rb"BZh\d1AY",
    "packed with xz": rb"\xfd7zXZ",
    "packed with Zstandard": rb"\x28\xb5\x2f\xfd",
    "a 7-Zip or RAR archive": rb"7z\xbc\xaf|Rar!\x1a",
    "JSON": rb'\s*(?:(?:\[\s*)?\{\s*"|\[\s*\[\s*[-\d"])',
    "HTML or XML": rb"(?i)\s*<(?:!doctype|html|table|\?xml)\b",
    "ARFF": rb"(?i)(?:\s|%[^\r\n]*+)*+@relation\s",
}


def refuse_foreign(name: str, head: bytes) -> None:
    head = head.removeprefix(codecs.BOM_UTF8)
    for what, signature in _SIGNATURES.items():
        if re.match(signature, head, re.DOTALL):
            raise PlaintreeError(f"{name} is {what}, which plaintree does not read. Give it as CSV, Parquet or xlsx.")


def not_a_table(name: str) -> PlaintreeError:
    return PlaintreeError(f"{name} is not a table in text, Parquet, xlsx or gzip. Save it as CSV in UTF-8.")


def refuse_controls(name: str, text: bytes) -> None:
    """Refuse `text` that is so full of control characters that it must be binary."""
    head = text[:2000]
    if len(re.findall(rb"[\x01-\x08]|\0[^\0]\0", head)) > 2 + len(head) / 100:
        raise not_a_table(name)
