"""The registry of the kinds of model, and the rules of the layout that rest on it."""

import ast
import inspect
import pickle
from collections import Counter
from pathlib import Path

import pytest
from random_trees import probes, random_model, random_scorecard

import plaintree
from plaintree.explain.drift import Segmentation
from plaintree.explain.explanation import Explanation
from plaintree.export.build import Statement
from plaintree.export.excel.sheets import Sheets
from plaintree.fit.source import Fitter
from plaintree.model.file.records import PredictorRecord
from plaintree.model.kinds import MODEL_KINDS, foreign_parameters, implementation
from plaintree.table.predictions import predict
from plaintree.views.view import View

JOBS = [Fitter, PredictorRecord, Explanation, Segmentation, View, Statement, Sheets]


@pytest.mark.parametrize("kind", MODEL_KINDS)
def test_each_kind_does_every_job_in_its_own_package(kind):
    assert MODEL_KINDS[kind].classes.keys() == {job.__name__ for job in JOBS}
    for job in JOBS:
        found = implementation(job, kind)
        assert issubclass(found, job) and not inspect.isabstract(found)
        assert found.__module__.startswith(f"plaintree.{kind}.")


@pytest.mark.parametrize("estimator", [plaintree.TreeRegressor(), plaintree.ScorecardRegressor()])
def test_an_estimator_takes_its_kind_s_parameters_and_no_other_s(estimator):
    kind, taken = MODEL_KINDS[estimator._kind], estimator.get_params()
    assert taken["max_depth"] == kind.default_depth
    assert set(kind.parameters) <= taken.keys()
    assert taken.keys().isdisjoint(foreign_parameters(estimator._kind))


@pytest.mark.parametrize("model", [random_model(0, 8), random_scorecard(0, 8)])
def test_a_predictor_travels_without_its_layout_for_the_kernels(model):
    predictions = predict(model, probes(model))
    copy = pickle.loads(pickle.dumps(model.predictor))
    assert not {"router", "packed"} & vars(copy).keys()
    assert copy.predict(predictions.table).values.tolist() == predictions.values.tolist()


def test_no_two_classes_share_a_name():
    trees = (ast.parse(path.read_bytes()) for path in Path(plaintree.__file__).parent.rglob("*.py"))
    names = Counter(node.name for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []
