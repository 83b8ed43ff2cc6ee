import os

import pytest

from deskhand.packs.memory.settings import MemorySettings
from support.disk import put, until
from support.memory import add, found, holders


@pytest.fixture(scope="module")
def model():
    """The real default model, fetched as Deskhand fetches it, before `home` empties the environment."""
    pytest.importorskip("huggingface_hub", reason="needs the semantic extra")
    from deskhand.packs.memory.encoder import model_files

    return os.path.dirname(model_files(MemorySettings().model)[0])


def test_a_question_with_no_word_in_common_finds_its_memory(model, desk):
    car = add(desk, "My car is a blue Volvo quokkamobile", tags=["own"])
    for fact in ("The dentist appointment is on Friday", "She is allergic to peanuts", "Invoice INV-7731 is unpaid"):
        add(desk, fact)
    assert found(desk, "what vehicle do I drive?") == []
    desk.configure(memory={"model": model})
    assert until(lambda: found(desk, "what vehicle do I drive?"))[0].startswith("My car")
    assert desk.ok("memory_search", query="teeth")["mode"] == "hybrid"
    assert found(desk, "7731")[0].startswith("Invoice") and found(desk, "galaxies colliding") == []
    assert found(desk, "food intolerance", tags=["own"]) == []
    add(desk, "The puppy is called Biscuit")
    until(lambda: found(desk, "our dog's name")[:1] == ["The puppy is called Biscuit"])
    desk.ok("memory_delete", memory_id=car, confirm=True)
    assert "My car" not in str(found(desk, "what vehicle do I drive?")) and holders(desk, "quokka") == []


def test_a_script_that_the_model_lacks_goes_by_words(model, desk):
    desk.configure(memory={"model": model})
    for fact in ("我养了一只猫", "咖啡很贵"):
        add(desk, fact)
    assert found(desk, "咖啡") == ["咖啡很贵"]


def test_a_model_that_does_not_load_is_named_and_words_still_serve(model, desk):
    add(desk.configure(memory={"model": str(desk.work)}), "a fact")
    result = desk.ok("memory_search", query="fact")
    assert result["mode"] == "keyword" and len(result["memories"]) == 1 and "model.onnx" in result["note"]


def test_a_script_that_the_model_only_spells_out_goes_by_words(model, desk):
    desk.configure(memory={"model": model})
    for fact in ("Он любит ёлки", "Ключи лежат на полке", "東京の本", "山田の子"):
        add(desk, fact)
    assert found(desk, "елка?") == ["Он любит ёлки"] and found(desk, "東京") == ["東京の本"]


def test_an_exact_match_comes_first_and_brings_no_strangers(model, desk):
    exact = "After a long week of storms, builders and school plays, grandmother finally settled invoice 4521"
    facts = [exact, "Will is my brother", "The children walk to school", *(f"Invoice {n}" for n in range(4522, 4560))]
    put(desk.state / "memory/2026-01-05.md", "".join(f"- {fact}\n" for fact in facts))
    desk.configure(memory={"model": model})
    until(lambda: "note" not in desk.ok("memory_search", query="warm up"))
    assert found(desk, "invoice 4521")[0] == exact
    assert found(desk, "child") == ["The children walk to school"]
