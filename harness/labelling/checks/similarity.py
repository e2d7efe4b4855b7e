"""Which queries ask the same thing. Only queries that hash or sort together are compared, never all pairs.

One changed word can make another question (`plan A`, `error 404`), so likeness of text alone is not enough.
"""

from collections.abc import Iterator

import polars as pl

# Scripts without spaces have a token for each character. `C++`, `1.5` and `-3` keep their marks.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_TOKEN = rf"[{_UNSPACED}]|(?:\B-)?\d+(?:[.,:/]\d+)*|[\w&&[^\d{_UNSPACED}]]+|[\p{{S}}#%--`]"
_FILLER = (
    "a an the is are am be do does can could should would will i me my we our you your it its "
    "of to please s 的 了 吗 呢 吧 啊 呀 我 是"
)
_REWORDED = {"请问": "", "怎么样": "如何", "怎么": "如何", "怎样": "如何", "哪儿": "哪里", "n't": " not"}
# A difference in one of these, or in a number, makes another question.
_DECISIVE = (
    r"\d|^(no|not|never|without|cannot|who|when|where|why|before|after|[不没无非未谁零一二三四五六七八九十])$"
)
# The share of their words that two queries with the same evidence must have in common: where one only
# adds words to the other, and where it replaces some.
_OVERLAP_IF_ADDED, _OVERLAP_IF_REPLACED = 0.75, 0.85
_SHORTEST_MISSPELT = 5
_ROUNDS, _NEIGHBOURS = 8, 2


def as_written(texts: pl.Series) -> pl.Series:
    """Without case, spacing or punctuation. Equal ones are duplicates."""
    written = _folded(texts).str.extract_all(_TOKEN).list.join(" ")
    return written.zip_with(written != "", texts)


def near_pairs(texts: pl.Series, evidence: pl.Series) -> pl.DataFrame:
    """Positions `a` and `b`; enough pairs to link each set of near-duplicates."""
    words = _folded(texts).str.replace_many(_REWORDED, leftmost=True).str.extract_all(_TOKEN)
    word = pl.element()
    words = words.list.eval(word.filter(~word.is_in(_FILLER.split())).str.replace(r"^(\w{2,}[^s])s$", "$1"))
    queries = pl.DataFrame({"words": words, "evidence": evidence}).with_row_index("a")
    queries = queries.filter(pl.col("words").list.len() > 0)
    same_words = _linked(queries.with_columns(pl.col("words").list.join(" ")), "words")
    return pl.concat([same_words, _misspelt(queries), _overlapping(queries)])


def _folded(texts: pl.Series) -> pl.Series:
    folded = texts.str.normalize("NFKC").str.to_lowercase()
    return folded.str.replace_all("\u2019", "'").str.replace_all(r"\p{Cf}", "")


def _linked(rows: pl.DataFrame, *key: str) -> pl.DataFrame:
    """Each query with the first that has its key."""
    return rows.select("a", b=pl.col("a").min().over(key)).filter(pl.col("a") != pl.col("b"))


def _misspelt(queries: pl.DataFrame) -> pl.DataFrame:
    """The same words but for one, in which a letter after the first is added, dropped, changed or moved."""
    word, cut = pl.col("word"), pl.col("cut")
    rows = queries.select("a", word="words", at=pl.int_ranges(pl.col("words").list.len())).explode(
        "word", "at"
    )
    own = _summable(pl.struct("word", "at"))
    rows = rows.with_columns(own=own).with_columns(rest=pl.col("own").sum().over("a") - pl.col("own"))
    rows = rows.filter(word.str.contains(rf"^\p{{L}}{{{_SHORTEST_MISSPELT},30}}$"))
    rows = rows.filter(pl.col("rest").is_duplicated())
    rows = rows.with_columns(cut=pl.int_ranges(1, word.str.len_chars() + 1)).explode("cut")
    return _linked(rows.with_columns(word.str.head(cut) + word.str.slice(cut + 1)), "rest", "word")


def _overlapping(queries: pl.DataFrame) -> pl.DataFrame:
    """Those that share a relevant label and most of their words."""
    queries = queries.filter(pl.col("evidence").list.len() > 0)
    words, labels = (queries.select("a", name).explode(name).unique() for name in ("words", "evidence"))
    words = words.with_columns(hash=_summable(pl.col("words")))
    decisive = (pl.col("hash") * pl.col("words").str.contains(_DECISIVE)).sum()
    sets = words.group_by("a").agg("hash", decisive=decisive).join(queries.select("a", "evidence"), on="a")
    pairs = pl.concat([_one_word_more(words), *_neighbours(words, labels)]).unique()
    pairs = pairs.join(sets, on="a").join(sets, left_on=["b", "decisive"], right_on=["a", "decisive"])
    pairs = pairs.filter(_shared("evidence") > 0)
    pairs = pairs.select("a", "b", pl.col("hash", "hash_right").list.len(), shared=_shared("hash"))
    only_adds = pl.col("shared") == pl.min_horizontal("hash", "hash_right")
    needed = pl.when(only_adds).then(_OVERLAP_IF_ADDED).otherwise(_OVERLAP_IF_REPLACED)
    either = pl.sum_horizontal("hash", "hash_right") - pl.col("shared")
    return pairs.filter(pl.col("shared") >= needed * either).select("a", "b")


def _one_word_more(words: pl.DataFrame) -> pl.DataFrame:
    """These are found even among many queries from one template, where neighbours are chance."""
    whole = words.group_by("a").agg(rest=pl.col("hash").sum()).group_by("rest").agg(b=pl.col("a").min())
    less_one = words.select("a", rest=pl.col("hash").sum().over("a") - pl.col("hash"))
    return less_one.join(whole, on="rest").select("a", "b")


def _neighbours(words: pl.DataFrame, labels: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Sorting by MinHash puts queries with the same labels and words side by side."""
    for seed in range(0, 3 * _ROUNDS, 3):
        least = [pl.col("hash").hash(seed + n).min().alias(f"least {n}") for n in range(3)]
        order = labels.group_by("a").agg(pl.col("evidence").hash(seed).min())
        order = order.join(words.group_by("a").agg(least), on="a").sort("evidence", "^least.*$", "a")
        for step in range(1, _NEIGHBOURS + 1):
            alike = (pl.col(key) == pl.col(key).shift(step) for key in ("evidence", "least 0", "least 1"))
            yield order.with_columns(b=pl.col("a").shift(step)).filter(*alike).select("a", "b")


def _shared(column: str) -> pl.Expr:
    return pl.col(column).list.set_intersection(f"{column}_right").list.len()


def _summable(value: pl.Expr) -> pl.Expr:
    """A hash that is small enough to add up. A sum then stands for a set, and less one for a subset."""
    return value.hash() // 2**16
