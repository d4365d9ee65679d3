import numpy as np
import pytest

from plaintree.model.links import LINKS

pytestmark = pytest.mark.parametrize("link", LINKS.values(), ids=LINKS)


@pytest.mark.parametrize("mean", [0.01, 0.3, 0.97])
def test_the_inverse_undoes_the_transform_and_has_the_stated_slope(link, mean):
    linked, step = link.transform(mean), 1e-6
    below, at, above = link.inverse(linked + np.array([-step, 0, step]))
    assert [at, link.mean(linked)] == pytest.approx([mean, mean])
    assert link.slope_at(mean) == pytest.approx((above - below) / (2 * step))


def test_combining_effects_is_adding_them_on_the_link_s_scale(link):
    total = link.combined(link.combined(0.4, link.neutral), link.repeated(1.2, 2.5))
    assert link.result(total) == pytest.approx(link.mean(link.additive(0.4) + 2.5 * link.additive(1.2)))
