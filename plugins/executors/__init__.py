from openeval import hookimpl


@hookimpl
def openeval_executors() -> list[object]:
    from openeval.plugins.executors.dask.executor import DaskExecutor
    from openeval.plugins.executors.local.pool import LocalExecutor

    return [LocalExecutor(), DaskExecutor()]
