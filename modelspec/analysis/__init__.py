"""A spec's tree and the data to the IR."""

from modelspec.analysis.columns import add_spare_columns
from modelspec.analysis.driver import analyse
from modelspec.analysis.fittable import fittable_prior, require_fittable
from modelspec.analysis.query import Query, analyse_query

__all__ = ["Query", "add_spare_columns", "analyse", "analyse_query", "fittable_prior", "require_fittable"]
