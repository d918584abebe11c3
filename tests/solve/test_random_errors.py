"""A seeded search for wrong answers. PYKERNELS_EFFORT=50 with --timeout=0 runs 10,000 cases."""

import pytest
from support import chance, families, general_families


@pytest.mark.parametrize("drawn", [families, general_families], ids=["definite", "general"])
def test_none_is_silently_wrong_or_needlessly_refused(drawn):
    records = [drawn.run(number) for number in range(chance.how_many(200))]
    faults = [f"{record.fault}: {record}" for record in records if record.fault]
    assert not faults, "\n".join([f"{len(faults)} of {len(records)}", *faults[:20]])
    # Neither dropping cases nor warning of everything may pass for being right.
    assert sum(record.outcome == "returned" for record in records) >= 0.5 * len(records)
