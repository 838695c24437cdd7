"""The `openeval5` exporter: migrated history, written back as a schema 5 run folder."""
