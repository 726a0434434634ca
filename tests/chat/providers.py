"""The rules of four services, from their docs and their reported errors, to put in front of the mock server."""

import json

from tests.judges.mock import Status

OPENAI_FIELDS = {"model", "messages", "temperature", "max_tokens", "max_completion_tokens", "response_format"}
OPENAI_FIELDS |= {"reasoning_effort", "top_p", "stop"}
VLLM_FIELDS = OPENAI_FIELDS | {"continue_final_message", "add_generation_prompt"}
THOUGHTS = 500  # tokens that each model spends before it answers


def completion(message, finish_reason, **usage):
    choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": finish_reason}
    return Status(200, json.dumps({"choices": [choice], "usage": {"prompt_tokens": 9, **usage}}))


def openai_error(message):
    return Status(400, json.dumps({"error": {"message": message, "type": "invalid_request_error"}}), False)


def google_error(code, message, *details):
    return Status(
        code, json.dumps([{"error": {"code": code, "message": message, "details": details}}], indent=2), False
    )


def out_of_quota(seconds):
    delay = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": f"{seconds}s"}
    return google_error(429, "You exceeded your current quota.", delay)


def _written(body, text, limit):
    """The words that fit after the thoughts, at a token a word, and the finish reason."""
    words = (json.dumps({"answer": text.split()[-1]}) if "response_format" in body else text).split(" ")
    room = max(limit - THOUGHTS, 0)
    return " ".join(words[:room]), "stop" if room >= len(words) else "length"


def gpt_5(body, text):
    if unknown := sorted(body.keys() - OPENAI_FIELDS):
        return openai_error(f"Unknown parameter: '{unknown[0]}'.")
    if "max_tokens" in body:
        return openai_error(
            "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
        )
    if body.get("temperature", 1) != 1:
        return openai_error(
            f"Unsupported value: 'temperature' does not support {body['temperature']} with this model. "
            "Only the default (1) value is supported."
        )
    if body["max_completion_tokens"] <= 16:
        return openai_error("Could not finish the message because max_tokens or model output limit was reached.")
    content, reason = _written(body, text, body["max_completion_tokens"])
    return completion({"content": content}, reason, completion_tokens_details={"reasoning_tokens": THOUGHTS})


def gemini(body, text):
    if unknown := sorted(body.keys() - OPENAI_FIELDS):
        lines = (f'Invalid JSON payload received. Unknown name "{name}": Cannot find field.' for name in unknown)
        return google_error(400, "\n".join(lines))
    if body["messages"][-1]["role"] != "user":
        return google_error(400, "Please ensure that single turn requests end with a user role.")
    content, reason = _written(body, text, body["max_tokens"])
    shown = len(content.split())
    message = {"content": content} if content else {}
    return completion(message, reason, completion_tokens=shown, total_tokens=9 + shown + THOUGHTS)


def ollama(body, text):
    """It ignores the fields that it does not know, so a limit under another name would be no limit."""
    content, reason = _written(body, text, body["max_tokens"])
    return completion({"content": content, "reasoning": "Let me see."}, reason)


def vllm(body, text):
    """With no reasoning parser, so that the thoughts come inline."""
    if body.keys() - VLLM_FIELDS or (body.get("continue_final_message") and body.get("add_generation_prompt", True)):
        return openai_error("Cannot set both `continue_final_message` and `add_generation_prompt` to True.")
    content, reason = _written(body, text, body["max_tokens"])
    return completion({"content": "<think>Let me see." + (f"</think>\n\n{content}" if content else "")}, reason)


PROVIDERS = [gpt_5, gemini, ollama, vllm]
