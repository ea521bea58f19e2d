"""What a task's checks.py imports, as `vulnmark_checks`.

This package runs inside a sandbox, on Python 3.8 or later. It cannot import vulnmark.
"""

from .calls import Raised, limits, may_refuse, probe, refused, require_counted

__all__ = ["Raised", "limits", "may_refuse", "probe", "refused", "require_counted"]
