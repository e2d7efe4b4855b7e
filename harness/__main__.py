from harness.cli import launch

launch()
