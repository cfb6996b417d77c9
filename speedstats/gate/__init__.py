"""The gate: from an event of GitHub Actions to a comment and a commit status."""

from speedstats.gate.gate_command import gate_command as gate

__all__ = ["gate"]
