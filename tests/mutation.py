"""Seeded damage to sample files: to their bytes, their words, and the JSON, cells and XML inside them."""

import csv
import gzip
import io
import json
import re
from contextlib import suppress
from zipfile import ZipFile

import polars as pl

DEEP = 3_000
WORDS = [
    *("", " ", "\t", "\n", "\r", "\r\n", "\0", "\ufeff", "\u2028", "é", "😀", "İ", "²", "٣", "\\", "\\ud800"),
    *('"', '""', "'", ",", ";", "|", "#", ":", ".", "-", "*", "^a$", "=1+1", "@", "k", "NA", "<", "&", "%s"),
    *("0", "-1", "1.5", "1e999", "-1e999", "nan", "NaN", "inf", "1E+20", "0x1f", "4294967296", "9" * 19),
    *("9" * 40, "9" * 400, "9" * 5_000, "null", "true", "None", "2027-01-01", "0001-01-01T00:00:00+23:59"),
    *("[", "]", "{", "}", "[]", "{}", "[[]]", "[{}]", "[null]", "[1, 'a']", "{1: 2}", "{[]}", "[b'a', 1j]"),
    *("['\\ud800']", '["\\ud800"]', "[1e999]", "()", "{'a'}", "[" * DEEP, "[" * 150 + "]" * 150),
    *("query_id", "query", "doc_id", "id", "grade", "quote", "results", "metadata", "tags", "rank", "error"),
]
VALUES = [
    *(None, True, False, 0, -1, 7, 1.5, -0.0, 2**31, 2**32, 2**63, -(2**64), 10**40, 10**400, 1e308),
    *(float("nan"), float("inf"), "\ud800", [], {}, [[]], [{}], [None], [1, "a"], [["a", 1]], {"a": {}}),
    *(
        {"id": []},
        {"id": None},
        {"": ""},
        json.loads("[" * 600 + "]" * 600),
        json.loads('{"a":' * 600 + "1" + "}" * 600),
    ),
]
YAML_WORDS = [
    "&a ",
    "*a",
    "<<: *a",
    "<<: ",
    "!!binary ",
    "!!int ",
    "!!float ",
    "!!bool ",
    "!!set ",
    "!!timestamp ",
    "? ",
    "- ",
]


def _places(value):
    """Each container in a value with each of its keys, by their path, so that rare fields get their turn."""
    places, waiting = {}, [("", value)]
    for path, each in waiting:
        if isinstance(each, dict | list) and len(path) < 300:
            about = each.get("key") if isinstance(each, dict) else None
            path += re.sub(r"\d", "", about) if isinstance(about, str) else ""
            for key in list(each) if isinstance(each, dict) else range(len(each)):
                inner = f"{path}/{re.sub('[0-9]', '', str(key))}"
                places.setdefault(inner, []).append((each, key))
                waiting.append((inner, each[key]))
    return list(places.values())


def changed(value, random):
    """A copy of a JSON value with one part removed, repeated, renamed or replaced."""
    root = [json.loads(json.dumps(value))]
    places = _places(root)
    (parent, key), (other, its_key) = (random.choice(random.choice(places[1:] or places)) for _ in "ab")
    old, way = parent[key], random.randrange(8)
    if isinstance(old, str) and old.startswith(("[", "{")) and way < 6:
        parent[key] = _in_json(old, random) if way < 4 else _in_words(old, random)
    elif way == 0 and parent is not root:
        del parent[key]
    elif way == 1 and isinstance(parent, dict):
        parent[random.choice([_in_words(key, random), str(its_key)])] = parent.pop(key)
    elif way == 1:
        parent.append(old)
    elif way == 2:
        parent[key] = json.loads(json.dumps(other[its_key]))
    elif way == 3:
        parent[key] = _in_words(old, random) if isinstance(old, str) else random.choice([[old], str(old)])
    else:
        parent[key] = random.choice(random.choice([VALUES, WORDS]))
    return root[0]


def _in_json(text, random):
    with suppress(ValueError, RecursionError):
        return json.dumps(changed(json.loads(text), random), indent=1 if "\n " in text else None)
    lines = text.split("\n")
    with suppress(ValueError, RecursionError):
        place = random.randrange(len(lines))
        lines[place] = json.dumps(changed(json.loads(lines[place]), random))
        return "\n".join(lines)
    return _in_words(text, random)


def _in_words(text, random, words=WORDS):
    parts = re.findall(r"(?s)\w+|.", text) or [""]
    place, word = random.randrange(len(parts)), random.choice(random.choice([words, words, parts]))
    parts[place] = random.choice([word, word, word + parts[place], ""])
    return "".join(parts)


def _in_lines(text, random):
    lines = text.splitlines(keepends=True) or [""]
    place, other = random.randrange(len(lines)), random.choice(lines)
    lines[place] = random.choice(["", other, other + lines[place], "  " + lines[place]])
    return "".join(lines)


def _in_cells(text, random):
    with suppress(csv.Error, TypeError):
        rows = changed(list(csv.reader(io.StringIO(text))), random)
        csv.writer(written := io.StringIO()).writerows(rows)
        return written.getvalue()
    return _in_words(text, random)


def _in_bytes(data, random):
    start = random.randrange(len(data) + 1)
    size, other = random.choice([1, 1, 1, 2, 8, len(data)]), random.randrange(len(data) + 1)
    middle = random.choice(
        [b"", random.randbytes(min(size, 8)), b"\xff" * min(size, 8), data[other : other + size]]
    )
    return data[:start] + middle + data[start + size :]


def _in_archive(data, random):
    with ZipFile(io.BytesIO(data)) as old, ZipFile(file := io.BytesIO(), "w") as new:
        chosen = random.choice([name for name in old.namelist() if re.search("sheet|workbook|Strings", name)])
        for name in old.namelist():
            text = old.read(name).decode()
            new.writestr(name, _in_words(text, random) if name == chosen else text)
    return file.getvalue()


def _in_columns(data, random):
    rows = pl.read_parquet(data)
    name = random.choice(rows.columns)
    column = pl.col(name)
    choices = [
        column.implode(),
        pl.struct(column),
        pl.lit(None),
        pl.when(pl.int_range(pl.len()) > 0).then(column),
    ]
    kinds = [
        pl.Binary,
        pl.Boolean,
        pl.Categorical,
        pl.Date,
        pl.Duration,
        pl.Decimal(38, 2),
        pl.Float32,
        pl.Int128,
        pl.Time,
    ]
    choices += [column.cast(kind, strict=False) for kind in kinds]
    with suppress(pl.exceptions.PolarsError):
        rows = rows.with_columns(
            random.choice(choices).alias(random.choice([name, name, random.choice(WORDS)]))
        )
    rows.write_parquet(file := io.BytesIO())
    return file.getvalue()


def reworded(text, random):
    for _ in range(random.randint(1, 3)):
        text = _in_words(text, random)
    return text


def damaged(name, data, random):
    if name.endswith(".pb") or random.random() < 0.1:
        return _in_bytes(gzip.compress(data, mtime=0) if random.random() < 0.1 else data, random)
    if name.endswith((".xlsx", ".parquet")):
        return (_in_archive if name.endswith(".xlsx") else _in_columns)(data, random)
    ways = [_in_words, _in_words, _in_lines]
    if data.startswith((b"{", b"[")):
        ways += [_in_json] * 12
    elif name.endswith(".csv"):
        ways += [_in_cells] * 5
    elif name.endswith(".yaml"):
        ways += [lambda text, random: _in_words(text, random, YAML_WORDS)]
    text = data.decode()
    for _ in range(random.choice([1, 1, 2, 4])):
        text = random.choice(ways)(text, random)
    return text.encode(errors="surrogatepass")
