"""A rubric with a tag, and a scripted model that gives it."""

from support.model_server import calls

RUBRIC = "## Tag: failure — Why it failed\nValues: refund, wrong tool, gave up, none\n\nName it.\n"


def tags_by_answer(request, **fields):
    """Gives each criterion 1, and each tag the first of its values that the answer holds."""
    parts, answer = request.tools["submit_judgment"]["parameters"]["properties"], request.response
    cited = {"reason": f"It says {answer}.", "evidence": [{"kind": "response", "quote": answer}]}
    submission = {}
    if "scores" in parts:
        submission["scores"] = dict.fromkeys(request.criteria, cited | {"value": 1})
    for name, schema in parts.get("tags", {}).get("properties", {}).items():
        values = schema["properties"]["value"]["anyOf"][0]["enum"]
        value = next((each for each in values if each in answer), values[-1])
        submission.setdefault("tags", {})[name] = cited | {"value": value} | fields
    return calls("submit_judgment", submission)
