"""What a file is, by its first bytes."""

from pathlib import Path

HEAD_BYTES = 512
BAG_MARKS = {
    "ros1": b"#ROSBAG V",
    "mcap": b"\x89MCAP0\r\n",
    "db3": b"SQLite format 3\0",
    "zstd": b"\x28\xb5\x2f\xfd",
}
_CSV = "a CSV file with the columns time and <joint>/<channel>"
_UNPACK = "Unpack it, and give the log inside."
_OTHERS = {
    (b"MATLAB 5.0 MAT", b"MATLAB 7.3 MAT"): f"a MATLAB file. Use writetable to make {_CSV}.",
    (b"\x89HDF",): f"an HDF5 file. Export {_CSV}.",
    (b"\x93NUMPY",): "a NumPy file. In Python, pass its arrays to lc.Log, and save that as CSV.",
    (b"PAR1",): f"a Parquet file. Export {_CSV}.",
    (b"ARROW1",): f"an Arrow or Feather file. Export {_CSV}.",
    (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"): f"a Python pickle. Export {_CSV}.",
    (b"TDSm",): f"a LabVIEW TDMS file. Export {_CSV}.",
    (b"MDF     ",): f"an ASAM MDF file. Export {_CSV}.",
    (b"\xd0\xcf\x11\xe0",): "an Excel or other Office file. Save it as CSV UTF-8.",
    (b"PK\x03\x04",): f"a zip archive. {_UNPACK}",
    (b"\x1f\x8b",): f"a gzip archive. {_UNPACK}",
    (b"BZh",): f"a bzip2 archive. {_UNPACK}",
    (b"\xfd7zXZ",): f"an xz archive. {_UNPACK}",
    (b"7z\xbc\xaf",): f"a 7-Zip archive. {_UNPACK}",
    (b"\x04\x22\x4d\x18",): f"an LZ4 archive. {_UNPACK}",
    (b"\x89PNG",): "a PNG image, not a log.",
    (b"\xff\xd8\xff",): "a JPEG image, not a log.",
    (b"GIF87a", b"GIF89a"): "a GIF image, not a log.",
    (b"%PDF",): "a PDF document, not a log.",
    (b"\xff\xfe", b"\xfe\xff"): "UTF-16 text. Save it as CSV UTF-8.",
}
_ZIPPED = {
    ".xlsx": "an Excel workbook. Save it as CSV UTF-8.",
    ".ods": "a LibreOffice spreadsheet. Save it as CSV UTF-8.",
    ".npz": _OTHERS[b"\x93NUMPY",],
}


def head_of(path: Path) -> bytes:
    """The start of a file. Nothing is taken from a pipe, which can be read only once."""
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(HEAD_BYTES)


def bag_kind(head: bytes) -> str | None:
    """One of BAG_MARKS, if the file starts with it."""
    return next((kind for kind, mark in BAG_MARKS.items() if head.startswith(mark)), None)


def is_bag(path: Path) -> bool:
    """Whether a path is meant as a ROS recording, be that sound or not."""
    named = path.suffix.lower() in (".mcap", ".db3") or path.name == "metadata.yaml"
    return path.is_dir() or named or bag_kind(head_of(path)) is not None


def foreign_kind(path: Path) -> str | None:
    """What a file is that holds no log that we read, and what to do about it."""
    head = head_of(path)
    if head.startswith(b"PK") and path.suffix.lower() in _ZIPPED:
        return _ZIPPED[path.suffix.lower()]
    if head[257:262] == b"ustar":
        return f"a tar archive. {_UNPACK}"
    return next((text for marks, text in _OTHERS.items() if head.startswith(marks)), None)
