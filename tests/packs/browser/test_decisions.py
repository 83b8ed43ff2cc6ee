"""The Decisions resolver, against a stand-in that reads and answers in the official SDK's types."""

import json
import threading

import pytest
from pydantic import TypeAdapter

from support.web import click, outcomes

USAGE = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2, "output_tokens_details": {"reasoning_tokens": 0}}
USAGE["input_tokens_details"] = {"cached_tokens": 0, "cache_write_tokens": 0}
TOKEN = "ghp_" + "a1B2" * 9


def twins(name):
    return "<input value=typed-words>" + "".join(
        f"<section><h2>{title}</h2><button onclick=\"seen({n}); this.after('.')\">{name}</button></section>"
        for n, title in enumerate(("Shipping to ann@example.com", "Billing https://example.com/x"))
    )


@pytest.fixture
def service(own):
    """Call it with the answer to give. It returns the requests, as they come."""
    from openai.types import Decision
    from openai.types.decision_create_params import DecisionCreateParams

    requests, late = [], threading.Event()

    def answering(choice, confidence, *, scope="browser", status=200, slow=False):
        def answer(seen):
            request = TypeAdapter(DecisionCreateParams).validate_json(seen.body, extra="forbid")
            [question] = request["questions"]
            values = [one["value"] for one in question["choices"]]
            requests.append(seen)
            late.wait(10 if slow else 0)
            given = {"type": "choice", "choice": values[choice], "confidence": confidence, "probabilities": []}
            return Decision(answers=[given], model=request["model"], usage=USAGE).model_dump_json()

        own.site.serve("/v1/decisions", answer, status)
        own.desk.configure(
            decisions={"scope": scope, "url": own.site.url + "/v1", "timeout_ms": 100 if slow else 10_000}
        )
        return requests

    own.desk.services.keys.save("openai_decisions", "dummy-key")
    yield answering
    late.set()


@pytest.mark.parametrize(("choice", "confidence"), [(1, 0.8), (0, 0.65)])
def test_a_confident_choice_settles_a_tie_and_only_redacted_labels_leave(own, service, choice, confidence):
    requests = service(choice, confidence)
    done = own.do(twins("Continue"), click("Continue", intent=f"who is invoiced {TOKEN}"))
    assert (outcomes(done), own.sees(str(choice))) == (["page_reacted"], True)
    [request] = requests
    sent = json.dumps(json.loads(request.body))
    assert (request.headers["Authorization"], "Billing" in sent, "invoiced" in sent) == ("Bearer dummy-key", True, True)
    assert not any(private in sent for private in (TOKEN, "example.com", "typed-words", "127.0.0.1"))


@pytest.mark.parametrize(
    ("name", "answer", "options"),
    [
        ("Continue", (1, 0.79), {}),
        ("Continue", (0, 0.64), {}),
        ("Continue", (-1, 0.99), {}),
        ("Continue", (1, 0.99), {"status": 429}),
        ("Continue", (1, 0.99), {"slow": True}),
        ("Pay now", (1, 0.99), {}),
        ("Delete", (0, 0.99), {}),
    ],
)
def test_doubt_failure_and_risk_leave_the_tie_standing(own, service, name, answer, options):
    requests = service(*answer, **options)
    assert (outcomes(own.do(twins(name), click(name))), own.seen) == (["ambiguous_target"], [])
    assert requests or options.get("slow")


def test_it_is_not_asked_when_off_or_when_the_tie_is_settled_here(own, service):
    requests = service(1, 0.99, scope="off")
    assert outcomes(own.do(twins("Continue"), click("Continue"))) == ["ambiguous_target"]
    service(1, 0.99)
    assert (outcomes(own.act(click("Continue", intent="shipping"))), requests) == (["page_reacted"], [])
