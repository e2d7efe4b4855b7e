"""What `harness check` looks for in queries and labels."""
