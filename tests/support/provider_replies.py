"""Replies of the Anthropic Messages and OpenAI Responses APIs, for a `ModelServer` to send."""

import json

USAGE = {"input_tokens": 10, "output_tokens": 7}


def text(words):
    return {"type": "text", "text": words}


def anthropic(request, blocks, stop="end_turn", usage=USAGE, cut=0):
    """A stream if the request asks for one, less its last `cut` events."""
    message = {"id": "m", "type": "message", "role": "assistant", "model": request["model"]}
    if not request.get("stream"):
        return 200, message | {"content": blocks, "stop_reason": stop, "usage": usage}, {}
    start = message | {"content": [], "usage": usage | {"output_tokens": 1}}
    events = [{"type": "message_start", "message": start}]
    for index, block in enumerate(blocks):
        opening, deltas = _in_pieces(block)
        events.append({"type": "content_block_start", "index": index, "content_block": opening})
        events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
        events.append({"type": "content_block_stop", "index": index})
    events.append({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage})
    events.append({"type": "message_stop"})
    sent = events[: len(events) - cut]
    body = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in sent)
    return 200, body.encode(), {"Content-Type": "text/event-stream"}


def _in_pieces(block):
    if block["type"] == "text":
        return text(""), [{"type": "text_delta", "text": block["text"]}]
    if block["type"] in ("tool_use", "server_tool_use"):
        written = json.dumps(block["input"])
        return block | {"input": {}}, [{"type": "input_json_delta", "partial_json": written}]
    if block["type"] != "thinking":
        return block, []
    return block | {"thinking": "", "signature": ""}, [
        {"type": "thinking_delta", "thinking": block["thinking"]},
        {"type": "signature_delta", "signature": block["signature"]},
    ]


def anthropic_error(status, kind, message):
    return status, {"type": "error", "error": {"type": kind, "message": message}}, {}


def output_message(part):
    return {"type": "message", "id": "msg_1", "role": "assistant", "content": [part]}


def output_text(words):
    return output_message({"type": "output_text", "text": words, "annotations": []})


def responses(request, output, status="completed", usage=USAGE, **more):
    body = {"id": "resp_1", "object": "response", "created_at": 1, "model": request["model"]}
    return 200, body | {"status": status, "output": output, "usage": usage} | more, {}
