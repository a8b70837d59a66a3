"""The portable operations beside the GEMM. Their code is that of docs/numerics.md, and shares nothing with the library."""

import re
from pathlib import Path

_MANUAL = (Path(__file__).resolve().parents[2] / "docs/numerics.md").read_text()
_SECTION = _MANUAL[_MANUAL.index("## The other operations at `portable`") :]
exec("\n".join(re.findall(r"```python\n(.*?)```", _SECTION, re.DOTALL)))  # noqa: S102
