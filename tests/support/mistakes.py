"""Values of every wrong kind, and what a message about one must never contain."""

import re

NUMBERS = (-1, 0, 0.5, 10**12, 10**400, float("inf"), float("nan"))
TEXTS = ("", "a b\n", "://", "x" * 600, "2027-01-02T09:05:43")
WRONG_VALUES = (None, True, *NUMBERS, *TEXTS, [], [None], [[]], ["a"] * 300, {}, {"?": []})
# pydantic's words and its names for types, Python's own complaints, and the words for an unforeseen error.
RAW = re.compile(
    r"should|Value error|Field required|Input |Unable|pydantic|function-|constrained|\w\[\w*[a-z]\w*[\],\[]"
    r"|not supported|object (is|has)|another kind|\n"
)


def assert_plain(message):
    assert not RAW.search(re.sub(r"'[^']*'", "", message)), message
