"""An exporter. A score of None is unresolved, and must never be written as 0."""


class Totals:
    name = "totals"

    def export(self, source, path):
        lines = [f"{score.model} scored {score}\n" for score in source.scorecard().models]
        path.write_text("".join(lines), encoding="utf-8")
