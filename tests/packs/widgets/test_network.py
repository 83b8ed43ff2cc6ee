"""Each service is a stand-in on loopback that answers in the shape of its documentation."""

import json
from urllib.parse import parse_qsl, urlsplit

import pytest

from support.disk import until
from support.site import free_port
from support.widgets import card, click, switch_on

PLACES = [
    {"id": 1, "name": "Paris", "latitude": 48.85, "longitude": 2.35, "country": "France", "population": 2_138_551},
    {"id": 2, "name": "Paris", "latitude": 33.66, "longitude": -95.55, "admin1": "Texas", "population": 24_782},
    {"id": 3, "name": "Springfield", "latitude": 39.8, "longitude": -89.6, "admin1": "Illinois", "population": 116_565},
    {"id": 4, "name": "Springfield", "latitude": 37.2, "longitude": -93.3, "admin1": "Missouri", "population": 166_810},
    {"id": 5, "name": "Warsaw", "latitude": 52.2, "longitude": 21.0, "country": "Poland", "population": 1_702_139},
    {"id": 6, "name": "Warszawa", "latitude": 41.4, "longitude": -81.6, "admin1": "Ohio"},
]
NAMES = {("pl", 5): {"name": "Warszawa", "country": "Polska"}}
FORECAST = {
    "current": {"time": "2026-03-02T10:15", "interval": 900, "temperature_2m": 11.6, "weather_code": 61},
    "daily": {
        "time": ["2026-03-02", "2026-03-03"],
        "temperature_2m_max": [13.0, None],
        "temperature_2m_min": [4.2, -1.0],
        "precipitation_probability_max": [80, None],
        "weather_code": [63, 0],
    },
}
COINS = [
    {"id": "bitcoin", "name": "Bitcoin", "symbol": "BTC", "market_cap_rank": 1},
    {"id": "batcat", "name": "Bat Cat", "symbol": "BTC", "market_cap_rank": 4210},
    {"id": "moon-a", "name": "Moon A", "symbol": "MOON", "market_cap_rank": None},
    {"id": "moon-b", "name": "Moon B", "symbol": "MOON", "market_cap_rank": 3000},
]


def query(seen):
    return dict(parse_qsl(urlsplit(seen.path).query))


@pytest.fixture
def weather(desk, site):
    def search(seen):
        known = [place | NAMES.get((query(seen).get("language", "en"), place["id"]), {}) for place in PLACES]
        found = [place for place in known if place["name"].lower() == query(seen)["name"].lower()]
        return json.dumps({"results": found} if found else {"generationtime_ms": 0.5})

    site.serve("/v1/search", search)
    site.serve("/v1/get", lambda seen: json.dumps(PLACES[int(query(seen)["id"]) - 1]))
    site.serve("/v1/forecast", json.dumps(FORECAST))
    return switch_on(desk, "weather", server=site.url, geocoder=site.url)


def test_weather_finds_the_place_or_asks_which(weather, site):
    got = weather.ok("weather_get", place="paris")
    assert (got["place"], got["temperature"], got["sky"]) == ("Paris, France", 11.6, "Rain")
    assert got["days"][0] == {"date": "2026-03-02", "sky": "Rain", "low": 4.2, "high": 13.0, "rain_percent": 80}
    weather.control("PUT", "widgets/weather/options/units", value="imperial")
    assert weather.ok("weather_get", place="Paris, Texas")["units"]["temperature"] == "°F"
    assert query(site.seen[-1]).items() >= {"latitude": "33.66", "temperature_unit": "fahrenheit"}.items()
    first, _ = weather.refused("weather_get", place="Springfield")["candidates"]
    assert weather.ok("weather_get", place=first["id"])["place"] == first["title"] == "Springfield, Missouri"
    assert weather.refused("weather_get", place="a&count=1#x")["code"] == "not_found"
    assert query(site.seen[-1]) == {"name": "a&count=1#x", "count": "50", "language": "en"}


def test_a_city_is_found_by_its_own_name_and_by_its_english_one(weather, monkeypatch):
    assert weather.ok("weather_get", place="Warszawa", language="pl")["place"] == "Warszawa, Polska"
    monkeypatch.setenv("LANG", "pl_PL.UTF-8")
    assert [weather.ok("weather_get", place=name)["place"] for name in ("Warszawa", "Warsaw", "Paris")] == [
        *("Warszawa, Polska", "Warsaw, Poland", "Paris, France")
    ]


def test_offline_a_card_says_so_and_keeps_its_last_reading(weather, site):
    assert card(weather, "weather") and site.seen == []
    click(weather, "weather", "set_place", place="Paris")
    weather.control("PUT", "widgets/weather/options/server", value=f"http://127.0.0.1:{free_port()}")
    until(lambda: card(weather, "weather").get("offline"))
    assert card(weather, "weather")["parts"][0]["text"] == "12 °C"
    refusal = weather.refused("weather_get")
    assert (refusal["code"], refusal["retry"], refusal["outcome"]) == ("offline", "safe_retry", "not_executed")
    weather.control("PUT", "widgets/weather/options/server", value=site.url)
    until(lambda: not card(weather, "weather")["refresh"]["running"])
    asked, now = len(site.seen), card(weather, "weather")
    assert now.get("problem") is None and not now["refresh"]["running"] and len(site.seen) == asked


@pytest.mark.parametrize(
    ("body", "status", "code", "said"),
    [
        ("<html>Sign in to the Wi-Fi", 200, "service_failed", "nothing usable"),
        ('{"current": {}}', 200, "service_failed", "documented form"),
        ('{"error": true, "reason": "Latitude must be in range"}', 400, "service_refused", "Latitude"),
        ("", 429, "rate_limited", "minute"),
        ("", 503, "service_failed", "503"),
    ],
)
def test_a_bad_answer_is_named(weather, site, body, status, code, said):
    site.serve("/v1/forecast", body, status)
    refusal = weather.refused("weather_get", place="Paris")
    assert refusal["code"] == code and said in refusal["message"]


def test_a_network_action_marks_the_session_and_asks_before_it_sends_a_secret(weather, site):
    assert weather.refused("weather_get", place="ghp_" + "a1B2" * 9)["code"] == "approval_required" and site.seen == []
    weather.ok("weather_get", place="Paris")
    assert site.url in weather.refused("memory_add", content="It rains")["message"]


def test_crypto_takes_the_well_known_coin_and_no_guess(desk, site):
    site.serve("/api/v3/search", json.dumps({"coins": COINS, "exchanges": []}))
    prices = {"bitcoin": {"usd": 67187.34, "usd_24h_change": -3.637, "last_updated_at": 1711356300}}
    site.serve("/api/v3/simple/price", json.dumps(prices))
    switch_on(desk, "crypto", server=f"{site.url}/api/v3", key="CG-demo")
    for _ in range(2):
        assert desk.ok("crypto_watch", coin="btc")["price"] == 67187.34
    assert query(site.seen[-1])["ids"] == "bitcoin" and site.seen[-1].headers["x-cg-demo-api-key"] == "CG-demo"
    (row,) = [part for part in card(desk, "crypto")["parts"] if part["part"] == "row"]
    assert (row["detail"], row["value"], row["tone"]) == ("67,187.34 USD", "-3.64%", "bad")
    assert len(desk.refused("crypto_price", coins=["moon"])["candidates"]) == 2
    assert "no prices in xyz" in desk.refused("crypto_price", currency="XYZ")["message"]
    assert desk.ok("crypto_unwatch", coin="bitcoin") and desk.ok("crypto_price")["quotes"] == []


def test_several_well_known_coins_take_two_requests(desk, site):
    ether = {"id": "ethereum", "name": "Ethereum", "symbol": "eth", "market_cap_rank": 2}
    site.serve("/coins/markets", json.dumps([COINS[0], ether]))
    site.serve("/search", json.dumps({"coins": COINS}))
    site.serve("/simple/price", json.dumps({"bitcoin": {"usd": 2}, "ethereum": {"usd": 1}, "batcat": {"usd": 3}}))
    switch_on(desk, "crypto", server=site.url)
    assert [one["price"] for one in desk.ok("crypto_price", coins=["btc", "Ethereum"])["quotes"]] == [2, 1]
    assert len(site.seen) == 2
    assert [one["price"] for one in desk.ok("crypto_price", coins=["eth", "Bat Cat"])["quotes"]] == [1, 3]


def test_a_share_that_a_free_key_does_not_cover_fails_alone(desk, site):
    site.serve("/quote", '{"error": "You don\'t have access to this resource."}', 403)
    switch_on(desk, "stocks", server=site.url, key="c9secretkey0123456789")
    assert "US" in desk.ok("stocks_quote", symbols=["SAP.DE"])["quotes"][0]["note"]
    assert "plan" in desk.refused("stocks_watch", symbol="SAP.DE")["message"]


@pytest.mark.parametrize("text", ["One. Two!\n\n" * 800, "word " * 2000, "字" * 4500, "一。" * 3000])
def test_a_long_text_is_translated_in_pieces_that_the_public_server_takes(desk, site, text):
    site.serve("/languages", json.dumps([{"code": "es", "name": "Spanish"}]))
    site.serve("/translate", lambda seen: json.dumps({"translatedText": json.loads(seen.body)["q"].upper()}))
    switch_on(desk, "translator", server=site.url)
    assert desk.ok("translator_translate", text=text, target="es")["text"] == text.upper()
    assert max(len(json.loads(seen.body)["q"]) for seen in site.seen[1:]) <= 2000


def test_stocks_need_a_key_that_is_never_shown_and_take_no_zero_for_a_price(desk, site):
    known, unknown = {"c": 182.63, "d": 1.85, "dp": 1.0239, "t": 1704067200}, {"c": 0, "d": None, "dp": None, "t": 0}
    site.serve("/quote", lambda seen: json.dumps(known if query(seen)["symbol"] == "AAPL" else unknown))
    switch_on(desk, "stocks", server=site.url)
    assert "widget set stocks key" in desk.refused("stocks_quote", symbols=["AAPL"])["message"] and site.seen == []
    assert "c9secret" not in str(desk.control("PUT", "widgets/stocks/options/key", value="c9secretkey0123456789"))
    apple, typo = desk.ok("stocks_quote", symbols=[" aapl", "AAPPL"])["quotes"]
    assert apple["price"] == 182.63 and "price" not in typo
    assert site.seen[0].headers["X-Finnhub-Token"] == "c9secretkey0123456789"
    assert desk.refused("stocks_watch", symbol="AAPPL")["code"] == "not_found"
    site.serve("/quote", '{"error": "Invalid API key c9secretkey0123456789"}', 401)
    message = desk.refused("stocks_watch", symbol="AAPL")["message"]
    assert "Invalid API key" in message and "c9secret" not in message
    desk.control("DELETE", "widgets/stocks")
    assert "c9secret" not in (desk.state / "keys.json").read_text()


def test_the_translator_takes_a_languages_name_or_code(desk, site):
    site.serve("/languages", json.dumps([{"code": "en", "name": "English"}, {"code": "es", "name": "Spanish"}]))
    site.serve("/translate", '{"detectedLanguage": {"confidence": 90.0, "language": "en"}, "translatedText": "¡Hola!"}')
    switch_on(desk, "translator", server=site.url, key="abc")
    assert desk.ok("translator_translate", text='"Hi"', target="spanish") == {
        "text": "¡Hola!",
        "source": "en",
        "target": "es",
    }
    assert json.loads(site.seen[-1].body) == {
        "q": '"Hi"',
        "source": "auto",
        "target": "es",
        "format": "text",
        "api_key": "abc",
    }
    assert desk.ok("translator_translate", text="Hi", target="ES")["target"] == "es"
    assert len(desk.refused("translator_translate", text="Hi", target="sp")["candidates"]) == 1
