"""A migration step. `migrate` chains steps by their numbers until it reaches schema 5."""


class Fork:
    name = "our-fork"
    source = 205
    target = 5

    def convert(self, kind, record):
        if kind == "eval_runs":
            record["elapsedMs"] = 1000 * record.pop("elapsedSeconds")
        return record
