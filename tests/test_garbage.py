import gc
import weakref

from cvtrack.garbage import collecting_rarely
from tests.support.running import python

UNCLOSED = """
from cvtrack.garbage import collecting_rarely
with collecting_rarely(): pass
cycle = {"file": open("notes.txt", "w")}
cycle["self"] = cycle
cycle["file"].write("kept")
"""


def test_a_file_that_is_left_open_fares_as_it_would_without_cvtrack(tmp_path):
    written = []
    for code in (
        UNCLOSED,
        UNCLOSED.replace("with collecting_rarely(): pass", ""),
        UNCLOSED.replace('cycle["self"] = cycle', ""),
    ):
        assert python("-c", code, cwd=tmp_path).returncode == 0
        written.append((tmp_path / "notes.txt").read_text())
    assert written[0] == written[1]
    assert written[2] == "kept"


class Cycle:
    def __init__(self):
        self.me = self


def test_the_garbage_of_a_call_stays_young_enough_to_be_collected_soon():
    gc.collect(1)
    with collecting_rarely():
        gone = weakref.ref(Cycle())
    gc.collect(1)
    assert gone() is None
