"""Sentences and labels against a slow, obvious recount, on histories built to hit boundaries."""

from datetime import timedelta
from itertools import groupby

from builders import START, event, records_of, stay
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from deeprlib.cohorts.readmission import readmission_cohort
from deeprlib.sentences.readmission import readmission_sentences

MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)
LIMITS = [0 * DAY, 12 * HOUR, DAY, 30 * DAY, 90 * DAY, 180 * DAY, 365 * DAY]
GAPS = [limit + nudge * MINUTE for limit in LIMITS for nudge in (-1, 0, 1)] + [-3 * DAY, 60 * DAY]
LENGTHS = [0 * DAY, 5 * HOUR, DAY, DAY, 2 * DAY, 9 * DAY, 9 * DAY, -DAY]
CODES = {  # (kind, system, code): word
    ("diagnosis", "icd10", "I50.9"): "dx10:I50",
    ("diagnosis", "icd10", "E880"): "dx10:E88",
    ("diagnosis", "icd9", "E8801"): "dx9:E880",
    ("diagnosis", "icd9", "01882"): "dx9:018",
    ("procedure", "icd9", "0117"): "px9:01",
    ("procedure", "icd10", "5A1D70Z"): "px10:5A1",
    ("medication", "drug", "insulin"): None,
}


@st.composite
def histories(draw):
    stays, events, patients = [], [], []
    for patient in "ab":
        now, ends = START + 9 * HOUR + 30 * MINUTE, []  # so that no time is midnight
        for number in draw(st.permutations(range(draw(st.integers(1, 5))))):
            admitted = now + draw(st.sampled_from(GAPS))
            now = admitted + draw(st.sampled_from(LENGTHS))
            ends.append(now)
            discharged = None if draw(st.integers(0, 15)) == 7 else now
            flags = draw(st.booleans()), draw(st.booleans())
            stays.append(stay(str(number), admitted, discharged, *flags, patient))
            for rank, (kind, system, code) in enumerate(
                draw(st.lists(st.sampled_from(list(CODES)), max_size=3))
            ):
                events.append(event(code, str(number), patient, system, kind=kind, rank=rank))

        def near_a_discharge(days, ends=ends):
            moment = draw(st.sampled_from(ends)) + draw(st.sampled_from(days)) * DAY
            return moment.replace(hour=0, minute=0)

        death = near_a_discharge([-1, 0, 1, 100]) if draw(st.booleans()) else None
        patients.append({"patient_id": patient, "death": death})
    days = draw(st.sampled_from([1, 30, 90, 180, 365]))
    data_end = near_a_discharge([days - 1, days, days + 1, 2000]).date()
    return draw(st.permutations(stays)), events[::-1], patients, data_end, days


def naive_episodes(stays, death):
    usable = [
        one
        for one in stays
        if (one["discharged"] is None or one["discharged"].date() >= one["admitted"].date())
        and (death is None or one["admitted"].date() <= death.date())
    ]
    far = START + 10**5 * DAY
    order = "transfer", "unplanned", "admission_id"
    usable.sort(key=lambda s: (s["admitted"], s["discharged"] or far, *map(s.get, order)))
    merged = []
    for start, rows in groupby(usable, lambda one: one["admitted"]):
        rows = list(rows)
        ends = [max(one["discharged"], start) for one in rows if one["discharged"]]
        flags = {key: any(one[key] for one in rows) for key in ("unplanned", "transfer")}
        merged.append(
            flags | {"admitted": start, "discharged": max(ends, default=None), "rows": rows}
        )
    for one in merged[:-1]:
        one["lost"] = not one["discharged"]
        one["discharged"] = one["discharged"] or one["admitted"]
    episodes = []
    for one in merged:
        if episodes:
            gap = one["admitted"] - max(other["discharged"] for other in episodes[-1])
            if gap < 12 * HOUR or (gap <= 24 * HOUR and one["transfer"]):
                episodes[-1].append(one)
                continue
        episodes.append([one])
    return episodes


def naive_phrase(one, events):
    mine = []
    for row in one["rows"]:
        earlier = {(e["system"], e["code"]) for e in mine}
        own = [e for e in events if all(e[k] == row[k] for k in ("patient_id", "admission_id"))]
        own.sort(key=lambda e: e["rank"])
        mine += [e for e in own if (e["system"], e["code"]) not in earlier]
    mine.sort(key=lambda e: e["kind"])
    return [word for e in mine if (word := CODES[e["kind"], e["system"], e["code"]])]


def naive_gap_word(gap):
    for days, word in ((30, "0-1m"), (90, "1-3m"), (180, "3-6m"), (365, "6-12m")):
        if gap <= days * DAY:
            return word
    return "12+m"


def naive_cohort(stays, events, patients, data_end, days):
    for patient in patients:
        name, death = patient["patient_id"], patient["death"]
        episodes = naive_episodes([s for s in stays if s["patient_id"] == name], death)
        words, end = [], None
        for number, episode in enumerate(episodes):
            if any(one["discharged"] is None for one in episode):
                break
            if end:
                words.append(naive_gap_word(episode[0]["admitted"] - end))
            for place, one in enumerate(episode):
                words += ["TRANSFER"] * (place > 0) + naive_phrase(one, events)
            end = max(one["discharged"] for one in episode)
            if any(one.get("lost") and one["discharged"] == end for one in episode):
                continue
            if (death and death.date() <= end.date()) or (data_end - end.date()).days < days:
                continue
            label = any(
                later[0]["unplanned"] and end < later[0]["admitted"] <= end + days * DAY
                for later in episodes[number + 1 :]
            )
            yield name, end, int(label), list(words)


def phrases(sentence):
    """The sentence with each phrase sorted, to compare it whatever the shuffle."""
    parts = [[]]
    for word in sentence:
        if ":" in word:
            parts[-1].append(word)
        else:
            parts += [[word], []]
    return [sorted(part) for part in parts]


@settings(max_examples=250)
@given(histories())
def test_cohort_and_sentences_equal_the_naive_recount(history):
    *tables, data_end, days = history
    records = records_of(*tables, data_end=data_end)
    assume(records.admissions.height)
    rows = readmission_cohort(records, days=days).rows
    coded = list(readmission_sentences(records, rows, "coded"))
    points = rows.select("patient_id", "index_time", "label").rows()
    found = [(*point, sentence) for point, sentence in zip(points, coded, strict=True)]
    assert found == list(naive_cohort(*history))
    shuffled = readmission_sentences(records, rows, "shuffled")
    assert [phrases(one) for one in shuffled] == [phrases(one) for one in coded]
