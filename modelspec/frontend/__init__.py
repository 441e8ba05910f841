"""A spec's tree and the data to the IR."""

from modelspec.frontend.driver import analyse
from modelspec.frontend.fittable import fittable_prior, require_fittable
from modelspec.frontend.names.headers import add_spare_columns
from modelspec.frontend.questions.query import Query, analyse_query

__all__ = ["Query", "add_spare_columns", "analyse", "analyse_query", "fittable_prior", "require_fittable"]
