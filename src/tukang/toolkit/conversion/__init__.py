"""Pages, PDFs, Word files and workbooks as text in which each number keeps its value and its column.

Only the `converter` process imports this.
"""


class UnreadableError(Exception):
    """The text says why."""
