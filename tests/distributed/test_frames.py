"""`frames.py` finds objects that Dask has turned into text by the names of two of Dask's classes."""

from decimal import Decimal

import pytest

pd = pytest.importorskip("pandas")
dd = pytest.importorskip("dask.dataframe")

from plaintree.distributed.frames import _cells_before_conversion  # noqa: E402

PRICES = pd.DataFrame({"price": [Decimal("1.5"), Decimal("2.5")]})


@pytest.mark.parametrize(
    ("step", "make"),
    [
        ("FromPandas", lambda: dd.from_pandas(PRICES, npartitions=1)),
        ("ArrowStringConversion", lambda: dd.from_map(lambda _: PRICES, [0], meta=PRICES)),
    ],
)
def test_the_objects_are_found_behind_each_step_that_converts_them(step, make):
    X = make()
    assert isinstance(X.dtypes["price"], pd.StringDtype)
    assert step in {type(each).__name__ for each in X.expr.walk()}
    assert list(_cells_before_conversion(X)) == [("price", Decimal("1.5"))]
