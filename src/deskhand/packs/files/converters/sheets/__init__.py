"""Workbooks. Each format has a reader that gives a `Sheet`, and `grid.py` writes that as CSV."""
