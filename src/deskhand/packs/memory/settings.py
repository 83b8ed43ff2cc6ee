from typing import Annotated, Literal

from pydantic import AfterValidator

from deskhand.base.settings import Section, full_path, setting


class MemorySettings(Section):
    key = "memory"
    group = "Memory and skills"
    folder: Annotated[str, AfterValidator(lambda text: text and full_path(text))] = setting(
        "", "A folder for the day files alone. Empty: memory in the state folder.", variable="MAC_MCP_MEMORY_DIR"
    )
    keep_days: Literal[0, 90, 180, 365, 730] = setting(0, "Days for which a memory is kept. 0: until it is deleted.")
    keep_important: bool = setting(True, "Keep memories of high and critical importance past keep_days.")
    in_instructions: bool = setting(True, "Give each client the few most important memories as it connects.")
    model: str = setting(
        "Xenova/all-MiniLM-L6-v2",
        "With the semantic extra: an ONNX model's folder, or its name on Hugging Face. Empty: search by words alone.",
    )

    def private_folders(self) -> list[str]:
        """Through file tools, memories could be written with no approval, and would outlive deletion in the journal."""
        return [self.folder] if self.folder else []
