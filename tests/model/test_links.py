import pytest

from plaintree.model.links import LINKS

pytestmark = pytest.mark.parametrize("link", LINKS.values(), ids=LINKS)


@pytest.mark.parametrize("linked", [-4.5, 0.3, 3.5])
def test_the_mean_has_the_stated_slope(link, linked):
    step = 1e-6
    below, at, above = map(link.mean, (linked - step, linked, linked + step))
    assert link.slope_at(at) == pytest.approx((above - below) / (2 * step))


def test_combining_effects_is_adding_them_on_the_link_s_scale(link):
    total = link.combined(link.combined(0.4, link.neutral), link.repeated(1.2, 2.5))
    assert link.result(total) == pytest.approx(link.mean(link.additive(0.4) + 2.5 * link.additive(1.2)))
