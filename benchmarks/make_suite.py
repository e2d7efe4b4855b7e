"""Writes two frozen suites on one folder of make_data.py: make_suite.py FOLDER DATA LABELS

`gated.yaml` has other.run as its baseline, and test_gate.py gates sorted.run on it. `new.yaml` has none.
"""

import subprocess
import sys
from pathlib import Path

folder, data = map(Path, sys.argv[1:3])
folder.mkdir(parents=True, exist_ok=True)
for name in ("gated", "new"):
    (folder / f"{name}.yaml").write_text(
        f"k: 10\nlabels: ../{data.name}/{sys.argv[3]}\ngate: {{baseline: {name}.jsonl}}\n"
    )
(folder / "pytest.ini").write_text("[pytest]\naddopts = -p harness.pytest_plugin -p no:cacheprovider\n")
(folder / "test_gate.py").write_text(
    "def test_gate(retrieval):\n"
    f"    verdict = retrieval.gate('gated.yaml', results={str(data / 'sorted.run')!r}).to_dict()\n"
    "    print('\\nchanges', [each['change'] for each in verdict['comparisons']])\n"
)
for command in (
    ["freeze", "gated.yaml"],
    ["freeze", "new.yaml"],
    ["accept", "gated.yaml", "--results", data / "other.run", "--reason", "A start"],
):
    subprocess.run([sys.executable, "-m", "harness", *command], cwd=folder, check=True, capture_output=True)
