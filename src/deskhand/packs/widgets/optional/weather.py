"""The weather, from Open-Meteo's geocoding and forecast APIs."""

import os
import re
from collections.abc import Iterator
from datetime import date
from types import MappingProxyType
from typing import Annotated

from pydantic import Field

from deskhand.base.words import plain
from deskhand.gate.arguments import added
from deskhand.packs.widgets.items import Item, Title
from deskhand.packs.widgets.optional.answers import Answer, read
from deskhand.widget import Arguments, Context, Form, Input, Option, Problem, Row, Text, Widget

widget = Widget(
    "weather",
    "Weather",
    "The weather now and the forecast, from Open-Meteo.",
    level="opt_in",
    options={
        "units": Option("Units", "metric", choices=("metric", "imperial")),
        "language": Option("Language of place names, such as pl. If empty, the computer's"),
        "server": Option("Forecast server", "https://api.open-meteo.com", kind="address"),
        "geocoder": Option("Place search server", "https://geocoding-api.open-meteo.com", kind="address"),
    },
)
# WMO weather codes.
_SKIES = MappingProxyType(
    {
        code: words
        for words, codes in {
            "Clear": (0,),
            "Mainly clear": (1,),
            "Partly cloudy": (2,),
            "Overcast": (3,),
            "Fog": (45, 48),
            "Drizzle": (51, 53, 55),
            "Freezing rain": (56, 57, 66, 67),
            "Rain": (61, 63, 65),
            "Snow": (71, 73, 75, 77),
            "Showers": (80, 81, 82),
            "Snow showers": (85, 86),
            "Thunderstorm": (95, 96, 99),
        }.items()
        for code in codes
    }
)
# Of places with one name, people mean the one that is this many times larger than any other.
DOMINANT = 10


class Place(Answer):
    id: int
    name: str
    latitude: float
    longitude: float
    admin1: str = ""
    country: str = ""
    country_code: str = ""
    population: int = 0

    @property
    def title(self) -> str:
        return ", ".join(dict.fromkeys(filter(None, (self.name, self.admin1, self.country))))


class Places(Answer):
    results: list[Place] = Field(default_factory=list)


class Now(Answer):
    time: str
    temperature_2m: float
    apparent_temperature: float | None = None
    wind_speed_10m: float | None = None
    weather_code: int | None = None


class Days(Answer):
    time: list[date]
    weather_code: list[int | None]
    temperature_2m_min: list[float | None]
    temperature_2m_max: list[float | None]
    precipitation_probability_max: list[float | None]


class Forecast(Answer):
    current: Now
    daily: Days


def _search(context: Context, name: str, language: str | None) -> list[Place]:
    """The service matches names in one language alone: in English, Warszawa is only a district in Ohio."""
    own = re.match(r"[a-z]{2}(?![a-z])", (language or context.option("language") or os.getenv("LANG", "")).lower())
    places = []
    for code in dict.fromkeys((own[0] if own else "en", "en")):
        query: dict[str, str | int] = {"name": name, "count": 50, "language": code}
        places += read(Places, context.fetch("geocoder", "v1/search", query=query)).results
    return places


def _find(context: Context, text: str, language: str | None = None) -> Place:
    if text.isascii() and text.startswith("#") and text[1:].isdecimal():
        return read(Place, context.fetch("geocoder", "v1/get", query={"id": text[1:]}))
    name, *within = text.split(",")
    places = _search(context, name.strip(), language)
    for part in map(plain, within):
        places = [p for p in places if part == plain(p.country_code) or part in plain(f"{p.admin1}, {p.country}")]
    places = [p for p in places if plain(p.name) == plain(name)] or places
    places = sorted({p.id: p for p in reversed(places)}.values(), key=lambda p: -p.population)
    if not places:
        raise Problem(f"No place is called {text}. Try its name, then a comma and its country.", code="not_found")
    if len(places) > 1 and places[0].population <= DOMINANT * places[1].population:
        candidates = [{"id": f"#{place.id}", "title": place.title} for place in places[:8]]
        names = "; ".join("{title} ({id})".format(**candidate) for candidate in candidates[:4])
        raise Problem(f"{text} could be: {names}. Name one.", code="ambiguous_reference", candidates=candidates)
    return places[0]


def _forecast(context: Context, place: Place, days: int) -> Item:
    imperial = context.option("units") == "imperial"
    query: dict[str, str | int | float] = {
        "latitude": place.latitude,
        "longitude": place.longitude,
        "current": ",".join(name for name in Now.model_fields if name != "time"),
        "daily": ",".join(name for name in Days.model_fields if name != "time"),
        "timezone": "auto",
        "forecast_days": days,
        "temperature_unit": "fahrenheit" if imperial else "celsius",
        "wind_speed_unit": "mph" if imperial else "kmh",
    }
    forecast = read(Forecast, context.fetch("server", "v1/forecast", query=query))
    now = forecast.current
    return {
        "place": place.title,
        "local_time": now.time,
        "units": {"temperature": "°F" if imperial else "°C", "wind": "mph" if imperial else "km/h"},
        "temperature": now.temperature_2m,
        "feels_like": now.apparent_temperature,
        "wind": now.wind_speed_10m,
        "sky": _sky(now.weather_code),
        "days": [
            {"date": day.isoformat(), "sky": _sky(code), "low": low, "high": high, "rain_percent": rain}
            for day, code, low, high, rain in zip(*forecast.daily.model_dump().values(), strict=False)
        ],
    }


def _sky(code: int | None) -> str | None:
    return None if code is None else _SKIES.get(code, f"WMO code {code}")


class Get(Arguments):
    place: Title | None = None
    """Such as "Porto, Portugal". Left out, it is the card's."""
    days: Annotated[int, Field(ge=1, le=16)] = 3
    language: Annotated[str, Field(pattern="^[a-z]{2}$")] | None = added(None)
    """The one that `place` is written in, such as pl, if that is not English or the computer's."""


@widget.action(network=True, keywords="forecast temperature rain")
def get(context: Context, args: Get) -> Item:
    """The weather now, and the forecast."""
    if not args.place and "place" not in context.data:
        raise Problem("The card has no place yet. Give a `place`.")
    place = _find(context, args.place, args.language) if args.place else Place(**context.data["place"])
    return _forecast(context, place, args.days)


class SetPlace(Arguments):
    place: Title


@widget.action(changes=True, network=True, keywords="city location")
def set_place(context: Context, args: SetPlace) -> Item:
    """Choose the place that the weather card shows."""
    forecast = _forecast(context, place := _find(context, args.place), 4)
    context.data.update(place=place.model_dump(), forecast=forecast)
    return forecast


@widget.refresh(minutes=15)
def refresh(context: Context) -> None:
    if "place" in context.data:
        context.data["forecast"] = _forecast(context, Place(**context.data["place"]), 4)


@widget.card
def card(context: Context) -> Iterator[Text | Row | Form]:
    choose = Form("Set", "set_place", [Input("place", "Town or city")])
    if not (forecast := context.data.get("forecast")):
        yield choose
        return
    yield Text(f"{round(forecast['temperature'])} {forecast['units']['temperature']}", style="large")
    yield Text(" · ".join(filter(None, (forecast["sky"], forecast["place"]))))
    for day in forecast["days"]:
        span = " to ".join(f"{round(day[end])}°" for end in ("low", "high") if day[end] is not None)
        rain = day["rain_percent"] and f"{day['rain_percent']:.0f}% chance of rain"
        yield Row(f"{date.fromisoformat(day['date']):%A}", ", ".join(filter(None, (day["sky"], rain))), value=span)
    yield Row("Change place", inside=[choose])
    yield Text("Weather data by Open-Meteo.com", style="quiet")
