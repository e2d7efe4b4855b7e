"""The terminal report: how good, against what ceiling, which queries are worst, what was left out."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl
from rich.cells import cell_len, set_cell_size

from harness.phrases import count
from harness.report.rows import per_query as per_query_rows
from harness.scoring.scores import STATUSES, Scores, Summary

WORST = 3
# Control and direction characters in users' text could move the cursor or reorder the line.
_CONTROL = "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]"
_BOLD, _DIM, _YELLOW = "1", "2", "33"


def printable(text: str) -> str:
    return re.sub(_CONTROL, " ", text)


@dataclass(frozen=True)
class Screen:
    width: int = 80
    colour: bool = False

    def paint(self, text: str, style: str) -> str:
        return f"\x1b[{style}m{text}\x1b[0m" if self.colour else text

    def clip(self, text: str) -> str:
        text = printable(text)
        return text if cell_len(text) <= self.width else set_cell_size(text, self.width - 3).rstrip() + "..."

    def wrap(self, text: str) -> list[str]:
        return textwrap.wrap(printable(text), self.width, subsequent_indent="  ", break_on_hyphens=False)

    def table(self, rows: Sequence[Sequence[str]]) -> Iterator[str]:
        """The first row is the header. Columns with no values are left out."""
        columns = [list(map(printable, column)) for column in zip(*rows, strict=True) if any(column[1:])]
        widths = [max(map(cell_len, column)) for column in columns]
        for number, (name, *cells) in enumerate(zip(*columns, strict=True)):
            line = "  ".join([set_cell_size(name, widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip()
            yield line if number else self.paint(line, _DIM)


def render(
    scores: Scores, *, per_query: bool = False, by_tag: bool = False, screen: Screen | None = None
) -> str:
    screen = screen or Screen()
    sections = [
        _per_query(scores) if per_query else [],
        [
            *(screen.paint(line, _BOLD) for line in screen.wrap(_title(scores))),
            *screen.table(_metrics(scores)),
        ],
        list(screen.table(_tags(scores))) if by_tag and scores.slices else [],
        [
            *_worst(scores, screen),
            *(screen.paint(line, _BOLD) for line in screen.wrap(_accounts(scores))),
            *(
                [screen.clip(_weakest_tags(scores))]
                if len(scores.slices) > 1 and scores.lead and not by_tag
                else []
            ),
            *(
                screen.paint(line, _YELLOW)
                for each in scores.notices
                for line in screen.wrap(f"! {each.message}")
            ),
        ],
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"


def _title(scores: Scores) -> str:
    settings, suite = scores.settings, scores.suite
    against = f"{suite.name} ({'frozen' if suite.frozen else 'not frozen'})" if suite else scores.labels.name
    parts = [f"{scores.name} on {against}"]
    if settings.k_source:
        parts.append(f"k {f'= {settings.k}' if settings.k else 'varies,'} from {settings.k_source}")
    if settings.min_grade != 1:
        parts.append(f"relevant from grade {settings.min_grade:g}")
    return "; ".join(parts)


def _number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if value >= 100 else f"{value:.4f}"


def _span(ends: tuple[float, float] | None) -> str:
    return f"{_number(ends[0])}-{_number(ends[1])}" if ends else ""


def _metrics(scores: Scores) -> list[list[str]]:
    def row(key: str, each: Summary) -> list[str]:
        prevalence = "" if each.prevalence is None else f"{each.prevalence:.3g}"
        mean, ceiling, micro = map(_number, (each.mean, each.ceiling, each.micro))
        return [key, mean, ceiling, _span(each.interval), micro, _span(each.tie_range), prevalence]

    header = ["metric", "mean", "ceiling", "95% interval", "micro", "range of ties", "prevalence"]
    return [header, *(row(key, summary) for key, summary in scores.metrics.items())]


def _tags(scores: Scores) -> list[list[str]]:
    def cell(each: Summary) -> str:
        return _number(each.mean) + (f"/{each.ceiling:.2f}" if each.ceiling is not None else "")

    return [
        ["tag", "queries", *scores.metrics],
        *(
            [tag, f"{part.queries:,}", *map(cell, part.metrics.values())]
            for tag, part in scores.slices.items()
        ),
    ]


def _weakest_tags(scores: Scores) -> str:
    key = scores.lead.key if scores.lead else ""
    means = sorted((part.metrics[key].mean, tag) for tag, part in scores.slices.items())
    return f"Weakest tags by {key}: " + ", ".join(f"{tag} {mean:.2f}" for mean, tag in means[:3])


def _worst(scores: Scores, screen: Screen) -> Iterator[str]:
    worst = scores.worst(WORST)
    if worst.is_empty() or not scores.lead:
        return
    yield screen.paint(f"Worst queries by {scores.lead.key}", _BOLD)
    for row in worst.iter_rows(named=True):
        text = row["query"] if row["query"] not in (None, row["query_id"]) else ""
        reason = f"error: {row['error']}" if row["error"] else row["status"]
        yield screen.clip(f"{row[scores.lead.key]:.4f}  {row['query_id']}  {text}".rstrip())
        yield screen.clip(f"  expected  {', '.join(row['expected'][: screen.width])}")
        yield screen.clip(f"  got       {', '.join(row['got']) or f'nothing ({reason})'}")


def _accounts(scores: Scores) -> str:
    counts = scores.counts
    uncounted = ["unlabelled"] if scores.settings.no_relevant == "zero" else ["no_relevant", "unlabelled"]
    scored = [
        f"{counts[status]:,} {status}" for status in STATUSES if counts[status] and status not in uncounted
    ]
    left_out = []
    for status in filter(counts.get, uncounted):
        ids = [Screen(24).clip(each) for each in scores.with_status(status)["query_id"].head(3)]
        left_out.append(f"{counts[status]:,} {status} ({', '.join(ids)}{', ...' * (counts[status] > 3)})")
    text = f"Scored {scores.counted.height:,} of {count(counts['total'], 'query')} ({', '.join(scored)})."
    return f"{text} Left out: {', '.join(left_out)}." if left_out else text


def _per_query(scores: Scores) -> list[str]:
    """Laid out by Polars, as there may be a million lines."""
    rows = per_query_rows(scores)
    cells = {
        "query_id": pl.col("query_id").str.replace_all(_CONTROL, " "),
        "status": pl.col("status"),
        "R": pl.col("relevant"),
    }
    for measure in scores.measures:
        cells[measure.key] = pl.col(measure.key).cast(pl.Decimal(None, 4)).cast(pl.String).fill_null("-")
        if measure.ceiling_key:
            ceiling = pl.col(measure.ceiling_key)
            below = pl.when(ceiling < 1).then(
                " (max " + ceiling.cast(pl.Decimal(None, 2)).cast(pl.String) + ")"
            )
            cells[measure.key] += below.fill_null("")
    table = rows.select(**cells).cast(pl.String)
    table = pl.concat([pl.DataFrame([table.columns], table.columns, orient="row"), table])
    padded = pl.all().str.pad_end(pl.all().str.len_chars().max())
    return table.select(pl.concat_str(padded, separator="  ").str.strip_chars_end()).to_series().to_list()
