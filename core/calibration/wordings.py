"""Knows a case's own criteria by their texts, since a renumbering gives their ids to others."""

from collections import Counter
from collections.abc import Sequence

from openeval.core.benchmark.case_criteria import CaseCriterion, case_criteria
from openeval.core.benchmark.evals import Catalog
from openeval.core.codec import address_of, encode_text

_MARK_CHARS = 12


def written_criteria(catalog: Catalog, eval_id: str) -> Sequence[CaseCriterion]:
    """Return the criteria that an eval's case brings. No row is read where there are none."""
    if not catalog.definition.own_criteria(eval_id):
        return ()
    of = catalog.eval(eval_id)
    return case_criteria(of.row, of.criteria_column) if of.row and of.criteria_column else ()


def wordings(catalog: Catalog, eval_id: str) -> dict[str, str]:
    """Return, by id, what a label or an override of each is about: its text, after those above."""
    found, seen = {}, Counter[str]()
    for each in sorted(written_criteria(catalog, eval_id), key=lambda c: (c.rank, c.id)):
        text = "\n".join([*each.context, each.text])
        seen[text] += 1
        found[each.id] = text if seen[text] == 1 else f"{text}\n({seen[text]})"
    return found


def marks(catalog: Catalog, eval_id: str) -> dict[str, str]:
    """Return, by id, a short name for each wording, which a spreadsheet leaves as it is."""
    digests = ((c, address_of(encode_text(w))) for c, w in wordings(catalog, eval_id).items())
    return {name: f"w_{digest[:_MARK_CHARS]}" for name, digest in digests}
