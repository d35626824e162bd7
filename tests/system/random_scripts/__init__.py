"""Seeded, well-typed bpftrace scripts, each with the output that the language's rules give it."""
