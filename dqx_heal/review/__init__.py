"""What people read about waiting and merged rows, and how their answers are recorded.

The app, the command line and spreadsheets all call this package. Nothing in it takes the dataset's lock.

A *cause* is the waiting rows of one signature. A person can answer in three ways, and the next heal applies them all:

    A decision             "Reject row 7", or "trim `country` in this whole cause"  decisions.py
    An answer for a value  "`shiped` means `shipped`", also in later files          value_answers.py
    A mark                 "This suggestion is right"                               confirming.py
"""

APP_PORT = 3001
APP_URL_VARIABLE = "DQX_HEAL_REVIEW_URL"  # where Dagster links to the app, if it is not at APP_PORT on this machine
