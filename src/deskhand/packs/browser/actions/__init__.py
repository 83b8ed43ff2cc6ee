"""What each type of action does in a tab, and how its effect is read back. `batch.py` runs them in order."""
