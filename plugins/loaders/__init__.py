from openeval import hookimpl


@hookimpl
def openeval_loaders() -> list[object]:
    from openeval.plugins.loaders.toml import TomlLoader
    from openeval.plugins.loaders.typescript import TypeScriptLoader

    return [TomlLoader(), TypeScriptLoader()]
