"""A fitted model on new rows, with its labels and learnt constants as they were fitted."""

from modelspec.analysis.rebind.binding import Rebound, absent_columns, as_fitted, rebind
from modelspec.analysis.rebind.causal_order import causes_within, with_joint_lines_split, with_simulated_causes
from modelspec.analysis.rebind.needs import generating_expressions, upstream_columns
from modelspec.analysis.rebind.new_table import NewTable
from modelspec.analysis.rebind.scalars import with_rows
from modelspec.analysis.rebind.typical_groups import Groups, replaced_effects, with_groups

__all__ = [
    "Groups",
    "NewTable",
    "Rebound",
    "absent_columns",
    "as_fitted",
    "causes_within",
    "generating_expressions",
    "rebind",
    "replaced_effects",
    "upstream_columns",
    "with_groups",
    "with_joint_lines_split",
    "with_rows",
    "with_simulated_causes",
]
