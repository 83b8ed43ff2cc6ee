"""Share prices, from Finnhub's quote API."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field, StringConstraints

from deskhand.base.errors import Unavailable
from deskhand.base.times import iso
from deskhand.packs.widgets.items import Item
from deskhand.packs.widgets.optional import prices
from deskhand.packs.widgets.optional.answers import Answer, read
from deskhand.widget import Arguments, Context, Form, Input, Option, Problem, Row, Text, Widget

widget = Widget(
    "stocks",
    "Stocks",
    "Stock market quotes and share prices, from Finnhub. It needs a free key.",
    level="opt_in",
    options={
        "key": Option("Finnhub API key", kind="secret"),
        "server": Option("Server", "https://finnhub.io/api/v1", kind="address"),
    },
)
NOT_COVERED = "The key's plan does not cover this symbol. A free one covers shares in the US."
Symbol = Annotated[str, StringConstraints(strip_whitespace=True, to_upper=True, min_length=1, max_length=30)]


class Quote(Answer):
    c: float
    d: float | None = None
    dp: float | None = None
    t: Annotated[int, Field(ge=0, lt=1 << 33)] = 0


def _quote(context: Context, symbol: str) -> Item:
    if not (key := context.option("key")):
        how = "The person can get one at finnhub.io, and run `deskhand widget set stocks key`."
        raise Unavailable("widget_not_set_up", f"Stocks has no key. {how}")
    try:
        answer = context.fetch("server", "quote", query={"symbol": symbol}, headers={"X-Finnhub-Token": key})
    except Unavailable as error:
        if error.details.get("status") != 403:  # A wrong key gets 401.
            raise
        return {"id": symbol, "title": symbol, "note": NOT_COVERED}
    if not (quote := read(Quote, answer)).c:  # A symbol that it does not know is answered with 200, and zeros.
        return {
            "id": symbol,
            "title": symbol,
            "note": "Finnhub has no price for it. Give a ticker symbol, such as AAPL.",
        }
    at = iso(quote.t) if quote.t else None
    return {"id": symbol, "title": symbol, "price": quote.c, "change": quote.d, "change_percent": quote.dp, "at": at}


class Quotes(Arguments):
    symbols: Annotated[list[Symbol], Field(max_length=prices.LIMIT)] = Field(default_factory=list)
    """Such as AAPL. Left out, those on the card."""


@widget.action(network=True, keywords="share price ticker market")
def quote(context: Context, args: Quotes) -> Item:
    """Shares' latest prices, in their exchange's currency, and the day's change."""
    symbols = args.symbols or [one["id"] for one in prices.watched(context)]
    return {"quotes": [_quote(context, symbol) for symbol in symbols]}


class OneSymbol(Arguments):
    symbol: Symbol


@widget.action(changes=True, network=True, keywords="follow share ticker")
def watch(context: Context, args: OneSymbol) -> Item:
    """Put a share on the card."""
    if "price" not in (found := _quote(context, args.symbol)):
        raise Problem(f"{args.symbol}: {found['note']}", code="not_found")
    return prices.watch(context, found)


@widget.action(changes=True)
def unwatch(context: Context, args: OneSymbol) -> Item:
    """Take a share off the card."""
    return prices.unwatch(context, args.symbol, "symbol")


@widget.refresh(minutes=5)
def refresh(context: Context) -> None:
    context.data["watched"] = [_quote(context, one["id"]) for one in prices.watched(context)]


@widget.card
def card(context: Context) -> Iterator[Form | Row | Text]:
    yield Form("Watch", "watch", [Input("symbol", "Symbol, such as AAPL")])
    yield from prices.rows(context, "symbol")
    yield Text("Quotes from Finnhub, with the key in this card's options", style="quiet")
