from openeval import hookimpl


@hookimpl
def openeval_models() -> list[object]:
    from openeval.plugins.models.provider import AnyProvider

    return [AnyProvider()]
