"""A web search as Anthropic's and OpenAI's replies hold one, checked against their SDKs' types."""

from anthropic.types.beta import BetaServerToolUseBlock, BetaWebSearchToolResultBlock
from openai.types.responses import ResponseFunctionWebSearch

PAGE = "https://atlas.example/france"


def claude_search():
    """Returns the call's block and the result's."""
    asked = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search"}
    asked["input"] = {"query": "capital"}
    page = {"type": "web_search_result", "url": PAGE, "title": "France", "encrypted_content": "x"}
    found = {"type": "web_search_tool_result", "tool_use_id": asked["id"], "content": [page]}
    BetaServerToolUseBlock.model_validate(asked)
    BetaWebSearchToolResultBlock.model_validate(found)
    return asked, found


def gpt_search():
    action = {"type": "search", "query": "capital", "sources": [{"type": "url", "url": PAGE}]}
    item = {"type": "web_search_call", "id": "ws_1", "status": "completed", "action": action}
    ResponseFunctionWebSearch.model_validate(item)
    return item
