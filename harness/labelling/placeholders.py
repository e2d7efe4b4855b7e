"""What people and programs write in a cell to say that it has nothing."""

# For Polars and for `re`.
PLACEHOLDER = (
    r"(?i)^\s*(?:[(\[<#]?(?:n[/.]?a\.?|nan|none|null|nil|undefined|tb[acd]|to ?do|unknown"
    r"|not (?:applicable|available|found)|no (?:answer|doc|document|source)s?|unanswerable)[)\]>]?"
    r"|[-\u2013\u2014?]+)\s*$"
)
