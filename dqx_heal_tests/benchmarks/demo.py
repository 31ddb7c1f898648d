"""`dqx-heal demo` from a cold start, in turns with that of another installation."""

import argparse
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from dqx_heal_tests.benchmarks import meter


def seconds(command):
    with tempfile.TemporaryDirectory() as scratch:
        return meter.timed(lambda: subprocess.run([command, "demo"], cwd=scratch, check=True, capture_output=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="the other installation's dqx-heal")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    ratios = []
    for _ in range(arguments.repeats):
        other, own = seconds(arguments.other.resolve()), seconds(Path(sys.executable).with_name("dqx-heal"))
        print(f"other {other:.1f} s, this {own:.1f} s", flush=True)
        ratios.append(own / other)
    print(f"median ratio {statistics.median(ratios):.2f}")


if __name__ == "__main__":
    main()
