"""The readers and writers of documents. They run in the process that `__main__.py` is, and never in the daemon."""
