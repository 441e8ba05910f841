import pytest

from modelspec.stats.roots import boundary


@pytest.mark.parametrize("sign", [1, -1])
def test_the_boundary_is_on_the_side_where_the_condition_holds(sign):
    assert 2.999 <= sign * boundary(lambda x: sign * x < 3, 0, sign * 10, 0.001) < 3


def test_a_condition_that_never_changes_gives_an_end():
    assert boundary(lambda x: False, 1, 10, 0.001) == 1
    assert 9.999 <= boundary(lambda x: True, 1, 10, 0.001) < 10
