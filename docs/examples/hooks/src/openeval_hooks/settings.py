"""A loader of `benchmark.json`. It returns the keys and units of `benchmark.toml`."""

from openeval import parse_json, read_text


class JsonSettings:
    name = "json"

    def load(self, paths):
        return [parse_json(read_text(path), path) for path in paths]
