"""The tokens that delegated agents have used."""

from collections import Counter
from collections.abc import Iterator

from deskhand.packs.widgets.runner import Run
from deskhand.shared import agent_usage
from deskhand.widget import Arguments, Row, Text, Widget

widget = Widget("usage", "Agent usage", "The tokens that delegated agents have used, by provider.")
PERIODS = (("today", 1), ("week", 7), ("month", 30))


@widget.action(keywords="tokens delegated agents cost spent")
def get(context: Run, args: Arguments) -> dict[str, Counter[str]]:
    """Tokens that delegated agents used, by provider: today, in 7 days and in 30."""
    totals = {period: Counter[str]() for period, _ in PERIODS}
    for period, days in PERIODS:
        for used in agent_usage.latest(context.services.database, days):
            totals[period][used.provider] += used.input + used.output
    return totals


@widget.card
def card(context: Run) -> Iterator[Text | Row]:
    today, week, month = get(context, Arguments()).values()
    yield Text(f"{today.total():,}", style="large")
    yield Text("tokens today" if month else "No delegated agent has run in the last 30 days.", style="quiet")
    for provider, total in month.most_common():
        yield Row(provider, f"{week[provider]:,} in 7 days, {total:,} in 30", value=f"{today[provider]:,} today")
