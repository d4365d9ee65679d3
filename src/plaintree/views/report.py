"""One self-contained page about a model. Its template, style and scripts are in `page/`."""

import base64
import html
from functools import cache
from typing import Any

import jinja2
import msgspec

from plaintree.errors import PlaintreeError
from plaintree.explain.importance import importances
from plaintree.explain.scores import scores
from plaintree.model.fitted import Model
from plaintree.table.predictions import predict
from plaintree.table.target import as_target
from plaintree.text import counted, printable
from plaintree.views.summary import agreement, model_summary

#: A notebook saves each display in its file, so a larger tree is shown there as a picture.
NOTEBOOK_NODES = 10_000


def to_html(model: Model, X: Any = None, y: Any = None) -> str:
    """The report. Given data, it also shows predicted against actual values, counted on a grid."""
    tree, summary, scored = model.tree, model_summary(model), None
    if X is not None or y is not None:
        if X is None or y is None:
            raise PlaintreeError("The report compares predictions with targets. Give both X and y, or neither.")
        predicted = predict(model, X).values
        actual = as_target(y, len(predicted))
        if not len(actual):
            raise PlaintreeError("X has no rows. Give some, or leave X and y out.")
        summary["agreement"] = agreement(actual, predicted)
        scored = {"rows": len(actual), **scores(actual, predicted)}
    shares = zip(tree.columns, importances(tree).tolist(), strict=True)
    return _template().render(
        model=model,
        tree=tree,
        statistic=summary["statistic"],
        scored=scored,
        importances=sorted(((c.name, share) for c, share in shares if share > 0), key=lambda pair: -pair[1]),
        coverages=list(summary["multipliers"]),
        # With no "<" in it, the JSON cannot end its script element.
        summary=msgspec.json.encode(summary).decode().replace("<", "\\u003c"),
    )


def notebook_html(model: Model) -> str:
    """The report in a sandboxed frame, so that it and the notebook's page cannot touch each other."""
    if len(model.tree) > NOTEBOOK_NODES:
        from plaintree.views.plot import picture

        return (
            f'<img alt="The top of the tree" style="max-width:100%" src="data:image/svg+xml;base64,'
            f'{base64.b64encode(picture(model, "svg")).decode()}">'
            "<p>This tree is large. Write <code>to_html()</code> to a file for the whole report.</p>"
        )
    return (
        '<iframe title="Regression tree report" sandbox="allow-scripts allow-forms" '
        f'style="width:100%;height:820px;border:0" srcdoc="{html.escape(to_html(model))}"></iframe>'
    )


@cache
def _template() -> jinja2.Template:
    loader = jinja2.PackageLoader("plaintree.views", "page")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters.update(printable=printable, counted=counted)
    environment.globals["source"] = lambda name: loader.get_source(environment, name)[0]
    return environment.get_template("report.html")
