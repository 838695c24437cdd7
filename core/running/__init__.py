"""Where jobs run: candidates, sandboxes and executors."""
