from openeval import hookimpl


@hookimpl
def openeval_sandboxes() -> list[object]:
    from openeval.plugins.sandboxes.bubblewrap import Bubblewrap
    from openeval.plugins.sandboxes.containers import Engine
    from openeval.plugins.sandboxes.host import NoSandbox

    return [Bubblewrap(), Engine("docker"), Engine("podman"), NoSandbox()]
