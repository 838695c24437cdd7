"""What some tools' rows say only indirectly, as fields that a layout can name."""

import re

from openeval import Json, as_text, parse_json
from openeval.plugins.importers.rows.fields import Fields

GAPS = "\0gaps"
"""The key under which a respelt row lists what it could not show."""
_LM_EVAL_FIELDS = ("doc", "doc_id", "target", "arguments", "resps", "filtered_resps", "filter")


def lm_eval(sample: dict[str, Json]) -> dict[str, Json]:
    """Give a sample its `prompt`, its `response`, and its scores as `metrics`."""
    requests = [_in_order(each) for each in _in_order(sample["arguments"])]
    prompt, replies = _only(requests[0][0]), [_in_order(each) for each in sample["resps"]]
    gaps = []
    if requests[0][1:] and not isinstance(requests[0][1], str):
        response = replies[0][0]
        if replies[1:] or replies[0][1:]:
            gaps.append("Of the sample's responses, all but the first are only in the source.")
    elif requests[1:]:
        likelihoods = [float(_in_order(each[0])[0]) for each in replies]
        context, response = requests[likelihoods.index(max(likelihoods))][:2]
        if all(each[1] == response for each in requests):  # The choices are the contexts.
            response = context + response
        gaps.append("The model wrote nothing. Its response is the choice that it found likeliest.")
    else:
        response = ""
        gaps.append("The model wrote nothing. It only rated a given text.")
    names = sample.get("metrics") or [
        key for key in sample if key not in (*_LM_EVAL_FIELDS, "metrics") and key[-5:] != "_hash"
    ]
    kept = {key: value for key, value in sample.items() if key not in names}
    metrics = {_lm_eval_name(name, sample.get(name)): sample.get(name) for name in names}
    return kept | {"prompt": prompt, "response": response, "metrics": metrics, GAPS: gaps}


def _lm_eval_name(name: str, value: Json) -> str:
    """Name a sample's metric.

    Under `perplexity`, a sample has only the log-likelihood that the total is computed from.
    """
    is_log = isinstance(value, float) and value <= 0
    return re.sub("perplexity|ppl", "log_likelihood", name) if is_log else name


def _in_order(value: Json) -> list[Json]:
    if isinstance(value, dict):
        return [*value.values()]
    return value if isinstance(value, list) else [value]


def _only(value: Json) -> Json:
    """Unwrap a list of one text, as a chat API's prompt is."""
    return value[0] if isinstance(value, list) and [*map(type, value)] == [str] else value


def alpaca_eval(annotation: dict[str, Json]) -> dict[str, Json]:
    """Give an annotation its `win`. A `preference` goes from 1 to 2, and 0 is a draw."""
    try:
        preference = float(annotation["preference"])
    except (TypeError, ValueError):
        preference = -1
    win = 0.5 if preference == 0 else preference - 1 if 1 <= preference <= 2 else None
    return annotation | {"win": win}


def swe_agent(run: dict[str, Json]) -> dict[str, Json]:
    """Turn each action into a tool call with its observation, and add the `usage`."""
    steps, history, stats = iter(run["trajectory"]), [], run["info"].get("model_stats") or {}
    is_observation = False
    for message in run["history"]:
        role, action = message["role"], message.get("action")
        if message.get("is_demo"):
            history.append({"role": "system", "content": message["content"]})
        elif role == "assistant" and action:
            call = {"name": as_text(action).split(maxsplit=1)[0], "arguments": {"command": action}}
            calls = message.get("tool_calls") or [call]
            result = {"role": "tool", "tool_call_id": calls[0].get("id")}
            history.append(message | {"tool_calls": calls})
            if step := next(steps, None):
                history.append(result | {"content": step.get("observation")})
            is_observation = bool(step)
        elif is_observation and role in ("user", "tool"):
            is_observation = False
        else:
            history.append(message)
    config = run.get("replay_config")
    # A run that a limit ended still submits what it has, as "submitted (exit_cost)".
    status = re.sub(r".*\((.*)\)", r"\1", run["info"].get("exit_status") or "unfinished")
    return run | {
        "history": history,
        "info": run["info"] | {"exit_status": status},
        "replay_config": parse_json(config, "replay_config") if isinstance(config, str) else config,
        "usage": stats,
    }


def mini_swe_agent(run: dict[str, Json]) -> dict[str, Json]:
    """Leave out the last message, `exit`, which `info` repeats."""
    messages = [each for each in run["messages"] if each.get("role") != "exit"]
    status = Fields(run).first(["info.exit_status"]) or "unfinished"
    return run | {"messages": messages, "info": (run.get("info") or {}) | {"exit_status": status}}


def tau2(simulation: dict[str, Json]) -> dict[str, Json]:
    """Pair each result with its call, and leave out the simulated user's own tools."""
    given = simulation["messages"] or []
    messages = [
        each | {"tool_call_id": each.get("id"), "is_error": each.get("error")}
        if each["role"] == "tool"
        else each
        for each in given
        if each["role"] != "tool" or each.get("requestor") != "user"
    ]
    gap = "The simulated user's tool calls are only in the source."
    return simulation | {"messages": messages, GAPS: [gap] if len(messages) < len(given) else []}
