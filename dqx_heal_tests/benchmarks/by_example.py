"""How `api.learn_transform` does from three examples: `python -m dqx_heal_tests.benchmarks.by_example [FILE...]`.

A file has one task a line: its name, then `before => after` pairs, all parted by ` ;; `. The first three pairs are the
examples. An `after` of `?` marks a value that nobody could answer from them, so any answer to it is wrong.
"""

import sys
import time
from pathlib import Path

from dqx_heal.judgement.by_example.search import learn_transform

EXAMPLES = 3


def read_tasks(file):
    lines = [line.split(" ;; ") for line in file.read_text(encoding="utf-8").splitlines() if line and line[0] != "#"]
    return {name: [tuple(pair.split(" => ")) for pair in pairs] for name, *pairs in lines}


def measure(file):
    tasks, solved, right, answers, slowest = read_tasks(file), 0, 0, 0, 0.0
    for name, pairs in tasks.items():
        asked, started = pairs[EXAMPLES:], time.process_time()
        results = learn_transform(pairs[:EXAMPLES], [before for before, _ in asked])
        slowest = max(slowest, time.process_time() - started)
        misses = [
            (*pair, got) for pair, got in zip(asked, results, strict=True) if pair[1] != ("?" if got is None else got)
        ]
        solved += not misses
        answers += sum(got is not None for got in results)
        right += sum(got == after for (_, after), got in zip(asked, results, strict=True))
        if misses:
            print(f"  {name}: {misses}")
    print(
        f"{file.name}: {solved} of {len(tasks)} tasks solved; {right} of {answers} answers right "
        f"({right / max(answers, 1):.1%}); slowest {slowest:.2f} s of CPU"
    )


if __name__ == "__main__":
    for path in [Path(name) for name in sys.argv[1:]] or sorted(Path(__file__).with_name("tasks").glob("*.txt")):
        measure(path)
