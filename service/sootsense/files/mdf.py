"""What the readers of MDF logs and of MDF tables both need from asammdf."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any


def hush_destructor() -> None:
    """After a failed open asammdf's destructor fails too, which would print a traceback below our message."""
    if getattr(sys.unraisablehook, "func", None) is not _unless_from_asammdf:
        sys.unraisablehook = partial(_unless_from_asammdf, sys.unraisablehook)


def _unless_from_asammdf(report: Callable[[Any], object], unraisable: Any) -> None:
    if not getattr(unraisable.object, "__module__", "").startswith("asammdf"):
        report(unraisable)
