from deskhand import host
from deskhand.base.extras import remedy
from deskhand.gate.checks import CheckContext, Finding, Verdict
from deskhand.packs.questions.pack import pack
from deskhand.person import transcriber
from deskhand.person.voice_settings import VoiceSettings


@pack.check("Voice")
def voice(context: CheckContext) -> Finding:
    """The microphone is not opened: that is a recording, and on macOS a prompt."""
    if not (settings := context.settings.of(VoiceSettings)).enabled:
        return Finding(Verdict.OFF, "Agents cannot ask aloud.", "Run `deskhand config set voice.enabled true`.")
    if transcriber.missing_extra():
        return Finding(Verdict.FAIL, "The voice extra is not installed.", remedy("voice"), "extra_missing")
    if missing := host.new_sound(context.find_program).missing(speech=settings.speaker == "system"):
        return Finding(Verdict.FAIL, "A program for sound is missing.", missing, "sound_missing")
    consent = "asks first" if settings.ask_each_time else "records without asking"
    return Finding(Verdict.OK, f"Speaks with {settings.speaker}, transcribes with {settings.transcriber}, {consent}.")
