"""Reading a request's body, up to a limit."""

from starlette.requests import ClientDisconnect, Request

from deskhand.base.errors import Invalid, Stage


class TooLarge(Invalid):
    stage, status = Stage.VALIDATE, 413

    def __init__(self, limit: int) -> None:
        size = f"{limit >> 20} MiB" if limit >> 20 else f"{limit >> 10} KiB"
        super().__init__("request_too_large", f"The body is over {size}.")


def announces_over(request: Request, limit: int) -> bool:
    return int(request.headers.get("content-length", 0)) > limit


async def read_body(request: Request, limit: int) -> bytes:
    body = bytearray()
    if announces_over(request, limit):
        raise TooLarge(limit)
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > limit:
                raise TooLarge(limit)
    except ClientDisconnect:
        raise Invalid("invalid_arguments", "The request ended before its body did.") from None
    return bytes(body)
