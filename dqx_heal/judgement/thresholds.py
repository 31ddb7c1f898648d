"""The numbers that decide what merges unattended. Limits on work stand beside the work that they limit.

Each comment says what is compared with the number, and each section's heading names its main users. Raising a number
makes its test stricter, so that as a rule fewer rows merge, unless it is marked:

    (looser)  Raising it lets more rows merge
    (mixed)   It serves both evidence for a fix and objections to one, so a change cuts both ways
"""

# Confidence (`confidence`, `witnesses.verdict`, `sample_groups`)

# The most trials that count towards a confidence. Further ones on the same table are too alike to add anything. (mixed)
MAX_TRIALS = 100
# The confidence of a change that is proven, but not lossless. MAX_TRIALS without an error give the same. (looser)
HIGHEST_CONFIDENCE = 0.99
# A group of suggestions is released once the upper bound on its error rate is at most this. It is the default of
# `--max-error`. (looser)
MAX_ERROR = 0.05

# Values (`sample.GoodValues`, and most witnesses)

# The share of a column's values that must have a trait, such as being currency codes, for the column to have it. The
# rest may be damaged. (mixed)
NEARLY_ALL = 0.9
# The letters that make a word. A shorter text is a code, and any other spelling of it may be another code.
MIN_WORD = 4
# The good numbers that a column needs to have a range. Without one, no result is refused as out of range. (mixed)
MIN_GOOD_NUMBERS = 3
# Factors by which that range is widened. If good prices run from 10 to 50, a repaired price must lie within:
NEAR_FACTOR = 2  # 5 to 100, by default (mixed)
SAME_SCALE_FACTOR = 20  # 0.5 to 1000, given other evidence. Beyond that, another unit is likelier (looser)
# A column has a fixed set of values, as a status has, if the chance that its next value is new is below this. (mixed)
MAX_CHANCE_OF_NEW_VALUE = 0.02

# Levels of `dependencies.Association.strength`, which says how well one column predicts another. It is 1 if rows that
# share a sku always share a category, and 0 if they do so no more often than any two rows. From each level on, the
# predicting column: (all mixed)
RELATED = 0.1  # may be used to choose peers (`witnesses.peer_polls`)
MIN_SUBJECT_STRENGTH = 0.25  # may name what several origins report on, as a flight number does (`lessons.trust`)
DETERMINES = 0.6  # can back a value, or object to one, by itself (`witnesses.peer_witness`)
IMPLIES = 0.8  # can veto a new value that never occurs beside it (`vetoes`)
SURE = 0.9  # silences the objections of columns below this level, if a second column backs its value (`peer_witness`)

# Peers (`dependencies`, `witnesses.peer_polls`, `witnesses.peer_witness`)

# A significance level. An association whose p-value is not below it gets the strength 0. (mixed)
SIGNIFICANCE_LEVEL = 0.01
# How often a vote must be right about trusted rows, or two peers must agree, for the dependency to count as a rule.
# Below this it is only a tendency, such as a customer's usual way to pay. (mixed)
RELIABLE = 0.97
# If at least MAX_TRIALS peers have one value, and they are this share of their group, the vote needs no further test.
ALL_BUT_SLIPS = 0.995
# A group of rows speaks against a value that less than this share of them have. (mixed)
SELDOM = 0.25
# The rows that a vote needs, for a value or against one. One or two may be the exceptions. (mixed)
MIN_PEERS = 3
# The distinct values that a column needs before several cells that predict one value count as proof. With fewer, as in
# a column of ways to pay, they may all show the same tendency.
MANY_VALUES = 10
# A count that is this many times what mistakes would explain is no accident. For example, a vote is doubted if so many
# more of its peers dissent. (mixed)
FAR_MORE = 3

# Typos (`witnesses.typos`, `witnesses.garbling`)

# A typo may have one edit, and one more for each so many characters of the value that was meant.
LETTERS_PER_SLIP = 12
# The edits by which the nearest known value must be nearer than the runner-up.
TYPO_MARGIN = 2
# The values in which one character overwrites others, as `x` does in `Bxston`, before it counts as the usual damage.
MIN_SAME_DAMAGE = 2
# The distinct values that must show a kind of damage, such as typos, before it counts as common in the table.
MIN_COMMON_DAMAGE = 8

# Recognising a column of countries, phone numbers and the like (`knowledge`, `witnesses.libraries`)

MIN_VALUES_IF_NAMED = 2  # the distinct good values that must fit, if the column's name agrees
MIN_VALUES_IF_UNNAMED = 5  # and if its name says nothing (mixed)
# The good phone numbers, all of one country, before a number without a prefix is taken to be from there.
MIN_NATIONAL_NUMBERS = 20

# Lessons from people's answers (`lessons.value_lessons`, `lessons.reach`)

# The answers that must agree before their lesson applies to other rows. A single one may be a mistake.
AGREEING_ANSWERS = 2
# The confidence of such a lesson. We chose it, since nothing measures how often people err. (looser)
LESSON_CONFIDENCE = 0.95
# The answers from which a lesson may reach further. If so many drop different words, it may drop any word.
MANY_ANSWERS = 4
# If an answer corrects a plain typo that at most so many rows have, the spelling counts as a second answer. (looser)
MAX_ROWS_FOR_ONE_ANSWER = 20

# Which origin to trust, such as one of several websites that report a flight's time (`lessons.trust`)

# The accuracy, estimated from people's answers, that an origin needs for its value to be taken.
TRUSTED_ORIGIN = 0.95
# Values from the best origin merge once the upper bound on their error rate is at most this. (looser)
MAX_ORIGIN_ERROR = 0.1
# The best origin's odds of being right must be this many times those of any origin that disagrees with it.
ODDS_OVER_RIVAL = 8
# A Bayes factor. No origin is trusted until the answers are this many times likelier if origins differ in accuracy
# than if they do not.
MIN_BAYES_FACTOR = 100

# Suggestions (`suggestions`, `sample_groups`). These mainly decide what a person is shown.

# A suggestion with a lower score is left out, unless it is the best one and comes from the cell's own text.
MIN_SCORE = 0.05
# The waiting rows that must share a value or form before we say that it may be right, and the rule out of date.
MIN_ROWS_FOR_NEW_RULE = 3
# The scores at which groups of suggestions begin. More bands would leave too few rows in each to repay a sample.
SCORE_BANDS = (0, 0.5, 0.9)
