"""Finding evals by their words and by how the models did."""

from collections.abc import Callable, Collection, Sequence

from openeval.core.scoring.aggregate import Cell, EvalScores


def _spread(cells: list[Cell]) -> float:
    """Return how far apart the best and the worst model are sure to be."""
    scored = _scored(cells)
    return max(c.lower for c in scored) - min(c.upper for c in scored) if scored else 0


def _ease(cells: list[Cell]) -> float:
    scored = _scored(cells)
    return sum(cell.upper for cell in scored) / len(scored) if scored else 1


def _has_lost(cell: Cell) -> bool:
    if cell.standing == "left_out":
        return any(each.points[1] < 0 for each in cell.components)
    return cell.upper < 1


def _scored(cells: list[Cell]) -> list[Cell]:
    return [cell for cell in cells if cell.standing != "left_out"]


SHOWN: dict[str, Callable[[list[Cell]], bool]] = {
    "lost": lambda cells: any(map(_has_lost, cells)),
    "unresolved": lambda cells: any(cell.is_unresolved for cell in cells),
    "split": lambda cells: _spread(cells) > 1e-9,
}
ORDERS: dict[str, Callable[[list[Cell]], float]] = {
    "hardest": _ease,
    "spread": lambda cells: -_spread(cells),
}


def search_evals(
    evals: Sequence[EvalScores],
    models: Collection[str],
    text: str,
    show: str,
    order: str,
    kept: str | None = None,
) -> list[EvalScores]:
    """Find the evals whose id, group or criteria hold every word of `text`.

    `show` and `order` name one of `SHOWN` and `ORDERS`, and look only at these models. The
    eval `kept` passes `show` whatever its scores.
    """
    wanted = set(models)

    def cells(each: EvalScores) -> list[Cell]:
        return [cell for model, cell in each.cells.items() if model in wanted]

    found = [each for each in evals if not wanted.isdisjoint(each.cells)]
    if words := text.casefold().split():
        found = [each for each in found if all(map(_searched(each).__contains__, words))]
    if show in SHOWN:
        found = [each for each in found if each.eval == kept or SHOWN[show](cells(each))]
    if order in ORDERS:
        found.sort(key=lambda each: ORDERS[order](cells(each)))
    return found


def _searched(each: EvalScores) -> str:
    labels = [f"{criterion.id} {criterion.name}" for criterion in each.criteria]
    return " ".join([each.eval, each.group, *labels]).casefold()
