"""A stand-in for four model services. A function decides each answer: a tool call, or the last message."""

import itertools
import json
from dataclasses import dataclass

import tomlkit

from support.disk import put

# What each request is said to have used.
INPUT, CACHED, OUTPUT = 100, 30, 10


@dataclass
class Use:
    """A call of one of Deskhand's tools, or with no tool, of the program's own shell."""

    tool: str | None
    arguments: dict
    is_own: bool = False
    """The tool is one of the program's own."""

    @classmethod
    def shell(cls, command):
        return cls(None, {"command": command})


def stream(*events):
    return "".join(f"event: {event.get('type', 'message')}\ndata: {json.dumps(event)}\n\n" for event in events)


def serve_model(site, tool, arguments):
    """It calls one tool, and once it has the result it says that it is done."""
    serve_models(site, lambda _, results: "Done." if results else Use(tool, arguments))


def serve_models(site, decide):
    """`decide` is given the whole request as text, and how many tool results the conversation holds."""
    numbers = itertools.count()

    def responses(request):
        answer = decide(text := request.body.decode(), text.count('_call_output"'))
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": answer}]}
        if isinstance(answer, Use):
            item = {"type": "function_call", "call_id": f"c{next(numbers)}"}
            if answer.tool == "exec":  # Codex's JavaScript, from which its own models call tools.
                item |= {"type": "custom_tool_call", "name": "exec", "input": answer.arguments["code"]}
            elif answer.is_own:
                item |= {"name": answer.tool, "arguments": json.dumps(answer.arguments)}
            elif answer.tool:
                item |= {"namespace": "mcp__deskhand", "name": answer.tool, "arguments": json.dumps(answer.arguments)}
            else:
                item |= {"name": "exec_command", "arguments": json.dumps({"cmd": answer.arguments["command"]})}
        usage = {"input_tokens": INPUT, "output_tokens": OUTPUT, "total_tokens": INPUT + OUTPUT}
        usage["input_tokens_details"] = {"cached_tokens": CACHED}
        done = {"type": "response.completed", "response": {"id": "r1", "usage": usage}}
        return stream({"type": "response.output_item.done", "item": item}, done)

    def completions(request):
        asked = json.loads(request.body)
        results = sum(message["role"] == "tool" for message in asked["messages"])
        answer = decide(request.body.decode(), results) if asked.get("tools") else "A title"
        choice = {"index": 0, "delta": {"content": answer}, "finish_reason": "stop"}
        if isinstance(answer, Use):
            name = answer.tool if answer.is_own else f"deskhand_{answer.tool}" if answer.tool else "bash"
            function = {"name": name, "arguments": json.dumps(answer.arguments)}
            call = {"index": 0, "id": f"c{next(numbers)}", "type": "function", "function": function}
            choice = {"index": 0, "delta": {"tool_calls": [call]}, "finish_reason": "tool_calls"}
        usage = {
            "prompt_tokens": INPUT,
            "completion_tokens": OUTPUT,
            "prompt_tokens_details": {"cached_tokens": CACHED},
        }
        return f"data: {json.dumps({'choices': [choice], 'usage': usage})}\n\ndata: [DONE]\n\n"

    def messages(request):
        text, number = request.body.decode(), next(numbers)
        has_tools = "mcp__deskhand__" in text or '"name":"Bash"' in text
        answer = decide(text, text.count('"tool_use_id"')) if has_tools else "Done."
        block, delta, reason = {"type": "text", "text": ""}, {"type": "text_delta", "text": answer}, "end_turn"
        if isinstance(answer, Use):
            name = answer.tool if answer.is_own else f"mcp__deskhand__{answer.tool}" if answer.tool else "Bash"
            block = {"type": "tool_use", "id": f"toolu_{number}", "name": name, "input": {}}
            delta, reason = {"type": "input_json_delta", "partial_json": json.dumps(answer.arguments)}, "tool_use"
        usage = {"input_tokens": INPUT - CACHED, "cache_read_input_tokens": CACHED, "output_tokens": 1}
        opening = {"id": f"m{number}", "type": "message", "role": "assistant", "model": "m", "content": []}
        return stream(
            {"type": "message_start", "message": opening | {"usage": usage}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": OUTPUT}},
            {"type": "message_stop"},
        )

    def generate_content(request):
        answer = decide(text := request.body.decode(), text.count('"functionResponse"'))
        part = {"text": answer}
        if isinstance(answer, Use):
            name = answer.tool if answer.is_own else f"mcp_deskhand_{answer.tool}" if answer.tool else None
            part = {"functionCall": {"name": name or "run_shell_command", "args": answer.arguments}}
        candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
        usage = {"promptTokenCount": INPUT, "candidatesTokenCount": OUTPUT}
        return f"data: {json.dumps({'candidates': [candidate], 'usageMetadata': usage})}\n\n"

    site.serve("/v1beta/models/m:streamGenerateContent", generate_content, content_type="text/event-stream")
    for path, answer in (("responses", responses), ("chat/completions", completions), ("messages", messages)):
        site.serve(f"/v1/{path}", answer, content_type="text/event-stream")


def point_programs_at(home, url):
    """Configure Codex, OpenCode, Claude Code and Gemini CLI for the stand-in, and give the variables that they need."""
    provider = {"name": "stand-in", "base_url": f"{url}/v1", "wire_api": "responses", "env_key": "DUMMY_KEY"}
    config = {"model": "m", "model_provider": "stand-in", "check_for_update_on_startup": False}
    config |= {"analytics": {"enabled": False}, "features": {"plugins": False, "apps": False}}
    put(home / ".codex/config.toml", tomlkit.dumps(config | {"model_providers": {"stand-in": provider}}))
    options = {"baseURL": f"{url}/v1", "apiKey": "dummy"}
    provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"m": {"variants": {"high": {}}}}}
    config = {"autoupdate": False, "share": "disabled", "model": "local/m", "enabled_providers": ["local"]}
    put(home / ".config/opencode/opencode.json", json.dumps(config | {"provider": {"local": provider}}))
    config = {"security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}}}
    config |= {"privacy": {"usageStatisticsEnabled": False}, "general": {"enableAutoUpdate": False}}
    put(home / ".gemini/settings.json", json.dumps(config | {"model": {"name": "m"}, "telemetry": {"enabled": False}}))
    return {
        "GEMINI_API_KEY": "dummy",
        "GOOGLE_GEMINI_BASE_URL": url,
        "DUMMY_KEY": "dummy",
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": "dummy",
        "ENABLE_TOOL_SEARCH": "false",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        # Whatever else a program tries to reach goes to the stand-in, which refuses it.
        "HTTPS_PROXY": url,
        "HTTP_PROXY": url,
        "NO_PROXY": "127.0.0.1",
        "npm_config_offline": "true",
    }
