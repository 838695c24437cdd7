"""Words for what became of a child process."""


def ending_of(code: int) -> str:
    """Say how a process with this return code ended, as the rest of a sentence about it."""
    return f"was ended by signal {-code}" if code < 0 else f"exited with code {code}"
