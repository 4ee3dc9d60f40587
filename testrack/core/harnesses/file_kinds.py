"""What a file is, when it is not what was asked for.

Raw numbers can begin with any bytes, so a short signature counts only if the rest of the file bears it out.
"""

import gzip
import io
import pickletools
import re
import zipfile
import zlib

LFS_POINTER = "a git LFS pointer"
ENCRYPTED = "encrypted by git-crypt"
TEXT = "text"

_SAMPLE_BYTES = 1 << 16
_SIGNATURES = {
    re.compile(pattern, re.DOTALL): kind
    for pattern, kind in {
        rb"version https://git-lfs\.github\.com/spec/v1\r?\n": LFS_POINTER,
        rb"\0GITCRYPT\0": ENCRYPTED,
        rb"\x80.\x8a\nl\xfc\x9cF\xf9 j\xa8P\x19": "a PyTorch file",
        rb'.{4}\0{4}\{\s*"[^"\0]{1,999}"\s*:\s*\{\s*"': "a safetensors file",
        rb"GGUF[\x01-\x03]\0\0\0": "a GGUF file",
        rb"\x89HDF\r\n\x1a\n": "an HDF5 file",
        rb"\x89PNG\r\n\x1a\n": "a PNG image",
        rb"\x7fELF[\x01\x02]\x01\x01.\0{7}": "an ELF program",
        rb"\xff\xfe(?:[\t-~]\0){16}|\xfe\xff(?:\0[\t-~]){16}": "text in UTF-16",
        rb"(?i)(?:\xef\xbb\xbf)?\s{0,99}<(?:!doctype html|html[\s>])": "HTML",
    }.items()
}
_CONTROL = re.compile(rb"[\0-\x08\x0b\x0c\x0e-\x1a\x1c-\x1f\x7f]")
_NUMBER = r"[-+]?(?:\d++\.?+\d*+|\.\d++|nan|inf)(?:e[-+]?\d++)?"
_NUMBERS = re.compile(rf"[\s\[]*+(?:{_NUMBER}(?:[\s,;\[\]]++|\Z))++", re.IGNORECASE)
_JSON = re.compile(r'\s*+(?:\[\s*+)*+\{\s*+"[^"\n]*+"\s*+:')
_TAP = re.compile(r"^(?:TAP version \d+|1\.\.\d+|(?:not )?ok \d+)\b", re.MULTILINE)
_LEAST_NUMBERS, _LEAST_PROSE = (8, 3), (32, 8)
"""Characters, and different characters. Fewer could be raw numbers that are printable by chance."""


def kind_of(content: bytes) -> str | None:
    """What follows "it is". None for bytes of no known kind."""
    return kind_by_start(content) or _archive(content) or _gzip(content) or _pickle(content) or _text(content)


def kind_by_start(start: bytes) -> str | None:
    """Only the kinds whose signatures are too long to come about by chance."""
    return next((kind for signature, kind in _SIGNATURES.items() if signature.match(start)), None)


def _archive(content: bytes) -> str | None:
    if not content.startswith(b"PK\3\4"):
        return None
    try:
        names = zipfile.ZipFile(io.BytesIO(content)).namelist()
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        return None
    if any(name.endswith("/data.pkl") for name in names):
        return "a PyTorch file"
    return "an .npz archive" if all(name.endswith(".npy") for name in names) else "a zip archive"


def _gzip(content: bytes) -> str | None:
    try:
        unpacked = gzip.GzipFile(fileobj=io.BytesIO(content)).read(_SAMPLE_BYTES)
    except (OSError, EOFError, zlib.error):
        return None
    return "compressed with gzip" if unpacked else None


def _pickle(content: bytes) -> str | None:
    """The opcodes are only listed, never executed."""
    if not (re.match(rb"\x80[\x02-\x05][^.]", content) and content.endswith(b".")):
        return None
    stream = io.BytesIO(content)
    try:
        for _ in pickletools.genops(stream):
            pass
    except (ValueError, OverflowError):
        return None
    return None if stream.read(1) else "a Python pickle"


def _text(content: bytes) -> str | None:
    """Being printable is not enough: 0.7 as a float32 reads `333?`."""
    if _CONTROL.search(content):
        return None
    try:
        text = content.decode("utf-8-sig")[:_SAMPLE_BYTES]
    except UnicodeDecodeError:
        return None
    if _JSON.match(text):
        return "JSON"
    if _TAP.search(text):
        return "TAP"
    is_numbers = not text.isdigit() and _NUMBERS.fullmatch(text)
    least_chars, least_alphabet = _LEAST_NUMBERS if is_numbers else _LEAST_PROSE
    is_enough = (len(text) >= least_chars or text.endswith("\n")) and len(set(text)) >= least_alphabet
    return TEXT if is_enough and (is_numbers or re.search("[ ,\n]", text)) else None
