"""What cells say when they have no value."""

WORDS = ("", "na", "n/a", "#n/a", "nan", "-nan", "-nan(ind)", "null", "none", "<na>")  # in any case
FORMULA_ERROR = (
    r"^#(N/A|NAME\?|GETTING_DATA|"
    r"(DIV/0|NULL|NUM|REF|VALUE|SPILL|CALC|BLOCKED|UNKNOWN|FIELD|CONNECT|BUSY|PYTHON|ERROR)!)$"
)
