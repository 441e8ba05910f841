"""The one way to put a fitted model, and its draws, on the rows of a table."""

from collections.abc import Collection, Sequence

from modelspec import ir
from modelspec.inference.posterior import Posterior
from modelspec.predict.other_rows import Groups, NewTable, Rebound, as_fitted, rebind, rebind_in_place, with_groups
from modelspec.predict.predictive import Predictive, SomeDraws
from modelspec.simulate.causal_order import causes_within, with_joint_lines_split
from modelspec.tables import Table


def draws_on_rows(
    posterior: Posterior | SomeDraws,
    names: Sequence[str],
    table: Table | None = None,
    *,
    groups: Groups = "fitted",
    kept: Collection[str] = (),
    new_groups: bool = False,
    scored: bool = False,
    seed: int | None = None,
) -> Predictive:
    """The draws of some variables on the rows of `table`, to be had whole or a block of rows at a time.

    Labels and learnt constants are those of the fit. An outcome that is named is a new observation. One that another
    line reads is held at the table's values, or is simulated if the table lacks it.

    Args:
        posterior: The model and the draws of its parameters.
        names: Parameters, definitions or outcome columns. The table needs only the columns that these read.
        table: The rows; by default the fitted ones.
        groups: Whether effects with a hierarchy are each row's own (`"fitted"`), at their centre (`"typical"`), or
            drawn from it for each row (`"new"`). The last two need no column of labels.
        kept: Columns of labels whose effects stay as fitted, whatever `groups` is.
        new_groups: Whether a label that was not fitted is drawn, or else an error.
        scored: Whether the table holds the values of the outcomes in `names`, so that their density can be found.
        seed: By default the fit's, mixed with the table's values.

    Example:
        draws_on_rows(posterior, ["mu"], table, groups="typical").get(["mu"])["mu"]  # (draws, rows)
    """
    rebound = model_on_rows(
        posterior.model, names, table, groups=groups, kept=kept, new_groups=new_groups, scored=scored
    )
    return Predictive(posterior, rebound, seed)


def model_on_rows(
    model: ir.Model,
    names: Sequence[str],
    table: Table | None = None,
    *,
    groups: Groups = "fitted",
    kept: Collection[str] = (),
    new_groups: bool = False,
    scored: bool = False,
    in_place: bool = False,
) -> Rebound:
    """The model that `draws_on_rows` runs, for what needs no draws.

    On the fitted rows, only the outcomes that `names` mention are new observations. With `in_place`, `table` is the
    fitted rows with some values changed, and each row keeps the unknowns of its own.
    """
    if table is None:
        return _on_fitted_rows(with_groups(model, groups, None, kept), names)
    model = with_groups(model, groups, NewTable(model, table), kept)
    if not scored:
        model = with_causes_apart(model, table)
    if in_place:
        return rebind_in_place(NewTable(model, table), names)
    return rebind(NewTable(model, table), names, new_groups=new_groups, scored=scored)


def with_causes_apart(model: ir.Model, table: Table | None, drawn: Collection[str] = ()) -> ir.Model:
    """The model with a line for each column that its own joint line reads.

    Such a column is held where `table` gives it. With no table, it is held unless it is `drawn`.
    """
    causes = [column for outcome in model.outcomes for column in causes_within(model, outcome)]
    if table is None:
        return with_joint_lines_split(model, set(causes) - set(drawn))
    new = NewTable(model, table)
    held = list(filter(new.has, causes))
    return with_joint_lines_split(model, held, list(filter(new.has_gaps, held)))


def _on_fitted_rows(model: ir.Model, names: Sequence[str]) -> Rebound:
    formulas = [definition.value for definition in model.definitions if definition.name in names]
    named = {*names, *(node.name for node in ir.nodes(*formulas) if isinstance(node, ir.Ref))}
    model = with_causes_apart(model, None, drawn=named)
    held = [column for outcome in model.outcomes if named.isdisjoint(outcome.columns) for column in outcome.columns]
    return as_fitted(model, names, held)
