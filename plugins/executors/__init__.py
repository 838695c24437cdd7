from typing import TYPE_CHECKING

from openeval.core.api import hookimpl

if TYPE_CHECKING:
    from openeval.core.api import Executor


@hookimpl
def openeval_executors() -> "list[Executor]":
    from openeval.plugins.executors.dask.executor import DaskExecutor
    from openeval.plugins.executors.local.pool import LocalExecutor

    return [LocalExecutor(), DaskExecutor()]
