from openeval import hookimpl


@hookimpl
def openeval_migrations() -> list[object]:
    from openeval.plugins.openeval_compat.schema4 import Schema4
    from openeval.plugins.openeval_compat.schema5 import Schema5

    return [Schema4(), Schema5()]


@hookimpl
def openeval_exporters() -> list[object]:
    from openeval.plugins.openeval_compat.export.exporter import OpenEval5Exporter

    return [OpenEval5Exporter()]
