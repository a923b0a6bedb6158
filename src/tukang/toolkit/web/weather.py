"""The `Weather` toolset: now and the week ahead, from Open-Meteo."""

from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Struct

from tukang.confidential import holds_secrets, keep_secret
from tukang.errors import ToolError
from tukang.toolkit.web.http import Route, Service
from tukang.tools import Tool, tool

# Open-Meteo's variables, and what the model sees them as.
_NOW = {
    "time": "time",
    "weather_code": "conditions",
    "temperature_2m": "temperature",
    "apparent_temperature": "feels_like",
    "relative_humidity_2m": "humidity_percent",
    "wind_speed_10m": "wind_kmh",
}
_DAILY = {
    "time": "date",
    "weather_code": "conditions",
    "temperature_2m_min": "low",
    "temperature_2m_max": "high",
    "precipitation_sum": "precipitation_mm",
    "precipitation_probability_max": "precipitation_chance_percent",
}
_CONDITIONS = {
    0: "clear", 1: "mainly clear", 2: "partly cloudy", 3: "overcast", 45: "fog", 48: "freezing fog",
    51: "light drizzle", 53: "drizzle", 55: "dense drizzle", 56: "freezing drizzle",
    57: "dense freezing drizzle", 61: "light rain", 63: "rain", 65: "heavy rain", 66: "freezing rain",
    67: "heavy freezing rain", 71: "light snow", 73: "snow", 75: "heavy snow", 77: "snow grains",
    80: "light showers", 81: "showers", 82: "violent showers", 85: "snow showers", 86: "heavy snow showers",
    95: "thunderstorm", 96: "thunderstorm with hail", 99: "thunderstorm with heavy hail",
}  # fmt: skip


class _Place(Struct):
    name: str
    latitude: float
    longitude: float
    admin1: str = ""
    country: str = ""

    def __str__(self) -> str:
        return ", ".join(part for part in (self.name, self.admin1, self.country) if part)


class _Places(Struct):
    results: list[_Place] = []


class _Forecast(Struct):
    current: dict[str, float | int | str | None]
    daily: dict[str, list[float | int | str | None]]
    timezone: str = ""


class Weather:
    """The tool `get_weather`. Without a key, Open-Meteo is for non-commercial use only.

    Args:
        key: A paid key. With one, the default addresses are Open-Meteo's for customers.
        forecast_url: The address of the forecast server.
        geocoding_url: The address of the server that finds places by name.
        timeout: Seconds for each of the two requests.
        proxy: The address of an HTTP proxy, for every host that NO_PROXY does not name.
    """

    @holds_secrets
    def __init__(
        self,
        *,
        key: str | None = None,
        forecast_url: str | None = None,
        geocoding_url: str | None = None,
        timeout: float = 15,
        proxy: str | None = None,
    ) -> None:
        keep_secret(key)
        self._key = {"apikey": key} if key else {}
        route = Route.of(timeout, proxy)
        start = "https://customer-" if key else "https://"
        self._forecasts = Service("Open-Meteo", forecast_url or f"{start}api.open-meteo.com", route)
        self._places = Service("Open-Meteo", geocoding_url or f"{start}geocoding-api.open-meteo.com", route)
        self.get_weather: Tool[..., Any] = tool(
            self._get_weather,
            name="get_weather",
            risk="low",
            untrusted=True,
            outward=True,
            timeout=2 * timeout + 10,
        )

    def tools(self) -> Sequence[Tool[..., Any]]:
        """Offers `get_weather`."""
        return [self.get_weather]

    async def _get_weather(
        self, city: str, unit: Literal["celsius", "fahrenheit"] = "celsius"
    ) -> dict[str, Any]:
        """The weather in a city now, and its forecast for 7 days. Not for past weather.

        Args:
            city: Such as "Bandung", or "Paris, Texas".
            unit: The unit of temperature.
        """
        if not 2 <= len(city := city.strip()) <= 100:
            raise ToolError("A city's name must have 2 to 100 characters.")
        found = await self._places.ask("/v1/search", _Places, params={"name": city, "count": 4} | self._key)
        if not found.results:
            raise ToolError(
                f"No place is called {city!r}.", "Check the spelling, or give only the city's name."
            )
        place, *others = found.results
        params = {
            "latitude": place.latitude,
            "longitude": place.longitude,
            "current": ",".join(name for name in _NOW if name != "time"),
            "daily": ",".join(name for name in _DAILY if name != "time"),
            "temperature_unit": unit,
            "timezone": "auto",
        }
        reply = await self._forecasts.ask("/v1/forecast", _Forecast, params=params | self._key)
        days = [dict(zip(reply.daily, day, strict=False)) for day in zip(*reply.daily.values(), strict=False)]
        return {
            "place": str(place),
            "other_matches": [str(other) for other in others],
            "timezone": reply.timezone,
            "unit": unit,
            "now": _renamed(reply.current, _NOW),
            "forecast": [_renamed(day, _DAILY) for day in days],
            "source": "Open-Meteo.com, CC BY 4.0",
        }


def _renamed(values: dict[str, Any], names: dict[str, str]) -> dict[str, Any]:
    shown = {ours: values.get(theirs) for theirs, ours in names.items()}
    return shown | {"conditions": _CONDITIONS.get(values.get("weather_code", -1), "unknown")}
