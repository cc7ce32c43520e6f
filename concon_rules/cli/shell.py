"""Commands that are printed for the user to paste, into a POSIX shell or cmd.exe."""

import os
import re
import shlex
from pathlib import PurePath

_ON_WINDOWS = os.name == "nt"
_PLAIN = re.compile(r"[\w./:-]+")
_EXPANDED_IN_QUOTES = re.compile(r'["$`\\!%]')  # by one shell or another


def command_line(*words: str | PurePath) -> str:
    return " ".join(_quoted(_path_text(word) if isinstance(word, PurePath) else word) for word in words)


def _path_text(path: PurePath) -> str:
    """Windows takes forward slashes too. A leading dash would make an option."""
    return "./" * str(path).startswith("-") + path.as_posix()


def _quoted(word: str) -> str:
    """Double quotes are the only kind that cmd.exe knows. Where they are not enough, no one form serves all shells."""
    if _PLAIN.fullmatch(word):
        return word
    if not _EXPANDED_IN_QUOTES.search(word):
        return f'"{word}"'
    if _ON_WINDOWS:
        return '"' + word.replace('"', '""').replace("%", '"^%"') + '"'  # cmd.exe's escape works outside quotes
    return shlex.quote(word)
