"""Text to tree, in every spelling; tree to text and LaTeX."""

from modelspec.syntax.files import decode, read_spec
from modelspec.syntax.latex.printer import to_latex
from modelspec.syntax.parser import canonical_name, parse, parse_expression
from modelspec.syntax.text import to_text

__all__ = ["canonical_name", "decode", "parse", "parse_expression", "read_spec", "to_latex", "to_text"]
