"""The error that every OAuth endpoint answers with."""


class OAuthError(Exception):
    """`error` is one of the words that the RFCs define."""

    def __init__(self, error: str, description: str) -> None:
        super().__init__(description)
        self.error, self.description = error, description
