"""CSV, TSV or JSON with a prompt, a response and scores in each row."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from openeval import Importer, ImportOptions
from openeval.plugins.importers.rows.files import open_rows
from openeval.plugins.importers.rows.line import is_chat_jsonl
from openeval.plugins.importers.rows.row import companion_of
from openeval.plugins.importers.rows.runs import read_runs
from openeval.unstable import Imported

_OPENS_A_LOG = re.compile(
    rb'(?s)\A\s*[{[].*"(testCases|trajectory|(role|from)"\s*:\s*"(system|user|human))"'
)


class TableImporter(Importer):
    """Reads a prompt, a response and scores from each row of CSV, TSV, JSONL or a list in JSON.

    Columns are found by their usual names, unless the options name them:

    - The prompt is `prompt`, `user_input`, `question`, `instruction`, `input` or `query`.
    - The response is `response`, `actual_output`, `prediction`, `predict`, `completion` or
      `output`. It is `answer` only beside a reference, a score or a model, since in a dataset that
      is the target.
    - The id is `task_id`, `instance_id`, `question_id` or `id`, and the group is `task`, `dataset`
      or `benchmark`. Without an id, rows with the same prompt are one eval,
      `table/<prompt>-<hash>`. An id gets the prompt's hash added if it stands for two prompts, or
      is a bare number and no `task_id`.
    - Scores have `score`, `reward`, `accuracy`, `exact_match` or `f1` in their names, or are
      `correct`, `passed`, Ragas's metrics or any that `--scale` names. One where lower is better is
      a metric until `--scale NAME=1:0` turns it round. A blank score, or one beside a
      `judge_error`, is unresolved.
    - Other columns are `ctx.data`. A row with an `error`, or with no response, has `failed`.

    These tools' files need no options:

    - Ragas: the results, as CSV or JSON.
    - DeepEval: a test run, such as `.deepeval/.latest_test_run.json`. The eval is
      `deepeval/<test>`. Each of its metrics is a criterion, but for `success` and one that passes
      below its threshold.
    - lm-eval: `samples_*.jsonl`, whose model the `results_*.json` beside it names. The eval is
      `<task>/<doc id>` or `<task>-5shot/<doc id>`, with a criterion for each metric and filter. Of
      several choices the response is the likeliest, and `perplexity` is the metric
      `log_likelihood`.
    - AlpacaEval: `model_outputs.json` and `annotations.json`, with the criterion `win` for each
      annotator and baseline. Give another annotator's file its own `--task`.
    - A batch API: its output, where the eval is `custom_id`. Give its file of errors the same
      `--model`.
    - tau2: the results, as `<domain>/<task>` with `reward`. A trial that was not run is unresolved.
    - SWE-agent and mini-swe-agent: a `.traj` or `.traj.json`, as `<agent>/<instance>`.

    OpenHands' events are refused.
    """

    name = "table"
    suffixes = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".traj", ".gz")

    def claims(self, path: Path, head: bytes) -> Sequence[Path]:
        if not head or is_chat_jsonl(path):
            return []
        file = open_rows(path)
        if file.layout is None or file.is_generic or not file.is_readable:
            return []
        return [path, *filter(None, [companion_of(path, file.layout)])]

    def claims_leftover(self, path: Path, head: bytes, options: ImportOptions) -> bool:
        """Claim any readable rows.

        Many formats have a prompt and a response, so an importer that knows more goes first.
        """
        return open_rows(path, options).is_readable

    def is_damaged(self, path: Path, head: bytes) -> bool:
        return bool(_OPENS_A_LOG.search(head) and open_rows(path).damage)

    def explain(self, path: Path, head: bytes) -> str:
        return open_rows(path).advice()

    def read(self, path: Path, options: ImportOptions) -> Iterator[Imported]:
        return read_runs(path, options)
