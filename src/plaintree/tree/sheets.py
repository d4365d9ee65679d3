"""A tree's part of the workbook: a rule a leaf, and each row's node and rule."""

from plaintree.export.excel.cells import (
    LONGEST_TEXT,
    Exact,
    amount_format,
)
from plaintree.export.excel.formulas import RowFormulas
from plaintree.export.excel.sheets import Field, Result, Sheets
from plaintree.model.fitted import target_text
from plaintree.table.predictions import Predictions
from plaintree.text import MOST_PRINTED
from plaintree.tree.model import tree_of
from plaintree.tree.rules import Rule, rules_of


class TreeSheets(Sheets):
    titles = ("node", "rule")

    def prediction_format(self) -> str:
        tree = tree_of(self.model)
        values = tree.value[tree.leaves]
        # The smallest values would give all the others too many decimals.
        return amount_format(self.model.amounts, values[abs(values) >= abs(values).max() / 100].tolist())

    def fields(self) -> list[Field]:
        rules, all_rows = rules_of(self.model), self.model.predictor.training_rows
        values = [rule.formula.typical if rule.formula else rule.value for rule in rules]
        fields = [
            Field("node", [rule.node for rule in rules], "0"),
            Field("rule", list(map(_rule_text, rules))),
            Field(target_text(self.model), values, self.prediction_format()),
        ]
        if any(rule.formula for rule in rules):
            fields.append(Field("and then", [rule.formula and "\n".join(rule.formula.lines()) for rule in rules]))
        fields += [
            Field("rows", [rule.n_rows for rule in rules], "#,##0"),
            Field("share", [rule.n_rows / all_rows for rule in rules], "0.0%"),
        ]
        return fields + self.exposure_fields([(rule.plain, rule.weight) for rule in rules])

    def results(self, formulas: RowFormulas, predictions: Predictions | None) -> list[Result]:
        tree = tree_of(self.model)
        texts = {rule.node: _rule_text(rule) for rule in rules_of(self.model)}
        nodes = tree.number.tolist()
        rules = [texts.get(node) for node in nodes]
        leaves = predictions.leaves.tolist() if predictions else []
        if tree.used:
            node, rule = formulas.of_leaf("node", nodes), formulas.of_leaf("rule", rules)
        else:
            node, rule = "0", "Rules!$B$2"
        width = min(max(map(len, texts.values())) + 4, 100)
        return [
            Result("node", node, '""', [Exact(nodes[leaf]) for leaf in leaves], 8, "0"),
            Result("rule", rule, formulas.fault_text, [rules[leaf] for leaf in leaves], max(width, 30)),
        ]


def _rule_text(rule: Rule) -> str:
    text = rule.premise(MOST_PRINTED)
    return text if len(text) <= LONGEST_TEXT else f"{text[: LONGEST_TEXT - 4]} ..."
