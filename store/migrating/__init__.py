"""Bringing another tool's run folder into the ledger."""
