from typing import TYPE_CHECKING

from openeval.core.api import hookimpl

if TYPE_CHECKING:
    from openeval.core.api import Exporter, FinalMigration, Migration


@hookimpl
def openeval_migrations() -> "list[Migration | FinalMigration]":
    from openeval.plugins.openeval_compat.schema4 import Schema4
    from openeval.plugins.openeval_compat.schema5 import Schema5

    return [Schema4(), Schema5()]


@hookimpl
def openeval_exporters() -> "list[Exporter]":
    from openeval.plugins.openeval_compat.export.exporter import OpenEval5Exporter

    return [OpenEval5Exporter()]
