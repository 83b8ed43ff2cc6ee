"""Prices of cryptocurrencies, from CoinGecko's search and simple-price APIs."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any

from pydantic import Field

from deskhand.base.times import iso
from deskhand.base.words import plain
from deskhand.packs.widgets.items import Item, Title
from deskhand.packs.widgets.optional import prices
from deskhand.packs.widgets.optional.answers import Answer, read
from deskhand.widget import Arguments, Context, Form, Input, Option, Problem, Row, Text, Widget

widget = Widget(
    "crypto",
    "Crypto",
    "Prices of Bitcoin and other cryptocurrencies, from CoinGecko.",
    level="opt_in",
    options={
        "currency": Option("Currency", "usd"),
        "key": Option("Demo API key, if you have one", kind="secret"),
        "server": Option("Server", "https://api.coingecko.com/api/v3", kind="address"),
    },
)
# Many small tokens borrow a large one's symbol. One that ranks this high, alone among them, is the one that is meant.
WELL_KNOWN = 100


class Coin(Answer):
    id: str
    name: str
    symbol: str
    market_cap_rank: int | None = None


class Coins(Answer):
    coins: list[Coin]


class Prices(Answer):
    by_coin: dict[str, dict[str, float | None]]


def _ask(context: Context, path: str, query: Mapping[str, str]) -> Any:
    key = context.option("key")
    return context.fetch("server", path, query=query, headers={"x-cg-demo-api-key": key} if key else None)


def _named(coins: list[Coin], text: str) -> list[Coin]:
    return [coin for coin in coins if plain(text) in (coin.id, plain(coin.name), plain(coin.symbol))]


def _find_all(context: Context, texts: list[str]) -> list[Item]:
    """Without a key only a few requests a minute are answered, so the well-known coins are found with one."""
    query = {"vs_currency": "usd", "order": "market_cap_desc", "per_page": str(WELL_KNOWN)}
    largest = read(Coins, {"coins": _ask(context, "coins/markets", query)}).coins if len(texts) > 1 else []
    return [_find(context, text, _named(largest, text)) for text in texts]


def _find(context: Context, text: str, among: list[Coin] | None = None) -> Item:
    coins, wanted = among or read(Coins, _ask(context, "search", {"query": text})).coins, plain(text)
    named = _named(coins, text)
    known = [coin for coin in named if 0 < (coin.market_cap_rank or 0) <= WELL_KNOWN]
    if len(found := known or [coin for coin in named if coin.id == wanted] or named) == 1:
        return {"id": found[0].id, "title": found[0].name}
    candidates = [{"id": coin.id, "title": coin.name} for coin in (found or coins)[:8]]
    hint = f" Name one of: {', '.join(candidate['id'] for candidate in candidates)}." if candidates else ""
    if found:
        raise Problem(f"{text} fits several coins.{hint}", code="ambiguous_reference", candidates=candidates)
    raise Problem(f"No coin is called {text}.{hint}", code="not_found", candidates=candidates or None)


def _quotes(context: Context, coins: list[Item], currency: str | None = None) -> list[Item]:
    if not coins:
        return []
    currency = (currency or context.option("currency")).lower()
    query = {"ids": ",".join(coin["id"] for coin in coins), "vs_currencies": currency}
    answer = _ask(context, "simple/price", query | {"include_24hr_change": "true", "include_last_updated_at": "true"})
    found = read(Prices, {"by_coin": answer}).by_coin
    if found and not any(currency in quote for quote in found.values()):
        raise Problem(f"CoinGecko gives no prices in {currency}. Try usd or eur.")

    def quote(coin: Item, given: dict[str, float | None]) -> Item:
        at = given.get("last_updated_at")
        facts = {"price": given.get(currency), "currency": currency, "at": at and iso(at)}
        return {"id": coin["id"], "title": coin["title"], "change_percent": given.get(f"{currency}_24h_change")} | facts

    return [quote(coin, found.get(coin["id"], {})) for coin in coins]


class Price(Arguments):
    coins: Annotated[list[Title], Field(max_length=5)] = Field(default_factory=list)
    """Names or symbols, such as bitcoin or ETH. Left out, those on the card."""
    currency: Annotated[str, Field(pattern="^[A-Za-z]{2,5}$")] | None = None


@widget.action(network=True, keywords="bitcoin ethereum coin quote")
def price(context: Context, args: Price) -> Item:
    """Coins' prices, and their change over 24 hours."""
    coins = _find_all(context, args.coins) or prices.watched(context)
    return {"quotes": _quotes(context, coins, args.currency)}


class OneCoin(Arguments):
    coin: Title


@widget.action(changes=True, network=True, keywords="follow")
def watch(context: Context, args: OneCoin) -> Item:
    """Put a coin on the card."""
    return prices.watch(context, _quotes(context, [_find(context, args.coin)])[0])


@widget.action(changes=True)
def unwatch(context: Context, args: OneCoin) -> Item:
    """Take a coin off the card."""
    return prices.unwatch(context, args.coin, "coin")


@widget.refresh(minutes=5)
def refresh(context: Context) -> None:
    context.data["watched"] = _quotes(context, prices.watched(context))


@widget.card
def card(context: Context) -> Iterator[Form | Row | Text]:
    yield Form("Watch", "watch", [Input("coin", "Coin, such as bitcoin")])
    yield from prices.rows(context, "coin")
    yield Text("Data provided by CoinGecko", style="quiet")
