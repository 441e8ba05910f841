"""A fitted model on new rows, with its labels and learnt constants as they were fitted."""

from modelspec.predict.other_rows.binding import Rebound, absent_columns, as_fitted, rebind, rebind_in_place
from modelspec.predict.other_rows.needs import upstream_columns
from modelspec.predict.other_rows.new_table import NewTable
from modelspec.predict.other_rows.typical_groups import Groups, groups_remarks, replaced_effects, with_groups

__all__ = [
    "Groups",
    "NewTable",
    "Rebound",
    "absent_columns",
    "as_fitted",
    "groups_remarks",
    "rebind",
    "rebind_in_place",
    "replaced_effects",
    "upstream_columns",
    "with_groups",
]
