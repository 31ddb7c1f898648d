"""The random steps of a history. To add one, write a function of a player and a random source, and list it in STEPS."""

from random import Random

from dqx_heal.model.violation import OVERWRITING_OR_RESTORING, UNDONE
from dqx_heal_tests.histories.player import Player, identify
from dqx_heal_tests.histories.reference import (
    BAD_STATUSES,
    FILES,
    FIXED_TIME,
    GOOD_STATUSES,
    MAX_QTY,
    REJECT,
    SEQUENCE,
    Cells,
)

KEYS = 100


def some_of(random, items, share):
    return [item for item in items if random.random() < share]


def random_cells(player, random, key):
    """Draw from few values, so that a key often returns to an earlier one."""
    seq = 0
    if player.pipeline == SEQUENCE:  # versions come in any order, and again, but each always has the same cells
        seq = random.randint(1, 6)
        random = Random(f"{key} {seq}")
    return Cells(random.choice(GOOD_STATUSES + BAD_STATUSES * 2), random.choice([5, 5, 6, 500]), seq)


def deliver(player, random):
    player.deliver({key: random_cells(player, random, key) for key in some_of(random, player.ids, 0.5)})


def edit_playbook(player, random):
    choices = {bad: random.choice([*GOOD_STATUSES, *GOOD_STATUSES, REJECT, None, None]) for bad in BAD_STATUSES}
    player.set_playbook({bad: choice for bad, choice in choices.items() if choice})


def decide(player, random):
    answers = []
    for row in some_of(random, player.waiting_rows(), 0.6):
        choices = ["reject"]
        if row["signature"] in (*OVERWRITING_OR_RESTORING, UNDONE):
            choices += ["approve"] * 3
        elif identify(row)[1].qty > MAX_QTY and "qty" not in (row["patch"] or {}):
            choices += [7, 8]
        answers.append((row, random.choice(choices)))
    if answers:
        player.decide(answers)


def undo(player, random):
    player.undo(random.choice(player.runs[-2:]))


def owner_updates(player, random):
    if ids := some_of(random, [key for key, model in player.keys.items() if model.stored], 0.3):
        player.update(ids, qty=10 + len(player.log) % 80)


def owner_deletes(player, random):
    if ids := some_of(random, [key for key, model in player.keys.items() if model.stored], 0.3):
        player.delete(ids)


def compact(player, random):
    # Under a fixed run time, only the appended files tell the order of deliveries.
    player.compact(vacuum=player.pipeline != FIXED_TIME and random.random() < 0.5)


def ingest(player, random):
    player.ingest()


def copy_old_file(player, random):
    if len(player.texts_read) > 1:
        player.copy_file(random.randrange(len(player.texts_read) - 1))


def save_old_file_unchanged(player, random):
    if files := [index for index in player.texts_read if index not in player.withdrawn_files]:
        player.save_again(random.choice(files), {}, line_end="\r\n")


def correct_newest_file(player, random):
    changed_ids = some_of(random, player.files[-1], 0.3)
    player.save_again(len(player.files) - 1, {key: random_cells(player, random, key) for key in changed_ids})


def withdraw(player, random):
    """Withdraw one of the latest deliveries, whose rows are the likeliest to be in the target."""
    files = [
        index
        for index, contents in player.contents.items()
        if contents and contents[-1].news and player.texts[index] == player.texts_read[index]
    ]
    if files:
        player.withdraw(random.choice(files[-3:]))


# Each step, with how often it is drawn
STEPS = {deliver: 5, edit_playbook: 3, decide: 4, undo: 1, owner_updates: 2, owner_deletes: 2, compact: 1}
FILE_STEPS = {ingest: 1, copy_old_file: 1, save_old_file_unchanged: 1, correct_newest_file: 1}


def play(lake, pipeline, seed, runs, withdrawals=0, keys=KEYS):
    """Play one history, with random steps before each run. Return the differences after the first run that has any.

    A withdrawal takes about as long as a run, so their number is given too. Only our own pipeline has them.
    """
    random = Random(f"{pipeline} {seed}")
    steps = STEPS | (FILE_STEPS if pipeline == FILES else {})
    withdraw_after = random.choices(range(runs - 1), k=withdrawals) if pipeline == FILES and runs > 1 else []
    player = Player(lake, pipeline, keys)
    next_steps = [edit_playbook, deliver, deliver]
    for run in range(runs):
        for step in next_steps:
            step(player, random)
        player.run()
        if differences := player.differences():
            return differences
        next_steps = random.choices(list(steps), list(steps.values()), k=random.randint(4, 9))
        for _ in range(withdraw_after.count(run)):
            next_steps.insert(random.randint(0, len(next_steps)), withdraw)
    return {}
