"""What exporters use."""

from openeval.core.reporting.charts import CHARTS, to_png
from openeval.core.reporting.exporter import Exporter, ExportSource
from openeval.core.reporting.outcomes import CountedScore, Outcome
from openeval.core.reporting.views import EvalRunView, JudgeRunView
from openeval.core.scoring.aggregate import Bounds, EvalScores, ModelScore
from openeval.core.scoring.diff import CAUSES, Diff
from openeval.core.scoring.scorecard import Scorecard, ScoreRow
from openeval.core.scoring.statistics.intervals import Interval
from openeval.core.scoring.statistics.paired import Comparison
from openeval.core.scoring.statistics.totals import ModelTotal, signed_points
from openeval.core.text import as_text, escape_controls, one_line

__all__ = [
    "CAUSES",
    "CHARTS",
    "Bounds",
    "Comparison",
    "CountedScore",
    "Diff",
    "EvalRunView",
    "EvalScores",
    "ExportSource",
    "Exporter",
    "Interval",
    "JudgeRunView",
    "ModelScore",
    "ModelTotal",
    "Outcome",
    "ScoreRow",
    "Scorecard",
    "as_text",
    "escape_controls",
    "one_line",
    "signed_points",
    "to_png",
]
