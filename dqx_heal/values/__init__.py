"""What a text can be read as, and which reading a column proves. Ingestion, healing and sheets all ask here.

| Module | Answers |
|---|---|
| `numbers`, `dates` | What could this one text mean? |
| `number_proof`, `date_proof` | Which of those meanings do the column's values prove? |
| `conventions` | Which date order or decimal mark does this text need, or this change assume? |
| `missing` | Does this text say that the value is missing? |
| `date_layouts` | Which unusual date patterns could read it, when a person gives an example? |
| `spreadsheet_guesses` | What would a spreadsheet program take it for? |

Nothing here uses Spark or reads a file.
"""
