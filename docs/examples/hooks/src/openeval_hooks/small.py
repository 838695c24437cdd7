"""A sandbox that caps the memory of a built-in one."""

from dataclasses import replace

from openeval import Registry


class SmallDocker:
    name = "small-docker"
    isolates = True
    has_images = True

    def __init__(self):
        self._docker = Registry.discover().get("sandboxes", "docker")

    def problem(self, image):
        return self._docker.problem(image)

    def open(self, spec):
        return self._docker.open(replace(spec, memory_mib=512))
