"""`ms.Model`."""

import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from modelspec import ir as representation
from modelspec import syntax
from modelspec.api import options
from modelspec.api.formulas import spec_text, text_of
from modelspec.display import terminal
from modelspec.frontend import analyse, fittable_prior, require_fittable
from modelspec.frontend.data.unobserved_series import with_empty_outcomes
from modelspec.frontend.names.headers import find_header
from modelspec.messages import SpecError
from modelspec.syntax import tree
from modelspec.tables import Table, as_table

if TYPE_CHECKING:
    import pymc as pm

type SpecLike = str | os.PathLike[str] | Model

# Mistakes that may go away once the data say which names are columns.
_UNTIL_DATA = {
    "unknown-name", "open-argument", "cycle", "unknown-size", "not-data", "not-a-size", "bad-index", "partly-observed",
    "prior-twice", "prior-needs-index", "shape-mismatch", "wrong-shape",
}  # fmt: skip


class Model:
    """A spec, read with its data and ready to simulate, export or fit.

    Without data, names that may be columns are left open until they are needed.

    Args:
        spec: The model's text or a regression formula, the path of a `.model` file, or a `Model`.
        data: A pandas, Polars or Arrow table, a mapping of columns, or the path of a file.
        weights: A column of frequencies: a row stands for that many identical rows.
        dropna: Leave out the rows with a missing predictor, which are otherwise an error.
        sheet: The name or number of a workbook's sheet.
        family: For a formula, as in `formula`.
        link: Likewise.
        priors: Likewise.

    Example:
        >>> model = ms.Model("y ~ Normal(m, 1); m ~ Normal(0, 10)", {"y": [1.2, 0.7]})
        >>> ms.fit(model).method
        'exact'
    """

    def __init__(
        self,
        spec: SpecLike,
        data: object = None,
        *,
        weights: str | None = None,
        dropna: bool = False,
        sheet: str | int | None = None,
        family: str | None = None,
        link: str | None = None,
        priors: Mapping[str, str] | None = None,
    ) -> None:
        self.spec: tree.Spec
        self.table: Table
        if isinstance(spec, Model) and (family, link, priors) == (None, None, None):
            self.spec, self.table = spec.spec, table_for(spec, data, sheet)
        else:
            text = spec.text if isinstance(spec, Model) else text_of(spec)
            self.table = table_for(spec, data, sheet)
            self.spec = syntax.parse(spec_text(text, self.table, family, link, priors, weights))
        self.weights, self.dropna = weights, dropna
        if isinstance(spec, Model):
            self.dropna = dropna or spec.dropna
            if weights is None and spec.weights and find_header(self.table, spec.weights):
                self.weights = spec.weights
        try:
            self.ir  # noqa: B018
        except SpecError as error:
            certain = [problem for problem in error.problems if problem.code not in _UNTIL_DATA]
            if self.table.names or not any(one.code in ("unknown-name", "open-argument") for one in error.problems):
                raise
            if certain:
                raise SpecError(certain, error.source) from None

    @classmethod
    def analysed(cls, model: representation.Model, table: Table) -> "Model":
        """Round a model that has been analysed with `table` already."""
        made = cls.__new__(cls)
        made.spec, made.table = model.spec, table
        if table.names:  # without data, the fitted model is the prior, and has no outcome left to simulate
            made.ir = model
        made.weights, made.dropna = model.inputs.weights, model.inputs.dropna
        return made

    @cached_property
    def ir(self) -> representation.Model:
        return analyse(self.spec, self.table, weights=self.weights, dropna=self.dropna)

    @cached_property
    def ir_in_full(self) -> representation.Model:
        """With no Gaussian process interpolated, since only a fit can verify that."""
        if not self.ir.functions:
            return self.ir
        return analyse(self.spec, self.table, weights=self.weights, dropna=self.dropna, in_full=True)

    def _with_outcomes(self) -> "Model":
        """The model to simulate. It is this one, unless a lagged outcome is not in the data."""
        table = with_empty_outcomes(self.ir, self.table)
        return self if table is None else Model(self, table)

    def _exported(self) -> representation.Model:
        from modelspec.inference.methods import NUTS
        from modelspec.inference.summed import for_pymc
        from modelspec.rewrites import with_processes_non_centred

        return for_pymc(with_processes_non_centred(self.ir_in_full), NUTS.fit)

    @property
    def text(self) -> str:
        """The spec as it was written."""
        return self.spec.source

    def _repr_html_(self) -> str:
        from modelspec.display.pages import model_view

        return model_view(self.spec, vars(self).get("ir"))

    def _repr_latex_(self) -> str:
        return f"$$\n{self.latex()}\n$$"

    def __repr__(self) -> str:
        return terminal.model_text(self.spec, vars(self).get("ir"))

    def fittable(self) -> representation.Model:
        if not (self.table.names or self.spec.data or self.weights):
            return fittable_prior(self.spec)
        require_fittable(self.ir, self.table.names)
        return self.ir

    def to_pymc(self) -> "pm.Model":
        """The PyMC model as written, with the user's names and named dimensions. Discrete unknowns are summed out.

        Example:
            >>> model = ms.Model("y ~ Normal(m, 1); m ~ Normal(0, 10)", {"y": [1.2, 0.7]})
            >>> model.to_pymc().free_RVs
            [m]
        """
        from modelspec.engine.graphs import graph_work
        from modelspec.pymc_backend import lower

        exported = self._exported()
        with graph_work():
            return lower(exported, deterministics=True).pymc

    def code(self, data_file: str | Path | None = None) -> str:
        """A PyMC script for the same model.

        Args:
            data_file: An `.npz` file to save the data in. By default the script holds them.

        Example:
            >>> model = ms.Model("y ~ Normal(m, 1); m ~ Normal(0, 10)", {"y": [1.2, 0.7]})
            >>> "pm.Normal" in model.code()
            True
        """
        from modelspec.engine.graphs import graph_work
        from modelspec.pymc_backend import to_source

        exported = self._exported()
        with graph_work():
            return to_source(exported, data_file)

    def latex(self) -> str:
        """The model as mathematics, which `Model` can read back.

        Example:
            >>> model = ms.Model("y ~ Normal(m, 1); m ~ Normal(0, 10)", {"y": [1.2, 0.7]})
            >>> r"\\sim" in model.latex()
            True
        """
        return syntax.to_latex(self.spec)

    def simulate(
        self, data: object = None, *, fix: Mapping[str, object] | None = None, draws: int = 1, seed: int | None = None
    ) -> Any:
        """Data drawn from the prior, in a form that `fit` takes.

        Args:
            data: The predictors. By default, the model's own.
            fix: Values for parameters: a number, an array, or a mapping by label. The rest come from their priors.
            draws: How many data sets. Several come as a sequence.
            seed: The same seed gives the same result. By default it is random.

        Example:
            >>> model = ms.Model("y ~ Normal(b * x, 1); b ~ Normal(0, 10)")
            >>> sorted(model.simulate({"x": [1, 2, 3]}, fix={"b": 2}, seed=1))
            ['x', 'y']
        """
        from modelspec.simulate import simulate

        model = (self if data is None else Model(self, data))._with_outcomes()
        return simulate(model.ir_in_full, model.table, fix, options.whole("draws", draws), options.seed_or_random(seed))


def parsed(spec: SpecLike) -> tree.Spec:
    if isinstance(spec, Model):
        return spec.spec
    return syntax.parse(text_of(spec))


def table_for(spec: SpecLike, data: object, sheet: str | int | None) -> Table:
    """A `Model` brings its own data, unless others are given."""
    if isinstance(spec, Model) and data is None and sheet is None:
        return spec.table
    return as_table(data, sheet=sheet)
