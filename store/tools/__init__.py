"""Commands that read the benchmark's files and never touch the ledger."""
