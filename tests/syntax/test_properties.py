"""Printing then parsing gives the same tree, and any text gives a tree or a SpecError."""

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from modelspec.messages import SpecError
from modelspec.syntax import parse, parse_expression, to_latex, to_text, tree

seeded = settings(max_examples=150, deadline=None, database=None, suppress_health_check=list(HealthCheck))

WORDS = "a b x i e c t T N mu beta Phi beta_1 b_age x_i s_mu a_bar log.pop log_n_2 _z expect log and Inf 身高"
FUNCTIONS = "Normal log-Normal exp log sqrt abs t c fn beta inv_logit normal_lpdf 平均"
names = (
    st.sampled_from(WORDS.split())
    | st.sampled_from(["μ", "Body mass (g)", r"\frac{$}%&"])
    | st.text(min_size=1, max_size=4)
)
functions = st.sampled_from(FUNCTIONS.split())
name_nodes = st.builds(tree.Name, names)
numbers = st.builds(tree.Number, st.integers(0, 99).map(float) | st.floats(0, allow_infinity=False).map(abs))
bars = st.builds(tree.Bar, st.sampled_from(["x", "alpha", "weight", "x_1"]))
leaves = st.one_of(
    name_nodes, name_nodes, numbers, bars, st.builds(tree.Text, st.text(max_size=4)), st.just(tree.Hole())
)
LEVELS = st.sampled_from(
    [["|"], ["&"], ["<", "<=", ">", ">=", "==", "!="], ["+", "-"], ["*", "*", "/", "@", ".*"], ["*"]]
)


def tuples(items, least=0, most=3):
    return st.lists(items, min_size=least, max_size=most).map(tuple)


def chain(first, links):
    return tree.Operation((first, *(operand for _, operand in links)), tuple(operator for operator, _ in links))


@st.composite
def nested(draw, depth):
    inner = nested(depth - 1)
    match draw(st.integers(0, 7)) if depth else 0:
        case 0 | 1:
            return draw(leaves)
        case 2:
            return chain(draw(inner), draw(tuples(st.tuples(st.sampled_from(draw(LEVELS)), inner), 1)))
        case 3:
            return chain(draw(inner), [(draw(st.sampled_from("^/*")), draw(inner))])
        case 4:
            return tree.Unary(draw(st.sampled_from("-!")), draw(inner))
        case 5:
            keywords = draw(tuples(st.builds(tree.Keyword, names, inner), most=1))
            return tree.Call(tree.Name(draw(functions)), draw(tuples(inner, most=2)), keywords)
        case 6:
            return tree.Call(tree.Name("normal_lpdf"), draw(tuples(inner, 2, 2)), bar=True)
    slices = st.builds(tree.Slice, st.none() | inner, st.none() | inner)
    return tree.Index(draw(inner), draw(tuples(inner | slices, 1, 2)))


expressions = nested(3)
links = st.none() | st.sampled_from([tree.Name("log"), tree.Name("logit")])
targets = st.builds(tree.Target, tuples(name_nodes, 1, 2), tuples(name_nodes | numbers, most=2), links)
truncations = st.none() | st.builds(tree.Truncation, st.none() | expressions, st.none() | numbers)
statements = st.one_of(
    st.builds(tree.Tilde, targets, expressions, tuples(expressions, most=1), truncations),
    st.builds(tree.Assign, targets, expressions, st.sampled_from(["=", "<-", "<<-"])),
    st.builds(tree.Expect, expressions),
)
specs = st.builds(tree.Spec, tuples(statements, 1))

PIECES = r"""y a x i T U c 1 0.5 1e999 L expect alist( ulam( list( data= constraints= Normal( custom(
normal_lpdf( ( ) [ ] { }
~ = <- <<- + - * / ^ | & ! , ; : > < ? ' " ` # $ $$ % _ . .. \ \\ \sim \frac \sqrt \bar \hat \log \left \right
\mu \text{ \mathrm{
\mathtt{ \begin{aligned} \text{data:} \overset \top μ ² ᵢ x̄ √ × “ ” for model vector gq if np.exp( pm.Normal("""
texts = st.lists(st.sampled_from([*PIECES.split(), " ", "\n", "y ~ "]) | st.characters(), max_size=14).map("".join)


@seeded
@given(specs)
def test_text_parses_back(spec):
    assert parse(to_text(spec)) == spec


@seeded
@given(specs)
def test_latex_parses_back(spec):
    assert parse(to_latex(spec)) == spec


@settings(seeded, max_examples=600)
@given(texts, st.sampled_from([parse, parse_expression]))
def test_any_text_gives_a_tree_or_an_error_with_a_fix(text, read):
    try:
        result = read(text)
    except SpecError as error:
        assert str(error)
        assert all(problem.fix for problem in error.problems)
        assert all(0 <= p.span.start < p.span.end <= len(text) for p in error.problems if p.span)
    else:
        assert read(to_text(result)) == result
