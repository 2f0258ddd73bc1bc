"""Guess a column map from a file's first rows: by usual names, else by what the columns hold."""

import re
from collections import defaultdict
from collections.abc import Sequence

import yaml

from deeprlib.records.options import plain_name

WHEN = r"(date|dt|time|dttm|datetime|ts|on|at)*"
USUAL_NAMES = {  # matched against a name's letters and digits
    "patient_id": r"(patient|pat|pt|person|subject|member|bene|desynpuf|msis)"
    r"(id|no|nbr|num|number|key)?|.*mrn|pid|dsysrtky",
    "admission_id": r"(admission|adm|hadm|encounter|enc|stay|visit|spell|episode|claim|clm|medpar)"
    r"(id|no|nbr|num|number|key)?|csn",
    "admitted": rf"(dateof|clm)?(admitted|admission|admit|admsn|admi?|start){WHEN}",
    "discharged": rf"(dateof|nchbene)?(discharged?|disch?|dis|dschrg|separation|sep|end){WHEN}",
    "unplanned": r"unplanned|emergency|urgency|(admission|admit|adm)(type|method)|admimeth"
    r"|(clm)?ipadmsntypecd",
    "transfer": r"transfer(in)?|(admission|admit|adm)(source|location)|admisorc|(clm)?srcipadmsncd",
    "transfer_out": r"transferout|ptntdschrgstuscd",
    "died": r"died|expired|(discharge|disch)?disposition|(discharge|disch)status|ptntdschrgstuscd",
    "birth": rf"dob|(dateof|bene)?birth{WHEN}|birthyear",
    "age": r"age|edad|idade|alter|leeftijd",
    "sex": r"sexe?o?|gender|geschlecht|geslacht|gndrcd|benesexidentcd",
    "death": rf"dod|(dateof|bene)?death{WHEN}",
    "system": r"(icd|code|dx)(version|system)",
}
QUALIFIER = r"(principal|prncpal|primary|secondary|icd\d*|i10)?"
USUAL_CODES = {
    "diagnoses": rf"{QUALIFIER}(dx|diag[a-z]*(?<!date)(?<!type)(?<!poa)|dgns|icd)",
    "procedures": rf"{QUALIFIER}(px|pr|proc|pro[cz]ed[a-z]*(?<!date)|prcdr|op|opertn)",
}
REQUIRED_KEYS = ("patient_id", "admitted", "discharged", "diagnoses")
VALUE_KEYS = {"unplanned": ("unplanned_values", "planned_values")} | {
    key: (f"{key}_values",) for key in ("transfer", "transfer_out", "died")
}
DATE = r"(\d{1,4}[-/. ]\w{1,3}[-/. ]\d{2,4}|(19|20)\d\d[01]\d[0-3]\d|\d\d[A-Za-z]{3}\d{4})([ T].*)?"
CODE = r"[A-Za-z]?\d[\w.-]{1,8}"
Columns = dict[str, list[str]]


def guessed_map(rows: Sequence[Sequence[str]], file: str) -> str:
    """Settings to start from. Only cells that look like column names are repeated in them."""
    columns = _columns(rows)
    guess = _by_name(list(columns))
    guess = _by_content({n: cells for n, cells in columns.items() if cells}, guess) | guess
    lines = ["columns:", f"  file: {_scalar(file)}"]
    for key in [*USUAL_NAMES, *USUAL_CODES]:
        if key in guess:
            names = ", ".join(map(_scalar, guess[key]))
            lines.append(f"  {key}: [{names}]" if key in USUAL_CODES else f"  {key}: {names}")
            lines += [
                f"  {values}: []  # list them, unless the column holds yes and no"
                for values in VALUE_KEYS.get(key, ())
            ]
        elif key in REQUIRED_KEYS:
            lines.append(f"  {key}:  # name the column")
    if "sex" in guess and not set("".join(c[:1] for c in columns[guess["sex"][0]]).upper()) <= set(
        "FMU"
    ):
        at = lines.index(f"  sex: {_scalar(guess['sex'][0])}") + 1
        lines[at:at] = [f"  {sex}_values: []  # list them" for sex in ("female", "male")]
    return "\n".join(lines)


def _columns(rows: Sequence[Sequence[str]]) -> Columns:
    """The filled cells under each name of the header: the widest row that holds only words."""
    rows = [[cell.strip('\ufeff "') for cell in row] for row in rows]
    named = [
        number
        for number, row in enumerate(rows)
        if all(re.search(r"[^\W\d]", cell) and not re.fullmatch(DATE, cell) for cell in row if cell)
    ]
    if not named:
        return {}
    at = max(named, key=lambda number: (sum(map(bool, rows[number])), -number))
    return {
        name: [row[place] for row in rows[at + 1 :] if place < len(row) and row[place]]
        for place, name in enumerate(rows[at])
    }


def _by_name(header: list[str]) -> Columns:
    names = {cell: plain_name(cell).replace("_", "") for cell in header}
    guess = {}
    for key, usual in USUAL_NAMES.items():
        if alike := [n for n in names if re.fullmatch(usual, names[n])]:
            # "Admission date" is a better guess at a date than "Admission" is.
            guess[key] = [max(alike, key=lambda name: ("date" in names[name], len(name)))]
    for key, usual in USUAL_CODES.items():
        found = [n for n in names if re.fullmatch(usual + r"(code|cd)?\d*(code|cd)?", names[n])]
        if found:
            guess[key] = list(dict.fromkeys(map(_family, found)))
    return guess


def _by_content(columns: Columns, named: Columns) -> Columns:
    """In any language, codes come in numbered families, and a stay's two dates lie close."""
    taken = {name for names in named.values() for name in names}
    free = {name: cells for name, cells in columns.items() if not {name, _family(name)} & taken}

    def mostly(shape: str, cells: list[str]) -> bool:
        return sum(bool(re.fullmatch(shape, cell)) for cell in cells) > len(cells) / 2

    dates = [name for name, cells in free.items() if mostly(DATE, cells)]
    families: Columns = defaultdict(list)
    for name, cells in free.items():
        if name not in dates and _family(name) != name:
            families[_family(name)] += cells
    coded = [name for name, cells in families.items() if mostly(CODE, cells)]
    coded.sort(key=lambda name: not mostly(r"[A-Za-z]\d.*", families[name]))
    ids = [
        name
        for name, cells in free.items()
        if name not in dates and _family(name) not in coded
        if len(set(cells)) > len(cells) / 4 and mostly(r"\S*\d\S*", cells)
    ]
    guess = {"patient_id": ids[:1]}
    if dates:
        years = {name: _usual_year(free[name]) for name in dates}
        recent = [name for name in dates if max(years.values()) - years[name] <= 1]
        recent = [
            name for name in recent if len(free[name]) > max(len(free[n]) for n in recent) / 2
        ]
        keys = [key for key in ("admitted", "discharged") if key not in named]
        guess |= {key: [name] for key, name in zip(keys, recent, strict=False)}
        guess["birth"] = [name for name in dates if max(years.values()) - years[name] > 10][:1]
    keys = [key for key in USUAL_CODES if key not in named]
    guess |= {key: [name] for key, name in zip(keys, coded, strict=False)}
    return {key: names for key, names in guess.items() if names}


def _usual_year(dates: list[str]) -> int:
    years = sorted(int(year) for cell in dates for year in re.findall(r"(?:19|20)\d\d", cell)[:1])
    return years[len(years) // 2] if years else 0


def _family(name: str) -> str:
    """`dx*` for `dx12`."""
    return re.sub(r"(?<!ICD)(?<!icd)(?<!\d)\d+(?=\D*$)", "*", name)


def _scalar(text: str) -> str:
    return yaml.safe_dump([text], default_flow_style=True, allow_unicode=True).strip()[1:-1]
