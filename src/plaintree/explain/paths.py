from plaintree.explain.explanation import explain_row  # noqa: F401
from plaintree.explain.story import Story as Explanation  # noqa: F401
