"""From a run and labels to scores, by the rules in docs/metrics.md."""
