"""Find the codes in a cell, as hospitals and spreadsheets write them."""

import re

import polars as pl

from deeprlib.records.tables import code_counts, look_up

ONE_CODE = r"^[0-9A-Za-z]+(\.[0-9A-Za-z]+)?$"
DECIMAL_COMMA = re.compile(r"(\w{1,4}) ?[ ,.] ?(\d{1,2})")
BETWEEN_CODES = re.compile(r"""[;|,+\n'"\[\]{}]|(?<=\w{3})/(?=\w{3})""")
CODE = re.compile(r"[A-Z]\d[0-9A-Z][\w./-]*|\d[\d.]{2,}[\w./-]*|(?=.*\d)[0-9A-Z]{7}")
MARKS = "†*!#-.:"  # such as ICD's dagger and asterisk


def codes_in(cell: str) -> list[str]:
    """`I10; E11.9* diabetes` holds two. A cell that does not start with a code is kept whole."""
    cell = cell.upper().strip()
    if whole := DECIMAL_COMMA.fullmatch(cell):
        return [".".join(whole.groups())]
    found = []
    for piece in filter(str.strip, BETWEEN_CODES.split(cell)):
        for word in piece.split():
            # Read codes, as in `G20..00`, end in dots of their own.
            code = word if word.endswith("..") else word.strip(MARKS)
            if not CODE.fullmatch(code):
                break
            found.append(code)
        if not found:
            break
    return found or [cell]


def one_code_a_row(events: pl.DataFrame, counts: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The events with their lists of codes taken apart, and their `code_counts` again.

    Drugs are left alone, since their names hold every kind of punctuation.
    """
    odd = counts.filter(pl.col("kind") != "medication", ~pl.col("code").str.contains(ONE_CODE))
    lists = [
        (kind, cell, codes_in(cell)) for kind, cell in odd.select("kind", "code").unique().rows()
    ]
    lists = [row for row in lists if row[2] != [row[1]]]
    if not lists:
        return events, counts
    table = pl.DataFrame(lists, ["kind", "code", "codes"], orient="row")
    codes = table["codes"].gather(look_up(events, table, ["kind", "code"]))
    events = events.with_columns(codes, place=pl.int_ranges(pl.lit(codes).list.len()))
    events = events.explode("codes", "place")
    rank = pl.col("rank")
    if longest := events["place"].max():
        rank = rank.fill_null(1) * (longest + 1) + pl.col("place").fill_null(0)  # type: ignore[operator]
    events = events.with_columns(rank.cast(pl.Int32), code=pl.coalesce("codes", "code"))
    events = events.drop("codes", "place")
    return events, code_counts(events)
