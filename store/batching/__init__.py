"""Sending requests to a provider's batch API, and collecting them in any later process."""
