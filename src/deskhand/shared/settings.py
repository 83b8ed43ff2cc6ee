from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from deskhand.base.settings import Section, setting, web_address


class DecisionSettings(Section):
    key = "decisions"
    group = "Browser and desktop"
    scope: Literal["off", "browser", "native", "both"] = setting(
        "off", "Where OpenAI's Decisions API may break a tie between targets. It is sent their short labels."
    )
    url: Annotated[str, AfterValidator(web_address)] = setting("https://api.openai.com/v1", "The API's address.")
    timeout_ms: Annotated[int, Field(ge=50, le=10_000)] = setting(600, "How long an answer is waited for.")
    accept_threshold: Annotated[float, Field(ge=0.5, le=1)] = setting(0.8, "The confidence that a choice needs.")
    agree_threshold: Annotated[float, Field(ge=0.5, le=1)] = setting(
        0.65, "The confidence that it needs if it is also Deskhand's first candidate."
    )
    max_candidates: Annotated[int, Field(ge=2, le=50)] = setting(8, "A tie among more than this is not sent.")


class DesktopSettings(Section):
    key = "desktop"
    group = "Browser and desktop"
    apps: list[str] = setting([], "Apps that desktop tools may use, by name, program or bundle id.")
