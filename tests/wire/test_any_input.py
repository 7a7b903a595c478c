"""Whatever comes in, nothing is raised and every block keeps the contract of a source."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wire_fuzz import seeds, try_input

ROW = b'"i_rms":1,"u_rms":3,"rpm":4'
BATCH = b'"i_rms":[1,1,1],"u_rms":[3,3,3],"rpm":[4,4,4]'
EDITS = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 9), st.binary(max_size=4)), max_size=6)


@pytest.mark.parametrize("target", ["frame", "text", "simplefoc", "teleplot", "json", "auto"])
@settings(derandomize=True, deadline=None, max_examples=30, database=None)
@given(EDITS)
def test_edited_output_of_a_drive(target, edits):
    for seed in seeds(target):
        data = bytearray(seed)
        for place, removed, inserted in edits:
            start = int(place * len(data))
            data[start : start + removed] = inserted
        try_input(target, bytes(data))


@pytest.mark.parametrize(
    ("target", "data"),
    [
        ("text", b"i_rms [kA],u_rms,rpm\n" + b"1e308,1,1\n" * 30),
        ("text", b"t,i_rms,u_rms,rpm\n" + b"5,1,1,1\n" * 60),
        ("teleplot", ">i_rms:1e308§kA\n>u_rms:1\n>rpm:1\n".encode() * 40),
        ("json", b'{"t":"inf",%b}\n{"t":1,%b}' % (ROW, ROW)),
        ("json", b'{"t":[3,null,1],%b}\n{"t":[0,5,2],%b}' % (BATCH, BATCH)),
        ("json", b'{"t":[0,5e-324,1e-323],%b}\n{"t":[100,101,3000],%b}' % (BATCH, BATCH)),
        ("json", b'{"t":%b,%b}' % (b"9" * 400, ROW)),
    ],
    ids=range(7),
)
def test_extreme_numbers(target, data):
    try_input(target, data)
