"""Searching 50,000 memories, which are generated text with words as unevenly common as in a real language."""

import itertools
import random
import string
from datetime import date, timedelta

from support.disk import put
from timing import check, median_ms, report, scratch

DAYS, EACH_DAY, VOCABULARY = 1000, 50, 30_000


def populate(folder):
    """Gives the words, the most common first. Their frequencies follow Zipf's law."""
    chance = random.Random(1)
    words = ["".join(chance.choices(string.ascii_lowercase, k=chance.randint(4, 9))) for _ in range(VOCABULARY)]
    weights = list(itertools.accumulate(1 / rank for rank in range(1, VOCABULARY + 1)))
    for day in range(DAYS):
        texts = (" ".join(chance.choices(words, cum_weights=weights, k=chance.randint(8, 30))) for _ in range(EACH_DAY))
        items = (f"- {text}\n  <!-- id: mem_{day}x{n} | tags: t{n % 10} -->\n" for n, text in enumerate(texts))
        put(folder / f"{date(2020, 1, 1) + timedelta(day)}.md", "\n".join(items))
    return words


def main():
    with scratch(memory={"model": ""}) as desk:
        desk.start()
        words = populate(desk.state / "memory")
        # With the handshake, which already reads the index for the most important ones.
        report("Indexing 50,000 memories anew", median_ms(lambda: desk.agent().ok("memory_search"), 1, 0) / 1000, "s")
        agent = desk.agent()
        check(desk.control("GET", "memory").json()["count"] == DAYS * EACH_DAY)
        searches = {
            "a rare word": {"query": words[5000]},
            "a question of four words": {"query": "What is my {} {} for the {} {}?".format(*words[20:2000:500])},
            "the commonest word": {"query": words[0]},
            "the three commonest words": {"query": " ".join(words[:3])},
            "a common word and a tag": {"query": words[100], "tags": ["t3"]},
        }
        for what, given in searches.items():
            took = median_ms(lambda given=given: check(agent.ok("memory_search", **given)["memories"]), 50)
            report(f"Search of 50,000 memories: {what}", took, "ms", 20)
        added = []
        report("Adding one", median_ms(lambda: added.append(agent.ok("memory_add", content="a fact")), 10), "ms")

        def delete():
            check(agent.ok("memory_delete", memory_id=added.pop()["memory_id"], confirm=True)["deleted"])

        report("Deleting one, and scrubbing the index", median_ms(delete, 10), "ms")


if __name__ == "__main__":
    main()
