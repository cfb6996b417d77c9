"""Statistics on runs: values in, values out. docs/method.md explains the reasoning."""
