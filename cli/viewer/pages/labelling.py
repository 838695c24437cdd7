"""The newest draw, a recording at a time, with no verdict and no model's name."""

import re
from collections.abc import Iterable

from starlette.datastructures import QueryParams
from starlette.responses import Response

from openeval.cli.viewer.templating import render
from openeval.cli.viewer.url import Url
from openeval.cli.viewer.visit import Visit
from openeval.core.errors import InputError
from openeval.store.commands._labeller import Labeller
from openeval.store.labels.book import LabelBook
from openeval.store.labels.exhibits import Part, exhibit_of
from openeval.store.labels.tasks import requirement, tasks_of
from openeval.store.session import Session


def labelling(visit: Visit) -> Response:
    """Show the recording that the address names, else the first that this actor has not done."""
    visit.refuse_if_private()
    if visit.past:
        raise InputError("Labels are given in the present. Go back to now.")
    book, actor = LabelBook(visit.reader, visit.run), visit.session.actor
    tasks = tasks_of(book, book.draws[-1], visit.whole.evals)[0] if book.draws else []
    undone = [number for number, each in enumerate(tasks, 1) if each.lacking(actor)]
    number = visit.url.number("item", 0)
    if not 1 <= number <= len(tasks):
        after = visit.url.number("after", 0)
        number = next((each for each in undone if each > after), undone[0] if undone else 0)
    # A filter would carry a model's name into every link.
    url = Url("/label", QueryParams(run=visit.url.get("run"), theme=visit.url.get("theme")))
    progress = {"number": number, "total": len(tasks), "done": len(tasks) - len(undone)}
    if not number:
        return render("label.html", url=url, actor=actor, task=None, **progress)
    task = tasks[number - 1]
    exhibit = exhibit_of(visit.reader, book.catalog, task.run)
    # To hide only its own name would tell which of two models it is not.
    models = {*visit.whole.names, task.run.model}
    names = [*models, *map(visit.name, models), *task.run.served_by]
    own = {each.criterion: each for each in task.labels if each.actor == actor}
    return render(
        "label.html",
        url=url,
        actor=actor,
        task=task,
        run=visit.run.id,
        parts=_unnamed([*exhibit.prompt, *exhibit.work], names),
        case=_unnamed(exhibit.case, names),
        contexts=exhibit.contexts,
        own=own,
        notes={name: visit.reader.text(each.note) for name, each in own.items()},
        requirement=requirement,
        **progress,
    )


def _unnamed(parts: Iterable[Part], names: Iterable[str]) -> list[Part]:
    """An agent's system prompt often names its model. A name that is a plain word stays."""
    bare = {name.partition("#")[0] for name in names}
    forms = {form for name in bare for form in (name, name.rpartition("/")[2])}
    telling = [form for form in sorted(forms, key=len, reverse=True) if not form.isalpha()]
    pattern = "|".join(re.escape(form) for form in telling if re.search(r"[^\W\d]", form))
    named = re.compile(rf"(?<!\w)(?:{pattern or '(?!)'})(?!\w)", re.IGNORECASE)
    return [each._replace(text=named.sub("[a model]", each.text)) for each in parts]


def give_label(session: Session, form: QueryParams) -> None:
    """Record the label in a form."""
    names = ("eval_run", "criterion", "value", "note", "wording")
    eval_run, criterion, value, note, mark = (form.get(name, "").strip() for name in names)
    with session.change() as (writer, run):
        labeller = Labeller(writer, run)
        labeller.add(eval_run, criterion, value, note, mark)
        if labeller.reworded:
            raise InputError("This criterion has been edited or removed. Load the page again.")
        labeller.record()
