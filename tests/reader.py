"""Reads printed rules and scorecards as a person would: from their text alone, with no code of the product's."""

import math
import re
from datetime import datetime

LEVEL = r'"(?:\\.|[^"\\])*"|[^,{}"]+'
AMOUNT = r"[-+×]?\$?[\d,.]+(?:e[-+]\d+)?(?:%| points)?"
SLOPE = rf"({AMOUNT}) for each (.+?) (?:above|after) (.+?), counted from (.+?) to (.+?)(?:, none if missing)?"
SECONDS = {"day": 86_400, "hour": 3600, "minute": 60, "second": 1}


def amount(text):
    return float(re.sub(r"[,$%×]| points", "", text))


def parts(text, separator):
    """`text`, cut at each `separator` that is not within quotes."""
    return re.split(rf'{separator}(?=(?:"(?:\\.|[^"\\])*"|[^"])*$)', text)


class Reader:
    """`known` has each categorical column's levels in order, as its owner knows them. The rest are "other"."""

    def __init__(self, row, known):
        self.row, self.known = {f"column {name}" if name.isdigit() else name: x for name, x in row.items()}, known
        for name, x in row.items():
            if isinstance(x, datetime) or x is None:
                self.row |= {f"weekday of {name}": x and f"{x:%a}", f"month of {name}": x and f"{x:%b}"}
                self.row[f"hour of {name}"] = x and x.hour

    def meets(self, premise):
        return premise == "always" or all(map(self._holds, parts(premise, " AND ")))

    def leaf(self, rules):
        """The place and the value of the one printed rule that the row meets."""
        blocks = re.split(r"\n(?! )", rules)
        (found,) = [place for place, block in enumerate(blocks) if self.meets(self._premise(block))]
        return found, self.outcome(blocks[found])

    def outcome(self, rule):
        first, *terms = rule.split("\n")
        assert self.meets(self._premise(rule))
        total = amount(re.search(rf"(?:THEN|^always) ({AMOUNT}) \([^(]*$", first)[1])
        for term in terms[:-1]:
            name, effect = re.split(" {2,}", term.strip())
            total += math.prod(self._slope(name, effect))
        return self._kept(total, terms[-1]) if terms else total

    def scorecard(self, text):
        opening, *blocks, notes = text.split("\n\n") if "\n\n" in text else text.split("\n", 1)
        total = amount(re.search(rf"start at (?:odds of )?({AMOUNT})", opening)[1].rstrip(","))
        self.multiplies = "multiply" in opening
        for block in blocks:
            title, entries = self._entries(block)
            effect = self._own_table(title, entries) if title in self.row else self._pair(entries)
            if effect is not None:
                total = total * effect if self.multiplies else total + effect
        closing = notes.split("\n")[0].rstrip(".")
        total = 100 * total / (1 + total) if "odds" in opening else total
        return total if closing.endswith("(1 + odds)") else self._kept(total, closing)

    @staticmethod
    def _entries(block):
        """A table's title, and each entry's label and number."""
        margin, entries = len(block) - len(block.lstrip()), []
        for row in block.split("\n"):
            label, *figures = re.split(" {2,}", row[margin:].strip())
            if figures:
                entries.append([label, figures[0]])
            else:
                entries[-1][0] += f" {label}"
        (title, _), *entries = [
            (re.sub(r" \((typical|the average|.* between the values|matters only in a pair)\)$", "", a), b)
            for a, b in entries
        ]
        return title, entries

    def _repeated(self, number, count):
        return number**count if self.multiplies else number * count

    def _pair(self, entries):
        for label, number in entries:
            premise, name, slope = re.fullmatch(r"(.*?)(?:: ([\w ]+) (for each .*))?", label).groups()
            if self.meets(premise):
                return self._repeated(*self._slope(name, f"{number} {slope}")) if slope else amount(number)
        return None

    def _own_table(self, name, entries):
        x, found, knots = self.row[name], None, []
        for label, number in entries:
            band, slope = re.fullmatch(r"(.*?)(?:(?:^|: )(for each .*))?", label).groups()
            words = parts(band, " or (?=missing|unseen|other)")
            if slope:
                if not band or (x is not None and self._in_band(name, band)):
                    found = self._repeated(*self._slope(name, f"{number} {slope}"))
            elif x is None:
                found = amount(number) if "missing" in words else found
            elif name in self.known and x not in self.known[name]:
                found = amount(number) if {"unseen", "other"} & {*words} else found
            elif words[0] in ("missing", "unseen", "other"):
                continue
            elif name in self.known:
                levels = re.findall(rf"(?:^|, )({LEVEL})", words[0])
                found = amount(number) if any(self._names(level, x) for level in levels) else found
            else:
                knots.append((words[0], amount(number)))
        return self._on_curve(name, knots) if found is None and x is not None else found

    def _in_band(self, name, label):
        low, high = re.fullmatch(r"any value|(?:(.+?)(?: or more| to ))?(?:under (.+))?", label).groups()
        x = self.row[name]
        return (not low or self._value(name, low) <= x) and (not high or x < self._value(name, high))

    def _on_curve(self, name, entries):
        """A value in a band takes its number, and any other is read between the nearest values on each side."""
        x, below, above = self.row[name], None, None
        for label, number in entries:
            if re.search("^under | to under |^any value$", label):
                if self._in_band(name, label):
                    return number
            elif not label.startswith("just") and x == self._value(name, re.sub(" or (less|more)$", "", label)):
                return number
            ends = [
                self._value(name, end)
                for end in re.split("^(?:just )?under | to under | or less$| or more$", label)
                if end
            ]
            if ends[-1] <= x:
                below = ends[-1], number, label.endswith(" or more")
            elif above is None:
                above = ends[0], number, label.endswith(" or less")
        beyond = [side[1] for side in (below, above) if side and side[2]]
        if beyond or not (below and above):
            return beyond[0] if beyond else None
        share = (x - below[0]) / (above[0] - below[0])
        return (
            below[1] * (above[1] / below[1]) ** share if self.multiplies else below[1] + (above[1] - below[1]) * share
        )

    @staticmethod
    def _premise(rule):
        return parts(rule.split("\n")[0], " THEN ")[0].removeprefix("IF ") if rule.startswith("IF ") else "always"

    @staticmethod
    def _kept(total, text):
        low, high = map(amount, re.search(rf"kept within ({AMOUNT}) to ({AMOUNT})$", text).groups())
        return min(max(total, low), high)

    def _slope(self, name, effect):
        """The number, and how often the row takes it."""
        number, per, *ends = re.fullmatch(SLOPE, effect).groups()
        if (x := self.row[name]) is None:
            return amount(number), 0
        pivot, low, high = (self._value(name, end) for end in ends)
        beyond = min(max(x, low), high) - pivot
        if not isinstance(x, datetime):
            return amount(number), beyond / amount(per)
        times, period = re.fullmatch(r"(?:(.+) )?(\w+?)s?", per).groups("1")
        return amount(number), beyond.total_seconds() / (amount(times) * SECONDS[period])

    def _holds(self, text):
        if text == "never":
            return False
        text = text[1:-1] if text.startswith("(") else text
        test, *alternatives = parts(text, " or (?=other|missing)")
        name = max((name for name in self.row if re.search(rf"(^|<= ){name} ", test)), key=len)
        x, before, after = self.row[name], *test.split(f"{name} ", 1)
        if x is None or (name in self.known and x not in self.known[name]):
            word = "missing" if x is None else "other"
            return word in alternatives or after == f"is {word}" or (x is not None and after == "is not missing")
        if after.startswith("is "):
            return after.startswith("is not ")
        sign, rest = re.fullmatch(r"(<|>=|=|!=|in|not in) (.*)", after, re.DOTALL).groups()
        if sign in ("<", ">="):
            x = self.known[name].index(x) if name in self.known else x
            is_above = not before or self._value(name, before.removesuffix(" <= ")) <= x
            return is_above and (x < self._value(name, rest)) == (sign == "<")
        listed = [rest] if "=" in sign else re.findall(rf"(?:^|, )({LEVEL})", rest[1:-1])
        return any(self._names(each, x) for each in listed) == (sign in ("=", "in"))

    def _value(self, name, text):
        if name in self.known:
            return next(place for place, level in enumerate(self.known[name]) if self._names(text, level))
        return datetime.fromisoformat(text) if re.match(r"\d{4}-\d\d-", text) else amount(text)

    @staticmethod
    def _names(text, level):
        level = str(level)
        if text.startswith('"'):
            level = '"' + level.replace("\\", "\\\\").replace('"', '\\"') + '"'
        elif text == "other":
            return False
        return text == re.sub(r"[\x00-\x1f]", lambda found: repr(found[0])[1:-1], level)
