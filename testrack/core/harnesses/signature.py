"""What stays the same when one failure happens again, in another process, folder or commit."""

import re

# Every pattern starts at a word's edge or a literal and never gives back what it took, so time is linear.
_PATH = re.compile(r"[\w.@+~/-]++")
_FILE_NAME = re.compile(r"[\w.+-]+\.[a-z][a-z+]{0,4}")
_INSTANCE = re.compile(r"[\w/]++\.\w++/\w++|[\w/]+/\d++\.\w++")
"""gtest's name for a test with a value or a type as its parameter."""
_NUMBER = re.compile(r"-?\b\d++(?:\.\d++)?(?:e[+-]?\d++)?\b")
_NOISE = [
    (re.compile(pattern, re.IGNORECASE), replacement)
    for pattern, replacement in (
        (r"\b\d\d-\d\d \d\d:\d\d:\d\d\.\d++ ++\d++ ++\d++ ", ""),  # logcat's time, process and thread
        (r"\b\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d:\d\d(?:[.,]\d++)?(?:Z|[+-]\d\d:?\d\d)?)?", "<time>"),
        (r"\b(?:[IWEF]\d{4} )?\d\d?:\d\d:\d\d(?:[.,:]\d++)?", "<time>"),
        (r"(?<![\w.])\d++(?:\.\d++)? ?(?:[nuμm]?s|(?:milli|micro|nano)?sec(?:onds?|s)?)\b", "<time>"),
        (r"==\d++==", "==<pid>=="),
        (r"\b(pid|tid|process|thread)[ =:]{1,2}T?\d++", r"\1 <pid>"),
        (r"\b\d++ ++(?=Segmentation fault|Aborted|Killed|Bus error|Illegal instruction)", ""),
        (r" ?\(BuildId: [0-9a-f]++\)", ""),
        # A number of 32 bits is more often an expected value than an address, unless its place says so.
        (r"\b0x[0-9a-f]{9,}+\b", "<address>"),
        (r"(\b(?:addr|address|at|pc|sp|bp) |#\d{1,3} |[\w(]\+|\) ?\[)0x[0-9a-f]++", r"\1<address>"),
        (r"\bpc [0-9a-f]{8,}+\b", "pc <address>"),
        (r"\+\d++\)", ")"),  # the offset into a function
        (r"(\.[a-z][a-z+]{0,4})(?::\d++(?::\d++)?|\(\d++\))", r"\1"),
        (r"\bline \d++", "line"),
    )
]


def signature(message: str) -> str:
    """The message without addresses, times, process ids, directories and line numbers."""
    text = _PATH.sub(_without_directory, message)
    for pattern, replacement in _NOISE:
        text = pattern.sub(replacement, text)
    return " ".join(text.split())


def shared_signature(message: str, test: str) -> str:
    """What tests with one cause have in common: not their names, nor the numbers of generated tests."""
    text = signature(message.replace(test, "<test>") if "." in test else message)  # gtest's are `Suite.name`.
    return _NUMBER.sub("<n>", text) if _INSTANCE.fullmatch(test) else text


def _without_directory(word: re.Match[str]) -> str:
    """`3/4`, `width/2` and `Ops/Add.case/17` are not paths."""
    directory, slash, name = word[0].rstrip("/").rpartition("/")
    rooted = f"{directory}{slash}".startswith(("/", "./", "../", "~/"))
    return name if rooted or (slash and _FILE_NAME.fullmatch(name.rstrip("."))) else word[0]
