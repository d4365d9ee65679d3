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
        opening, *rows, closing = re.sub(r",\n +", ", ", self._unwrapped(text)).split("\n")
        total = amount(re.search(rf"start at (?:odds of )?({AMOUNT})", opening)[1].rstrip(","))
        above = []
        for row in rows:
            _, depth, subject, effect = row.split("\t")
            above[int(depth) :] = [subject]
            effect = re.sub(r" \([\d,]+ rows?.*\)$", "", effect)
            is_slope = " for each " in effect
            if effect and all(map(self.meets, above[:-1] if is_slope else above)):
                number, count = self._slope(subject, effect) if is_slope else (amount(effect), 1)
                total = total * number**count if "multiply" in opening else total + number * count
        return self._kept(100 * total / (1 + total) if "odds" in opening else total, closing.rstrip("."))

    @staticmethod
    def _unwrapped(text):
        """Each entry on one line, as its number, depth, subject and effect with tabs between."""
        opening, *rows, closing = text.split("\n")
        start = min((len(re.match(r" *\d* +", row)[0]) for row in rows), default=0)
        entries = []
        for row in rows:
            subject, effect = re.fullmatch(rf" *(.*?)(?: {{2,}}((?=[-+×]){AMOUNT}(?: .*)?))?", row[start:]).groups("")
            if entries and entries[-1][2].endswith(","):
                entries[-1][2:] = f"{entries[-1][2]} {subject}", effect
            else:
                depth = (len(row[start:]) - len(row[start:].lstrip())) // 2
                entries.append([row[:start], str(depth), subject.removeprefix("and " * bool(depth)), effect])
        return "\n".join([opening, *map("\t".join, entries), closing])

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
