"""The widgets that ship with Deskhand and are off until installed."""

from deskhand.widget import Widget


def widgets() -> list[Widget]:
    from deskhand.packs.widgets.optional import crypto, git, stocks, translator, usage, weather

    return [git.widget, weather.widget, crypto.widget, stocks.widget, translator.widget, usage.widget]
