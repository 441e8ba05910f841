"""A spec's tree and the data to the IR. `driver` shows every pass, and `state` what they work with."""

from modelspec.frontend.data.spare_columns import add_spare_columns
from modelspec.frontend.driver import analyse
from modelspec.frontend.fittable import fittable_prior, require_fittable
from modelspec.frontend.questions.query import Query, analyse_query

__all__ = ["Query", "add_spare_columns", "analyse", "analyse_query", "fittable_prior", "require_fittable"]
