import re

from support.shared import ROOT

from microforge.data.convert.from_onnx.operators import CONVERTERS


def test_the_manual_lists_just_the_onnx_operators_that_are_converted():
    table = (ROOT / "docs/conversion.md").read_text().partition("| kind | operators |")[2]
    cells = (line.split("|")[2] for line in table.partition("\n\n")[0].splitlines()[2:])
    listed = {name for cell in cells for name in re.findall(r"`(\w+)`", cell)}
    assert listed == {name.rpartition(".")[2] for name in CONVERTERS}
