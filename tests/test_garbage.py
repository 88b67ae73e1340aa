from tests.support.running import python

UNCLOSED = """
import cvtrack
cvtrack.run
cycle = {"file": open("notes.txt", "w")}
cycle["self"] = cycle
cycle["file"].write("kept")
"""


def test_a_file_that_is_left_open_fares_as_it_would_without_cvtrack(tmp_path):
    written = []
    for code in (UNCLOSED, UNCLOSED.replace("cvtrack.run", ""), UNCLOSED.replace('cycle["self"] = cycle', "")):
        assert python("-c", code, cwd=tmp_path).returncode == 0
        written.append((tmp_path / "notes.txt").read_text())
    assert written[0] == written[1]
    assert written[2] == "kept"
