from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from deskhand.base.settings import Section, setting, web_address


class VoiceSettings(Section):
    key = "voice"
    group = "Messenger and voice"
    enabled: bool = setting(False, "Let agents ask a question aloud and record the answer.")
    ask_each_time: bool = setting(True, "Ask before each recording. Answering Always allow turns this off.")
    speaker: Literal["system", "edge-tts"] = setting("system", "What speaks. edge-tts sends the question to Microsoft.")
    transcriber: Literal["whisper", "groq"] = setting(
        "whisper", "What transcribes an answer. groq sends the recording to Groq. Voice notes never go there."
    )
    model: Annotated[str, Field(min_length=1)] = setting(
        "Xenova/whisper-tiny", "A Whisper model in ONNX: its folder, or its name on Hugging Face."
    )
    language: Annotated[str, Field(pattern=r"^([A-Za-z]{2,4}([-_][A-Za-z]+)?)?$")] = setting(
        "",
        "The language spoken, such as en or ru. Empty or auto: Whisper detects it.",
        variable="MAC_MCP_VOICE_LANGUAGE",
    )
    voice: str = setting("", "The speaker's voice, by its name. Empty: the default one.")
    rate: Annotated[int, Field(ge=-50, le=100), BeforeValidator(lambda given: str(given).removesuffix("%"))] = setting(
        0, "How much faster than usual to speak, in percent.", variable="MAC_MCP_VOICE_TTS_RATE"
    )
    input_device: str = setting(
        "", "The microphone. Empty: the system's default.", variable="MAC_MCP_VOICE_INPUT_DEVICE"
    )
    output_device: str = setting(
        "", "The loudspeaker. Empty: the system's default.", variable="MAC_MCP_VOICE_OUTPUT_DEVICE"
    )
    timeout_s: Annotated[int, Field(ge=5, le=300)] = setting(40, "Seconds for consent, the question and the answer.")
    groq_url: Annotated[str, AfterValidator(web_address)] = setting("https://api.groq.com/openai/v1", "Groq's address.")
    groq_model: str = setting("whisper-large-v3-turbo", "The model that Groq is asked for.")
