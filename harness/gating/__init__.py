"""The gate: a candidate against the accepted baseline, under the suite's rules."""
