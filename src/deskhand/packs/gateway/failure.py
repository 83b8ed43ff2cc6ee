class Failed(Exception):
    """Says, in a sentence, what became of the server."""
