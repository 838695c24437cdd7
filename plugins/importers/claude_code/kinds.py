"""The kinds of line and of stop reason that Claude Code writes."""

from openeval import Json
from openeval.unstable import EvalRunState

STOP_REASONS: dict[str | None, EvalRunState] = {
    **dict.fromkeys((None, "end_turn", "stop_sequence", "tool_use", "pause_turn"), "completed"),
    **dict.fromkeys(("max_tokens", "model_context_window_exceeded"), "truncated"),
    "refusal": "blocked",
}

# Attachments here are the harness's own instructions, which the gap for the system prompt covers.
_BOOKKEEPING = {
    "type": """agent-color agent-name agent-setting ai-title attribution-snapshot bridge-session
        content-replacement cost-state custom-title file-history-delta file-history-snapshot
        history-suppression last-prompt mode permission-mode pr-link progress queue-operation
        relocated summary tag task-summary worktree-state""",
    "system": """api_metrics away_summary bridge_status informational init local_command
        memory_saved microcompact_boundary stop_hook_summary turn_duration""",
    "attachment": """agent_listing_delta auto_mode auto_mode_exit budget_usd command_permissions
        date_change deferred_tools_delta deferred_tools_record hook_success mcp_instructions_delta
        message_sent_at output_style plan_mode plan_mode_exit skill_listing task_reminder
        todo_reminder token_usage total_tokens_reminder""",
}
_SILENT = {
    name if parent == "type" else f"{parent}/{name}"
    for parent, names in _BOOKKEEPING.items()
    for name in names.split()
}


def kind_of(line: Json) -> str:
    """Return a line's type, followed by that of its notice or attachment: `system/api_error`."""
    kind = line.get("type")
    inner = (line.get("attachment") or {}).get("type") or line.get("subtype")
    return f"{kind}/{inner}" if inner and kind in ("system", "attachment") else str(kind)


def is_bookkeeping(kind: str) -> bool:
    """Tell whether a kind of line is known to hold nothing that a judge would weigh."""
    return kind in _SILENT
