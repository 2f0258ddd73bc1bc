"""What a chapter puts on its page: computed sentences, tables and figures."""

from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from html import escape
from inspect import getsource
from pathlib import Path

from IPython.display import HTML, Image, Markdown, display
from IPython.utils.capture import capture_output
from matplotlib.figure import Figure

from deeprlib.book.markup import Rows, as_png, caption_html, table_html
from deeprlib.cohorts.folds import MIN_PATIENTS
from deeprlib.errors import Unsupported
from deeprlib.evaluation.metrics import Estimate, number
from deeprlib.evaluation.privacy import Privacy
from deeprlib.records.tables import Records
from deeprlib.study.output import replacing

FULL_WIDTH = 760  # pixels
STANDINGS = {1: "is ahead of", -1: "is behind", 0: "is not clearly different from"}
MADE_UP = "Made-up patients, who are the same in every copy of the book."


def say(text: str) -> None:
    """A paragraph of Markdown. Users' own text belongs in `show_table`, which escapes it."""
    display(Markdown(" ".join(text.split())))


def say_source(records: Records | Iterable[Records], privacy: Privacy) -> None:
    """The one note that tells a reader whose patients these are."""
    used = [records] if isinstance(records, Records) else records
    source = escape(listed(dict.fromkeys(one.source for one in used)))
    if privacy.simulated:
        text = (
            f"<b>Simulated patients</b>, from {source}. The results show that "
            "the code works, not that the medicine does."
        )
    else:
        text = (
            f"<b>The records given for this run</b>, read from {source}. To protect patients, "
            f"counts are rounded to tens, and groups of fewer than {MIN_PATIENTS} are withheld."
        )
    display(HTML(f'<p class="deepr-source{" deepr-own" * (not privacy.simulated)}">{text}</p>'))


def say_simulated() -> None:
    """The note before a part that simulates its own patients."""
    text = "<b>Simulated patients.</b> This part makes its own, whatever data the book was given."
    display(HTML(f'<p class="deepr-source">{text}</p>'))


def say_recorded(with_chile: bool = False) -> None:
    """The note before results that are the same in every copy of the book."""
    chile = ", and from one hospital's discharges in the open data of Chile's FONASA" * with_chile
    text = (
        "<b>Real patients, recorded with the book.</b> This part does not depend on this run. It "
        "comes from the Medical Expenditure Panel Survey (MEPS) of the US Agency for Healthcare "
        f"Research and Quality{chile}."
    )
    display(HTML(f'<p class="deepr-source deepr-recorded">{text}</p>'))


def show_source(*functions: Callable[..., object]) -> None:
    """The library's own code, so that the page cannot drift from it."""
    display(Markdown("```python\n" + "\n\n".join(map(getsource, functions)) + "```"))


def say_unsupported(reasons: list[str], anything_left: bool = True) -> None:
    """Say what the data cannot support, and stop the chapter if that is everything."""
    if not anything_left:
        raise Unsupported(" ".join(reasons))
    for reason in reasons:
        say(f"**Left out.** {reason}")


def show_table(rows: Rows, caption: str = "") -> None:
    display(HTML(table_html(rows, caption)))


def show_figure(figure: Figure, caption: str, alt: str = "", wide: bool = False) -> None:
    """Without `alt`, a screen reader is given the caption's first sentence."""
    alt = alt or " ".join(caption.split()).split(". ")[0]
    png, width = as_png(figure, alt)
    width = FULL_WIDTH if wide else width
    display(Image(png, alt=alt, width=width))
    display(HTML(caption_html(caption)))


@contextmanager
def single_patients(privacy: Privacy, page: Path) -> Iterator[None]:
    """What is shown inside goes in the book if it is simulated, and otherwise only to `page`."""
    if privacy.simulated:
        yield
        return
    with capture_output() as captured:
        yield
    parts = ['<!doctype html><meta charset="utf-8"><h1>Private: single patients</h1>']
    for output in captured.outputs:
        if png := output.data.get("image/png"):
            png = png if isinstance(png, str) else b64encode(png).decode()
            parts.append(f'<img width="760" src="data:image/png;base64,{png}">')
        text = escape(output.data.get("text/markdown", ""))
        parts.append(output.data.get("text/html", f"<p>{text}</p>"))
    with replacing(page) as partial:
        partial.write_text("\n".join(parts), "utf-8")
    where = Path(*page.parts[-5:]).as_posix()
    say(f"*This view shows single patients, so it is kept out of the book, in `{where}`.*")


def listed(items: Iterable[str], last: str = " and ") -> str:
    """`a, b and c`."""
    names = list(items)
    return last.join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def in_words(difference: Estimate, first: str, second: str) -> str:
    """A sentence's worth on a paired difference, `first` minus `second`, where more is better."""
    value, interval = number(difference.value, "+.3f"), difference.interval("+.3f")
    return f"{standing(first, {second: difference})} (difference {value}, interval {interval})"


def standing(first: str, leads: Mapping[str, Estimate]) -> str:
    """One sentence's worth on `first`'s lead over each of several rivals, without the numbers."""
    clauses = [
        f"{verb} {listed(rivals, ' and ' if sign else ' or ')}"
        for sign, verb in STANDINGS.items()
        if (rivals := [rival for rival, lead in leads.items() if lead.sign == sign])
    ]
    return f"{first} {listed(clauses, ', and ')}"


def how_it_fares(lead: Estimate) -> str:
    """For a claim that `lead` is positive."""
    return {1: "holds", -1: "does not hold", 0: "is neither confirmed nor ruled out"}[lead.sign]


def where_it_holds(leads: Mapping[str, Estimate]) -> str:
    """For a claim that a lead is positive: `holds for a, and is undecided for b and c`."""
    clauses = [
        f"{verdict} for {listed(names)}"
        for sign, verdict in {1: "holds", -1: "fails", 0: "is undecided"}.items()
        if (names := [name for name, lead in leads.items() if lead.sign == sign])
    ]
    return listed(clauses, ", and ")
