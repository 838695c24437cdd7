"""The hooks, which the entry point names. Each returns the extension of one module."""

import openeval

from . import audit, best, echo, fork, inline, pairs, polite, settings, small, totals, twice


@openeval.hookimpl
def openeval_judges():
    return [polite.Polite()]


@openeval.hookimpl
def openeval_exporters():
    return [totals.Totals()]


@openeval.hookimpl
def openeval_importers():
    return [pairs.Pairs()]


@openeval.hookimpl
def openeval_migrations():
    return [fork.Fork()]


@openeval.hookimpl
def openeval_candidates():
    return [twice.ThinkTwice()]


@openeval.hookimpl
def openeval_models():
    return [echo.Echo()]


@openeval.hookimpl
def openeval_sandboxes():
    return [small.SmallDocker()]


@openeval.hookimpl
def openeval_executors():
    return [inline.Inline()]


@openeval.hookimpl
def openeval_loaders():
    return [settings.JsonSettings()]


@openeval.hookimpl
def openeval_commands():
    return [best.best]


@openeval.hookimpl
def openeval_committed(events):
    audit.note(events)
