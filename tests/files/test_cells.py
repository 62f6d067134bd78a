from decimal import Decimal

import pytest

from rankdrift.mapping.text import cell_of


@pytest.mark.parametrize(
    ("value", "cell"),
    [
        ("Zoë".encode(), "Zoë"),
        (b"\xff\x01", "0xff01"),
        ([b"\xfe", b"a"], '["0xfe", "a"]'),
        ({"age": Decimal("1.50"), "id": Decimal(10**20)}, f'{{"age": 1.5, "id": {10**20}}}'),
    ],
)
def test_binary_ids_stay_apart_and_decimals_stay_numbers(value, cell):
    assert cell_of(value) == cell
