"""Hypothesis strategies that make a few changes to a sound file, and keep enough of its form to get past the parser."""

import json
import re

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

SEEDED = settings(max_examples=150, derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)

NUMBERS = [0, 1, 2, 3, -1, -2, 7, 40, 65, 10**4, 2**31 - 1, 2**31, 2**32, 2**63 - 1, -(2**63), 10**30]
NUMBERS += [0.5, -0.0, 1e-40, 3e38, -3.5e38, 1e300, -1.7e308, float("inf"), float("-inf"), float("nan")]
NUMERALS = [*map(json.dumps, NUMBERS), "9" * 5000, "1e999", "1e-999"]
_OTHER_DATA = [None, True, "", "a", "\ud800", "c", "==", "Zero", "[1,2]", "dart", "multi:softprob", "count:poisson"]
_OTHER_DATA += ["binary sigmoid:0", "multiclass num_class:2", "1||2", [], [0], [[0]], ["a", 1], {}, {"a": 1}]


@st.composite
def changed_data(draw, document):
    """JSON data with up to three parts replaced, removed or repeated."""
    document, random = json.loads(json.dumps(document)), draw(st.randoms(use_true_random=True))
    for _ in range(random.choice((1, 1, 2, 3))):
        places = _places(document, random)
        (holder, key), (other, other_key) = random.choice(places), random.choice(places)
        chance, odd = random.random(), random.choice(NUMBERS)
        if chance < 0.1:
            del holder[key]
        elif chance < 0.2 and isinstance(holder, list):
            holder.insert(key, json.loads(json.dumps(holder[key])))
        elif chance < 0.5:
            holder[key] = json.loads(json.dumps(other[other_key] if chance < 0.3 else random.choice(_OTHER_DATA)))
        else:
            # XGBoost writes its sizes as text.
            holder[key] = json.dumps(odd) if isinstance(holder[key], str) else odd
        if not document:
            break
    return document


def _places(document, random):
    """Only a few items of each list, so that long arrays do not take all the changes."""
    places, waiting = [], [document]
    while waiting:
        holder = waiting.pop()
        for key in holder if isinstance(holder, dict) else random.sample(range(len(holder)), min(len(holder), 2)):
            places.append((holder, key))
            waiting += [holder[key]] * isinstance(holder[key], dict | list)
    return places


@st.composite
def changed_text(draw, text, words=()):
    """Text with up to three changes: to a token, or a stretch of tokens removed, moved or repeated many times."""
    tokens, random = (
        re.findall(r"-?\d[\d.e+-]*|\w+|[<>:!=]=|:-|.", text, re.DOTALL),
        draw(st.randoms(use_true_random=True)),
    )
    for _ in range(random.choice((1, 1, 2, 3))):
        start, chance = random.randrange(len(tokens)), random.random()
        stretch = slice(start, start + random.choice((1, 1, 2, 3, 5, 20)))
        if chance < 0.3:
            numerals = [at for at, token in enumerate(tokens) if token[-1:].isdigit()]
            tokens[random.choice(numerals or [start])] = random.choice(NUMERALS)
        elif chance < 0.6:
            tokens[start] = random.choice(words if words and chance < 0.5 else tokens)
        elif chance < 0.7:
            tokens[stretch] = [""]
        elif chance < 0.85:
            tokens.insert(random.randrange(len(tokens)), "".join(tokens[stretch]))
        else:
            tokens[start] = "".join(tokens[stretch]) * random.choice((2, 40, 1200)) + tokens[start]
    return "".join(tokens)


@st.composite
def changed_bytes(draw, content):
    changed, random = bytearray(content), draw(st.randoms(use_true_random=True))
    for _ in range(random.choice((1, 1, 2, 3))):
        start = random.randrange(len(changed))
        changed[start : start + random.choice((1, 1, 1, 0, 8))] = [random.choice(b"\0\1\2\x7f\x80\xff[]{}$#LliUdSZ")]
    return bytes(changed)
