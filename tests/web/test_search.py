import random

from rankdrift.web.search import matches, search_text


def test_it_finds_what_a_scan_of_each_name_finds():
    rng = random.Random(0)

    def word(longest):
        return "".join(rng.choices("abд中\n", k=rng.randint(1, longest)))

    for _ in range(300):
        names, part = [word(6) for _ in range(rng.randint(0, 12))], word(4)
        text = search_text(names[:5]) + search_text(names[5:])
        assert matches(text, part) == [n for n, name in enumerate(names) if part in name]


def test_case_and_accents_are_ignored_and_no_match_spans_two_names():
    text = search_text(["Bodø", "Łódź", "bo", "do"])
    assert [matches(text, part) for part in ("BODO", "lodz", "ód", "\u0301")] == [
        [0],
        [1],
        [0, 1],
        [0, 1, 2, 3],
    ]
